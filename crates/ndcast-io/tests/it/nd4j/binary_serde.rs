use ndcast_io::ErrorKind;

use super::*;
use crate::layouts::{assert_refused, listing, readable_cuts, warnings};

fn samples() -> Vec<(Vec<u8>, &'static str)> {
    let four = [1, 2, 3, 4];
    let pair = le64(&[1, 2, 1, 0, 1, 99]);
    vec![
        // Ordinal 2 is `INT` before 1.0.0-beta4, and `HALF` after.
        (bytes![le32(&[0, 2, 0, 0, 1, 99]), four], "i32 [] [1, 2, 3, 4]"),
        (bytes![le32(&[1, 2]), le64(&[1, 1, 1, 0, 1, 99]), four], "i32 [1] [1, 2, 3, 4]"),
        (bytes![le32(&[1, 2]), le64(&[1, 2, 1, 4096, 1, 99]), four], "f16 [2] [1, 2, 3, 4]"),
        (bytes![le32(&[0, 1]), le64(&[0, 0, 1, F32_BITS, 1, 99]), four], "f32 [] [1, 2, 3, 4]"),
        (
            bytes![le32(&[2, 6]), le64(&[2, 2, 2, 1, 2, U8_BITS, 1, 102]), four],
            "u8 [2, 2] [1, 3, 2, 4]",
        ),
        (bytes![be32(&[1, 5]), be64(&[1, 2, 1, I16_BITS, 1, 99]), four], "i16 [2] [2, 1, 4, 3]"),
        (bytes![be32(&[0, 1, 0, 0, 1, 99]), four], "f32 [] [4, 3, 2, 1]"),
        (
            bytes![le32(&[1, 4]), pair, le32(&[1, 6]), le64(&[4, 2, 2, 2]), [1, 2]],
            "f16 [2] [0, 60, 0, 64]",
        ),
        (
            bytes![le32(&[1, 4]), pair, le32(&[0, 7]), le64(&[4, 1, 2, 2]), [1]],
            "no codec has that name",
        ),
    ]
}

#[test]
fn every_generation_and_byte_order_is_read() {
    for (file, expected) in samples() {
        let [line] = &listing(&file)[..] else { panic!("one array") };
        assert!(line.ends_with(expected), "{line}");
        assert_eq!(warnings(&file), "");
    }
}

#[test]
fn a_file_cut_at_any_length_is_refused() {
    // Four bytes of 0 are a whole file of another format, an empty NDList.
    for (file, expected) in samples() {
        assert!(readable_cuts(&file).iter().all(|&len| file[..len] == [0; 4]), "{expected}");
    }
}

#[test]
fn only_an_i32_view_may_bring_more_than_its_elements_in_silence() {
    let file = |ordinal, bits| bytes![le32(&[1, ordinal]), le64(&[1, 1, 1, bits, 1, 99]), [0; 12]];
    assert_eq!(warnings(&file(4, 131_072)), "");
    assert!(warnings(&file(1, F32_BITS)).contains("8 bytes after"));
}

#[test]
fn a_header_is_not_believed() {
    let malformed = |file: Vec<u8>, words| assert_refused(&file, ErrorKind::Malformed, words);
    let info = le64(&[1, 1 << 20, 1, F32_BITS, 1, 99]);
    malformed(bytes![le32(&[1, 1]), info, [0; 8]], "needs 4194304 bytes of data, but has 8");
    malformed(bytes![le32(&[1, 77]), info], "no type number 77");
    malformed(bytes![le32(&[1, 15]), info], "UNKNOWN");
    malformed(bytes![le32(&[1, 10]), info, le32(&[0, 8])], "number 8");
    malformed(
        bytes![le32(&[1, 10]), info, le32(&[0, 2]), le64(&[4, -1, 1, 4]), le32(&[1])],
        "cut short",
    );
}
