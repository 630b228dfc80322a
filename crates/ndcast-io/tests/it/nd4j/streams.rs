use ndcast_io::{Checkpoint, ErrorKind};

use super::*;
use crate::layouts::{assert_refused, listing, readable_cuts, warnings};

const ONE: [u8; 4] = [0x3f, 0x80, 0, 0];

fn gzipped(mode: &str, extras: i64, ordinal: Option<i64>) -> Vec<u8> {
    let payload = gzip(&record(mode, 2, "INT", &be32(&[1, 2])));
    let data = compressed("GZIP", [payload.len() as i64, 8, 2], ordinal, &payload);
    bytes![shape_record(mode, &[1, 2, 1, extras, 1, 99]), data]
}

/// Each file, with its generation and the end of its listing.
fn samples() -> Vec<(Vec<u8>, &'static str, &'static str)> {
    let bytes_of = |words: &[i64], elements: &[u8]| {
        bytes![shape_record(TYPED, words), record(TYPED, elements.len() as i64, "UBYTE", elements)]
    };
    let long_pair = shape_record(LONG, &[1, 2, 1, 0, 1, 99]);
    let one = "f32 [1, 1] [0, 0, 128, 63]";
    let six = [0, 1, 2, 3, 4, 5];
    vec![
        (
            bytes![
                be32(&[2, 1, 1, 1, 1]),
                utf("float"),
                utf("real"),
                record("HEAP", 1, "INT", &ONE)
            ],
            "early",
            one,
        ),
        (
            bytes![
                shape_record("DIRECT", &[2, 1, 1, 1, 1, 1, 1, 99]),
                record("HEAP", 2, "FLOAT", &bytes![[9; 4], ONE])
            ],
            "int32",
            one,
        ),
        (
            bytes![shape_record(LONG, &[2, 1, 1, 1, 1, 0, 1, 99]), record(LONG, 1, "FLOAT", &ONE)],
            "long",
            one,
        ),
        (bytes_of(&[0, U8_BITS, 1, 99], &[7]), "typed", "u8 [] [7]"),
        (bytes_of(&[0, 0, 1, U8_BITS, 1, 99], &[7]), "typed", "u8 [] [7]"),
        (bytes_of(&[2, 0, 3, 0, 0, U8_BITS | 8, 0, 99], &[]), "typed", "u8 [0, 3] []"),
        (shape_record(TYPED, &[0, I16_BITS | 8, 1, 99]), "typed", "i16 [0] []"),
        // The strides decide, not the order's letter.
        (bytes_of(&[2, 2, 3, 1, 2, U8_BITS, 0, 99], &six), "typed", "u8 [2, 3] [0, 2, 4, 1, 3, 5]"),
        (bytes_of(&[2, 2, 2, 3, 1, U8_BITS, 0, 99], &six), "typed", "u8 [2, 2] [0, 1, 3, 4]"),
        (gzipped(TYPED, 131_072, Some(4)), "typed", "i32 [2] [1, 0, 0, 0, 2, 0, 0, 0]"),
        (gzipped(INT32, 0, None), "int32", "i32 [2] [1, 0, 0, 0, 2, 0, 0, 0]"),
        (
            bytes![long_pair, compressed("FLOAT8", [2, 4, 2], None, &[0x30, 0x80])],
            "long",
            "f16 [2] [0, 60, 0, 128]",
        ),
        (
            bytes![long_pair, compressed("NOOP", [0, 4, 2], None, &six[..4])],
            "long",
            "f16 [2] [0, 1, 2, 3]",
        ),
        (
            bytes![long_pair, compressed("OTHER", [1, 8, 2], None, &[0])],
            "long",
            "no codec has that name",
        ),
        (
            bytes![shape_record(TYPED, &[1, 2, 1, 1 << 20, 1, 99]), record(TYPED, 31, "UTF8", &[])],
            "typed",
            "text",
        ),
        (bytes_of(&[1, 1, 1, U8_BITS | 2, 1, 99], &[0]), "typed", "sparse"),
    ]
}

#[test]
fn every_generation_and_kind_of_array_is_read() {
    for (file, generation, expected) in samples() {
        let [line] = &listing(&file)[..] else { panic!("one array") };
        assert!(line.ends_with(expected), "{line}");
        assert_eq!(Checkpoint::from_bytes(&file).unwrap().version(), Some(generation));
    }
}

#[test]
fn a_file_cut_at_any_length_is_refused() {
    for (file, _, expected) in samples() {
        assert_eq!(readable_cuts(&file), [0; 0], "{expected}");
    }
}

#[test]
fn streams_can_follow_one_another() {
    let file = bytes![vector(&[1]), vector(&[2, 3])];
    assert_eq!(listing(&file), ["arr_0 u8 [1] [1]", "arr_1 u8 [2] [2, 3]"]);
    assert_eq!(readable_cuts(&file), [vector(&[1]).len()]);
    assert!(warnings(&bytes![file, "\r\n"]).contains("2 bytes after"));
}

#[test]
fn a_guessed_dtype_is_said_to_be_one_once() {
    let old = |codec, len| {
        let data = compressed(codec, [len, 4, 1], None, &vec![0; len as usize]);
        warnings(&bytes![shape_record(LONG, &[1, 1, 1, 0, 1, 99]), data].repeat(2))
    };
    assert_eq!(old("NOOP", 4).matches("f32 is a guess").count(), 1);
    assert_eq!(old("INT8", 1), "");
}

#[test]
fn a_header_is_not_believed() {
    let malformed = |file: Vec<u8>, words| assert_refused(&file, ErrorKind::Malformed, words);
    let floats = |words: &[i64], count| {
        bytes![shape_record(TYPED, words), record(TYPED, count, "FLOAT", &[0; 8])]
    };
    let square = [2, 500, 500, 500, 1, F32_BITS, 1, 99];
    malformed(floats(&square, 2), "needs 1000000 bytes of data, but has 8");
    malformed(floats(&square, 250_000), "expected 1000000 more bytes, but 8 are left");
    malformed(floats(&square, i64::MAX), "cut short");
    malformed(floats(&square, -1), "count is -1");
    malformed(floats(&[1, 2, 2, F32_BITS, 1, 99], 2), "needs 12 bytes");
    malformed(floats(&[1, 2, -1, F32_BITS, 1, 99], 2), "shape-info");
    malformed(floats(&[2, 2, 1, F32_BITS, 1, 99], 2), "shape-info");
    assert_refused(&record(TYPED, 1 << 40, "LONG", &[]), ErrorKind::Limit, "shape info");
    // A stride of 0 would make terabytes of one element.
    assert_refused(&floats(&[1, 1 << 30, 0, F32_BITS, 0, 99], 2), ErrorKind::Limit, "limit");
}

#[test]
fn a_payload_must_agree_with_its_record() {
    let pair = shape_record(TYPED, &[1, 2, 1, F32_BITS, 1, 99]);
    let check = |codec, lengths, payload: &[u8], kind, words| {
        assert_refused(&bytes![pair, compressed(codec, lengths, Some(1), payload)], kind, words);
    };
    check("INT8", [3, 8, 2], &[0; 3], ErrorKind::Malformed, "in 2 bytes, not 3");
    check("INT8", [0, 8, 2], &[0; 2], ErrorKind::Malformed, "in 2 bytes, not 0");
    check("INT8", [2, 9, 2], &[0; 2], ErrorKind::Malformed, "not 9 bytes");
    check("INT8", [1, 4, 1], &[0; 1], ErrorKind::Malformed, "outside the data");
    let three = gzip(&record(TYPED, 3, "FLOAT", &[0; 12]));
    let len = three.len() as i64;
    check("GZIP", [len, 8, 2], &three, ErrorKind::Malformed, "holds 3 of FLOAT");
    check("GZIP", [len, 1 << 42, 1 << 40], &three, ErrorKind::Limit, "limit");

    let mut file = gzipped(TYPED, 131_072, Some(4));
    let checksum = file.len() - 8;
    file[checksum] ^= 1;
    assert_refused(&file, ErrorKind::Malformed, "damaged GZIP");
}

#[test]
fn more_values_than_the_shape_has_are_a_view_unless_compressed() {
    let shape = shape_record(TYPED, &[2, 2, 4, 4, 1, F32_BITS, 1, 99]);
    let plain = bytes![shape, record(TYPED, 12, "FLOAT", &[0; 48])];
    assert!(crate::layouts::warnings(&plain).contains("[2, 4] is stored with 12 values"));
    let packed = bytes![shape, compressed("INT8", [12, 48, 12], Some(1), &[0; 12])];
    assert_refused(&packed, ErrorKind::Malformed, "12 values are compressed");
}
