//! DJL's NDList and `.params`.

use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};

use crate::layouts::{
    assert_refused, bytes, listing, readable_cuts, rewrite, round_trip_dtypes, warnings,
};
use crate::support::assert_fails;

fn int(value: usize) -> [u8; 4] {
    (value as i32).to_be_bytes()
}

fn utf(text: impl AsRef<[u8]>) -> Vec<u8> {
    bytes![(text.as_ref().len() as u16).to_be_bytes(), text]
}

fn shape(extents: &[i64]) -> Vec<u8> {
    let (rank, letters) = (int(extents.len()), b"\0?".repeat(extents.len()));
    let extents: Vec<u8> = extents.iter().flat_map(|extent| extent.to_be_bytes()).collect();
    bytes![rank, extents, rank, letters]
}

fn start(version: usize, name: Option<&[u8]>, dtype: &str, extents: &[i64]) -> Vec<u8> {
    let name = match name {
        _ if version == 1 => vec![],
        Some(name) => bytes![[1], utf(name)],
        None => vec![0],
    };
    bytes![utf("NDAR"), int(version), name, utf("DENSE"), utf(dtype), shape(extents)]
}

fn array(name: Option<&[u8]>, dtype: &str, extents: &[i64], data: &[u8]) -> Vec<u8> {
    bytes![start(3, name, dtype, extents), "<", int(data.len()), data]
}

/// NUL, é and U+1F600 in Java's modified UTF-8.
const ODD_NAME: &[u8] = b"\xc0\x80\xc3\xa9\xed\xa0\xbd\xed\xb8\x80";

fn every_kind() -> Vec<u8> {
    bytes![
        int(6),
        bytes![start(1, None, "INT16", &[1]), int(2), [1, 2]],
        bytes![start(2, Some(b"w"), "UINT8", &[]), int(1), [3]],
        bytes![start(3, Some(b"w"), "INT16", &[2]), ">", int(4), [1, 2, 3, 4]],
        bytes![start(3, Some(b"text"), "STRING", &[2]), int(2), utf("a"), utf("bc")],
        array(Some(b"new"), "FLOAT3", &[1], &[9]),
        array(Some(ODD_NAME), "FLOAT32", &[0, 2], &[]),
    ]
}

fn model(parameters: &[u8]) -> Vec<u8> {
    let inputs = bytes![int(1), utf("data"), shape(&[-1, 3])];
    let properties = bytes![int(1), utf("Epoch"), utf("7")];
    bytes!["DJL@", int(1), utf("mlp"), utf("FLOAT32"), inputs, properties, parameters]
}

fn parameter(name: &str, data: &[u8]) -> Vec<u8> {
    bytes![b"\0P\x01", utf(name), array(None, "UINT8", &[data.len() as i64], data)]
}

#[test]
fn every_version_and_byte_order_is_read() {
    let expected = [
        "arr_0 i16 [1] [1, 2]",
        "w u8 [] [3]",
        "w_1 i16 [2] [2, 1, 4, 3]",
        "text [2]: it holds text",
        "new [1]: its type is not one that is known",
        "\0é😀 f32 [0, 2] []",
    ];
    assert_eq!(listing(&every_kind()), expected);
    assert_eq!(listing(&array(Some(b"lone"), "INT8", &[1], &[5])), ["lone i8 [1] [5]"]);
}

#[test]
fn a_complex_array_is_read_only_if_it_is_whole() {
    let complex = |len| listing(&array(Some(b"c"), "COMPLEX64", &[1], &vec![0; len]));
    assert_eq!(complex(8), ["c c64 [1] [0, 0, 0, 0, 0, 0, 0, 0]"]);
    assert_eq!(complex(4), ["c [1]: DJL saved only half of its complex values"]);
}

#[test]
fn a_file_cut_at_any_length_is_refused() {
    assert_eq!(readable_cuts(&every_kind()), [0; 0]);
    assert_eq!(readable_cuts(&model(&parameter("weight", &[1, 2]))), [0; 0]);
}

#[test]
fn a_header_is_not_believed() {
    let one = |extents: &[i64]| array(Some(b"w"), "FLOAT32", extents, &[0; 8]);
    assert_refused(&one(&[500, 500]), ErrorKind::Malformed, "1000000 bytes of data, but has 8");
    assert_refused(&one(&[-1]), ErrorKind::Malformed, "tensor \"w\"");
    assert_refused(&one(&[1; 65]), ErrorKind::Limit, "65 axes");
    assert_refused(&bytes![int(1 << 30), one(&[2])], ErrorKind::Limit, "tensors");
    assert_refused(&start(4, None, "INT8", &[]), ErrorKind::Unsupported, "version 4");
    assert_refused(&array(Some(b"\xed\xa0\xbd"), "INT8", &[], &[0]), ErrorKind::Malformed, "UTF-8");
    let texts = bytes![start(3, None, "STRING", &[1]), int(1 << 30)];
    assert_refused(&texts, ErrorKind::Malformed, "cut short");
}

#[test]
fn a_scan_finds_the_parameters_wherever_they_lie_and_says_that_it_is_one() {
    for gap in (0..3).chain(4080..4100) {
        let decoy = b"\0P\x01\0\x01xNDAR";
        let file = model(&bytes![
            decoy,
            parameter("weight", &[1]),
            vec![0; gap],
            parameter("weight", &[2])
        ]);
        assert_eq!(listing(&file), ["weight u8 [1] [1]", "weight_1 u8 [1] [2]"]);
        assert!(warnings(&file).contains("scan"));
    }
    assert_refused(&model(b"\x01\0N"), ErrorKind::Unsupported, "found no parameters");
}

#[test]
fn a_scan_does_not_look_inside_an_array() {
    let file = model(&parameter("outer", &parameter("inner", &[1])));
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    assert_eq!(checkpoint.entries().len(), 1);
    assert_eq!(format!("{:?}", checkpoint.metadata()), r#"{"Epoch": "7", "model_name": "mlp"}"#);
}

#[test]
fn every_dtype_of_djls_round_trips() {
    let held = round_trip_dtypes(&ConvertOptions::new(), Format::Djl);
    assert_eq!(held, "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64");
}

#[test]
fn version_3_is_written_with_names_as_they_were() {
    let error = rewrite(&every_kind(), &ConvertOptions::new()).unwrap_err();
    assert_eq!((error.kind(), error.tensor()), (ErrorKind::Unconvertible, Some("text")));

    let expected = bytes![
        int(4),
        array(None, "INT16", &[1], &[1, 2]),
        array(Some(b"w"), "UINT8", &[], &[3]),
        array(Some(b"w"), "INT16", &[2], &[2, 1, 4, 3]),
        array(Some(ODD_NAME), "FLOAT32", &[0, 2], &[]),
    ];
    let options = ConvertOptions::new().drop("text").drop("new");
    assert_eq!(rewrite(&every_kind(), &options).unwrap(), (expected, String::new()));
}

#[test]
fn a_list_of_no_arrays_is_read_but_not_written() {
    let options = ConvertOptions::new();
    assert!(listing(&int(0)).is_empty());
    assert_fails(rewrite(&int(0), &options), ErrorKind::Unsupported, "no arrays");
    assert_fails(rewrite(&every_kind(), &options.drop("*")), ErrorKind::Unsupported, "no arrays");
}

#[test]
fn an_array_of_2_gib_is_refused_before_anything_is_written() {
    use ndcast_tensor::{Layout, Shape, TensorView};

    let layout = Layout::new(Shape::new([1 << 29]).unwrap(), &[0], 0).unwrap();
    let view = TensorView::new(ndcast_dtype::DType::F32, layout, &[0; 4]).unwrap();
    let checkpoint = Checkpoint::from_tensors([("big", view)]).unwrap();
    let error = ConvertOptions::new().plan(&checkpoint, Format::Djl).unwrap_err();
    assert_eq!((error.kind(), error.tensor()), (ErrorKind::Unsupported, Some("big")));
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn djls_own_files_give_their_manifests_values() {
    crate::corpus::check_folder("djl");
}
