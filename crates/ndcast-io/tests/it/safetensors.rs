//! The safetensors format.

use ndcast_dtype::DType;
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};

use crate::layouts::{assert_refused, listing, readable_cuts};
use crate::support::{
    assert_fails, convert, framed, le, safetensors, safetensors_with, try_convert, unframed,
};

fn one(dtype: &str, shape: &str, offsets: &str, data: &[u8]) -> Vec<u8> {
    framed(
        &format!(r#"{{"w":{{"dtype":"{dtype}","shape":{shape},"data_offsets":{offsets}}}}}"#),
        data,
    )
}

#[test]
fn unaligned_tensors_are_read_in_place_and_written_aligned() {
    let file =
        safetensors(&[("odd", "U8", &[3], vec![1, 2, 3]), ("w", "F32", &[1], le(&[1.5_f32]))]);
    assert_ne!(unframed(&file).0.len() % 4, 0);
    assert_eq!(listing(&file), ["odd u8 [3] [1, 2, 3]", "w f32 [1] [0, 0, 192, 63]"]);

    let output = convert(&file, ConvertOptions::new());
    let (header, data) = unframed(&output);
    assert_eq!(header.len() % 8, 0);
    assert_eq!(
        header.trim_end_matches(' '),
        r#"{"odd":{"dtype":"U8","shape":[3],"data_offsets":[4,7]},"w":{"dtype":"F32","shape":[1],"data_offsets":[0,4]}}"#
    );
    assert_eq!(data, [0, 0, 192, 63, 1, 2, 3]);
}

#[test]
fn scalars_and_empties_stay_what_they_are() {
    let file = safetensors(&[("scalar", "U8", &[], vec![7]), ("flag", "F8_E4M3", &[0], vec![])]);
    let expected = ["scalar u8 [] [7]", "flag f8e4m3fn [0] []"];
    assert_eq!(listing(&convert(&file, ConvertOptions::new())), expected);
    assert!(listing(&convert(&safetensors(&[]), ConvertOptions::new())).is_empty());
}

#[test]
fn four_bit_shapes_count_values() {
    let file = safetensors(&[("w", "F4", &[3, 4], vec![0x21, 0x43, 0x65, 0x07, 0x9a, 0xff])]);
    let mut values = [0_f32; 12];
    Checkpoint::from_bytes(&file).unwrap().read_into("w", &mut values).unwrap();
    assert_eq!(values, [0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 0.0, -1.0, -0.5, -6.0, -6.0]);

    assert_refused(&one("F4", "[3]", "[0,2]", &[0; 2]), ErrorKind::Malformed, "odd number");
    let odd = safetensors(&[("w", "F32", &[3], le(&[1_f32; 3]))]);
    let result =
        try_convert(&odd, ConvertOptions::new().to(DType::F4E2M1).cast("w"), Format::Safetensors);
    assert_fails(result, ErrorKind::Unsupported, "even number");
}

#[test]
fn what_the_reference_reader_accepts_is_accepted() {
    let header = r#"  { "__metadata__": null, "w": {"x": [[{}]], "shape": [1], "data_offsets": [0, 1], "dtype": "U\u0038"} }  "#;
    assert_eq!(listing(&framed(header, &[9])), ["w u8 [1] [9]"]);
}

#[test]
fn the_header_is_not_believed() {
    let error = Checkpoint::from_bytes(&one("F32", "[500,500]", "[0,8]", &[0; 8])).unwrap_err();
    assert_eq!(error.tensor(), Some("w"));
    assert!(error.to_string().contains("needs 1000000 bytes of data, but has 8"), "{error}");

    for (file, words) in [
        (one("F32", "[500,500]", "[0,1000000]", &[0; 8]), "expected 1000000 bytes of data, but 8"),
        (one("U8", "[4294967296,4294967296]", "[0,0]", &[]), "shape"),
        (one("U8", "[1]", "[1,0]", &[0]), "backwards"),
        (one("U8", "[1]", "[1,2]", &[0; 2]), "gap"),
        (one("U8", "[-1]", "[0,1]", &[0]), "JSON header is invalid"),
        (safetensors_with("[1]", &[]), "JSON header is invalid"),
        (safetensors(&[("w", "U8", &[1], vec![1]), ("w", "U8", &[1], vec![2])]), "twice"),
    ] {
        assert_refused(&file, ErrorKind::Malformed, words);
    }
    let shared = r#"{"dtype":"U8","shape":[1],"data_offsets":[0,1]}"#;
    assert_refused(
        &framed(&format!(r#"{{"a":{shared},"b":{shared}}}"#), &[0]),
        ErrorKind::Malformed,
        "overlaps",
    );
    assert!(readable_cuts(&one("U8", "[2]", "[0,2]", &[1, 2])).is_empty());
}

#[test]
fn bad_json_is_placed_by_byte() {
    let error = Checkpoint::from_bytes(&framed("{\"w\":\n  ?}", &[])).unwrap_err();
    assert_eq!(error.offset(), Some(8 + 8));
}

#[test]
fn limits_are_kept() {
    let mut huge = framed("{}", &[]);
    huge[..8].copy_from_slice(&100_000_001_u64.to_le_bytes());
    assert_refused(&huge, ErrorKind::Limit, "bytes of header");
    assert_refused(&safetensors(&[("w", "U8", &[1; 65], vec![0])]), ErrorKind::Limit, "65 axes");
    assert_eq!(listing(&safetensors(&[("w", "U8", &[1; 64], vec![0])])).len(), 1);
    assert_refused(
        &safetensors(&[(&"n".repeat(65_536), "U8", &[], vec![0])]),
        ErrorKind::Limit,
        "name",
    );
}

#[test]
fn an_unknown_type_is_listed_and_stops_a_conversion_until_dropped() {
    let file = safetensors(&[("six", "F6_E2M3", &[4], vec![0; 3]), ("w", "U8", &[1], vec![5])]);
    assert_eq!(listing(&file)[0], r#"six [4]: the type "F6_E2M3" is not supported"#);
    let error = try_convert(&file, ConvertOptions::new(), Format::Safetensors).unwrap_err();
    assert_eq!((error.kind(), error.tensor()), (ErrorKind::Unconvertible, Some("six")));
    assert_eq!(listing(&convert(&file, ConvertOptions::new().drop("six"))), ["w u8 [1] [5]"]);
}

#[test]
fn no_tensor_takes_the_metadatas_key() {
    let file = safetensors(&[("x__metadata__", "U8", &[], vec![1])]);
    let result = try_convert(&file, ConvertOptions::new().strip_prefix("x"), Format::Safetensors);
    assert_fails(result, ErrorKind::Unsupported, "keeps this name");
}
