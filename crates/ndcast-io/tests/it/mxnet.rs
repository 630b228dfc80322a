//! MXNet's NDArray list.

use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};

use crate::layouts::{
    assert_refused, bytes, listing, readable_cuts, rewrite, round_trip_dtypes, warnings,
};

const V1: [u8; 4] = [0xc8, 0xfa, 0x93, 0xf9];
const V2: [u8; 4] = [0xc9, 0xfa, 0x93, 0xf9];
const V3: [u8; 4] = [0xca, 0xfa, 0x93, 0xf9];
const U8: i32 = 3;

fn ints(values: &[i32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn longs(values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn shape(extents: &[i64]) -> Vec<u8> {
    bytes![ints(&[extents.len() as i32]), longs(extents)]
}

fn dense(version: [u8; 4], extents: &[i64], code: i32, data: &[u8]) -> Vec<u8> {
    bytes![version, ints(&[0]), shape(extents), ints(&[1, 0, code]), data]
}

fn list(arrays: &[Vec<u8>], names: &[&str]) -> Vec<u8> {
    let named = names.iter().map(|name| bytes![longs(&[name.len() as i64]), name]);
    let (count, named) = (longs(&[names.len() as i64]), named.collect::<Vec<_>>());
    bytes![longs(&[0x112, 0, arrays.len() as i64]), arrays.concat(), count, named.concat()]
}

fn every_kind() -> Vec<u8> {
    let csr = bytes![
        bytes![V2, ints(&[2]), shape(&[1]), shape(&[1, 9]), ints(&[1, 0, U8])],
        bytes![ints(&[6]), shape(&[2]), ints(&[6]), shape(&[1]), [5], longs(&[0, 1, 8])],
    ];
    let arrays = [
        bytes![ints(&[2, 1, 2, 2, 0, U8]), [1, 2]],
        bytes![V1, shape(&[1]), ints(&[2, 1, 2]), [0, 0x3c]],
        csr,
        bytes![V2, ints(&[0, 0])],
        bytes![V3, ints(&[-1, -1])],
        dense(V3, &[], U8, &[7]),
        dense(V3, &[2, 0], 0, &[]),
    ];
    list(&arrays, &["v0", "arg:größe", "csr", "none", "unknown", "w", "w"])
}

#[test]
fn every_record_version_is_read_and_the_rest_passed_over() {
    let expected = [
        "v0 u8 [1, 2] [1, 2]",
        "arg:größe f16 [1] [0, 60]",
        "csr [1, 9]: it is sparse (csr)",
        "none []: it stands for an absent array",
        "unknown []: it stands for an absent array",
        "w u8 [] [7]",
        "w_1 f32 [2, 0] []",
    ];
    assert_eq!(listing(&every_kind()), expected);
}

#[test]
fn a_file_cut_at_any_length_is_refused() {
    assert_eq!(readable_cuts(&every_kind()), [0; 0]);
}

#[test]
fn bytes_after_the_names_earn_a_warning() {
    assert!(warnings(&bytes![every_kind(), "xyz"]).contains("3 bytes after"));
}

#[test]
fn a_header_is_not_believed() {
    let one = |extents: &[i64], code| list(&[dense(V2, extents, code, &[0; 8])], &[]);
    assert_refused(&one(&[500, 500], 0), ErrorKind::Malformed, "1000000 more bytes");
    assert_refused(&one(&[1 << 32, 1 << 32], 0), ErrorKind::Malformed, "shape");
    assert_refused(&one(&[-2], 0), ErrorKind::Malformed, "-2");
    assert_refused(&one(&[1; 65], 0), ErrorKind::Limit, "65 axes");
    assert_refused(&one(&[2], 99), ErrorKind::Malformed, "code 99");
    assert_refused(&longs(&[0x112, 0, i64::MAX]), ErrorKind::Limit, "tensors");
    assert_refused(&list(&[], &["w"]), ErrorKind::Malformed, "0 arrays have 1 names");
    let long_name = bytes![longs(&[0x112, 0, 1]), dense(V2, &[1], U8, &[0]), longs(&[1, 1 << 40])];
    assert_refused(&long_name, ErrorKind::Limit, "name");
}

#[test]
#[cfg(feature = "safetensors")]
fn a_safetensors_header_as_long_as_the_magic_number_is_not_taken_for_it() {
    let file = bytes![longs(&[0x112]), format!("{:274}", "{}")];
    assert_eq!(Checkpoint::from_bytes(&file).unwrap().format(), Some(Format::Safetensors));
}

#[test]
fn every_dtype_of_mxnets_round_trips() {
    let held = round_trip_dtypes(&ConvertOptions::new(), Format::Mxnet);
    assert_eq!(held, "bool u8 u16 u32 u64 i8 i16 i32 i64 f16 bf16 f32 f64");
}

#[test]
fn v2_is_written_unless_a_shape_needs_v3() {
    let written = |file: &[u8]| rewrite(file, &ConvertOptions::new()).unwrap();
    let pair = |version, extents: &[i64], names| {
        list(
            &[
                dense(version, &[2], U8, &[1, 2]),
                dense(version, extents, U8, &[3][..usize::from(extents != [0])]),
            ],
            names,
        )
    };
    for names in [&[][..], &["a", "b"]] {
        assert_eq!(written(&pair(V3, &[1], names)), (pair(V2, &[1], names), String::new()));
    }
    for special in [pair(V3, &[], &[]), pair(V3, &[0], &[])] {
        let (file, warnings) = written(&special);
        assert_eq!(file, special);
        assert!(warnings.contains("NumPy mode"), "{warnings}");
    }
}

#[test]
fn a_dtype_that_mxnet_1_lacks_earns_a_warning() {
    let (_, warnings) =
        rewrite(&list(&[dense(V2, &[1], 8, &[0, 0])], &[]), &ConvertOptions::new()).unwrap();
    assert!(warnings.contains("i16"), "{warnings}");
}

#[test]
#[ignore = "needs NDCAST_SHARED"]
fn mxnets_own_files_give_their_manifests_values() {
    crate::corpus::check_folder("mxnet");
}
