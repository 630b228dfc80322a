//! MindSpore's `.ckpt`.

use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};

use crate::layouts::{assert_refused, bytes, listing, readable_cuts, rewrite, round_trip_dtypes};

/// A protobuf field of fewer than 128 bytes.
fn field(key: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    bytes![[key, i8::try_from(content.as_ref().len()).unwrap() as u8], content]
}

fn entry(name: &str, tensor: &[u8]) -> Vec<u8> {
    field(0x0a, bytes![field(0x0a, name), field(0x12, tensor)])
}

fn tensor(name: &str, dims: &[u8], tag: &str, data: &[u8]) -> Vec<u8> {
    let dims: Vec<u8> = dims.iter().flat_map(|&dim| [0x08, dim]).collect();
    entry(name, &bytes![dims, field(0x12, tag), field(0x1a, data)])
}

fn with_crc(file: &[u8]) -> Vec<u8> {
    bytes![file, "crc_num", [0; 6], crc32fast::hash(file).to_be_bytes()]
}

#[test]
fn slices_are_joined_and_both_kinds_of_scalar_read() {
    let file = bytes![
        tensor("big", &[1, 2], "Int16", &[1, 2, 3]),
        tensor("big", &[1, 2], "Int16", &[4]),
        tensor("new", &[], "UInt8", &[5]),
        tensor("old", &[0], "Bool", &[1]),
        tensor("note", &[0], "str", b"a\0\0\0"),
        field(0x0a, bytes![field(0x0a, "table"), field(0x1a, field(0x0a, []))]),
    ];
    let expected = [
        "big i16 [1, 2] [1, 2, 3, 4]",
        "new u8 [] [5]",
        "old bool [] [1]",
        "note []: it holds text",
        "table []: it is a hash table",
    ];
    assert_eq!(listing(&file), expected);
    assert_eq!(listing(&with_crc(&file)), expected);
}

#[test]
fn any_valid_protobuf_spelling_is_read() {
    let unknown = [0x20, 0x81, 0x01, 0x2d, 0, 0, 0, 0];
    let tensor = bytes![field(0x1a, [1, 2]), unknown, field(0x0a, [2, 1]), field(0x12, "Int8")];
    assert_eq!(listing(&entry("w", &tensor)), ["w i8 [2, 1] [1, 2]"]);
}

#[test]
fn a_file_that_starts_like_json_is_still_a_checkpoint() {
    let file = tensor("w", &[108], "Int8", &[1; 108]);
    assert!(file.starts_with(b"\n{"));
    assert_eq!(listing(&file).len(), 1);
}

#[test]
fn the_crc_is_checked_when_a_tensor_is_read() {
    let mut file = with_crc(&tensor("w", &[2], "Int8", &[1, 2]));
    let last_element = file.len() - 18;
    file[last_element] ^= 1;
    assert!(Checkpoint::from_bytes(&file).is_ok());
    assert_refused(&file, ErrorKind::Malformed, "CRC");
}

#[test]
fn data_that_ends_like_a_trailer_is_data() {
    let file = tensor("w", &[17], "UInt8", &with_crc(&[]));
    assert_eq!(listing(&file), [format!("w u8 [17] {:?}", with_crc(&[]))]);
}

#[test]
fn a_file_can_be_cut_only_between_tensors() {
    let first = tensor("a", &[1], "Int8", &[1]);
    let both = bytes![first, tensor("b", &[2], "Int8", &[2]), tensor("b", &[2], "Int8", &[3])];
    assert_eq!(readable_cuts(&with_crc(&both)), [first.len(), both.len()]);
}

#[test]
fn a_header_is_not_believed() {
    let malformed = |file: &[u8], words| assert_refused(file, ErrorKind::Malformed, words);
    malformed(&tensor("w", &[100, 100], "Float32", &[0; 8]), "40000 bytes of data, but has 8");
    malformed(&bytes![tensor("w", &[2], "Int8", &[0]), tensor("w", &[2], "UInt8", &[0])], "slices");
    malformed(&entry("w", &bytes![[0x08], [0xff; 9], [1], field(0x12, "Int8")]), "-1");
    malformed(&entry("w", &bytes![[0x08], [0xff; 10], [1]]), "varint");
    malformed(&bytes![entry("w", &bytes![field(0x12, "Int8"), [0x1a, 1]]), [0]], "past the end");
    malformed(&entry("w", &[]), "no type");
    assert_refused(&entry("w", &field(0x0a, [1; 65])), ErrorKind::Limit, "65 axes");
    assert_refused(&[0xd8, 0x5e, 0x3a, 0x7f, 0], ErrorKind::Unsupported, "encrypted");
}

#[test]
fn every_dtype_that_mindspore_loads_round_trips() {
    let held = round_trip_dtypes(&ConvertOptions::new(), Format::MindSpore);
    assert_eq!(held, "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64");
}

#[test]
fn a_scalar_is_written_with_no_dims_and_small_slices_as_one() {
    let half = tensor("b", &[2], "Int8", &[2]);
    let old = bytes![tensor("a", &[0], "Int8", &[1]), half, half];
    let new = bytes![tensor("a", &[], "Int8", &[1]), tensor("b", &[2], "Int8", &[2, 2])];
    assert_eq!(rewrite(&old, &ConvertOptions::new()).unwrap().0, new);
}

#[test]
fn what_mindspore_would_misread_is_not_written() {
    let file = tensor("w", &[0], "Int8", &[]);
    for options in [ConvertOptions::new(), ConvertOptions::new().drop("w")] {
        assert_eq!(rewrite(&file, &options).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn mindspores_own_files_give_their_manifests_values() {
    crate::corpus::check_folder("mindspore");
}
