//! Renaming and transposing.

use ndcast_io::{Checkpoint, ConvertOptions, DType, ErrorKind, Format};

use crate::layouts::listing;
use crate::support::{assert_fails, convert, dtypes, le, npy_with, safetensors, try_convert};
use crate::tree::weights;

fn rename(pattern: &str, replacement: &str) -> ConvertOptions {
    ConvertOptions::new().rename(pattern, replacement)
}

#[test]
fn renames_apply_in_order_after_prefixes_and_globs_see_the_old_names() {
    let file = weights(&["arg:fc_0_weight", "aux:bn_1_gamma"]);
    let options = rename("_", ".").rename(r"^(\w+)\.(\d)", "${1}${2}").rename("gamma$", "weight");
    let options = options.strip_prefix("arg:").strip_prefix("aux:").to(DType::F16).keep("aux:*");
    assert_eq!(dtypes(&convert(&file, options)), "fc0.weight:f16 bn1.weight:f32");
}

#[test]
fn a_rename_that_cannot_be_meant_is_refused() {
    let file = weights(&["a1", "a2"]);
    for format in [Format::Safetensors, Format::Djl] {
        for (options, kind, words) in [
            (rename(r"\d", ""), ErrorKind::Options, r#"both "a1" and "a2" would be named "a""#),
            (rename("a", "b").rename("a", "c"), ErrorKind::NotFound, r#"the pattern "a""#),
            (rename("(a)", "$1_x"), ErrorKind::Options, r#"no group "1_x""#),
            (rename("(a", "b"), ErrorKind::Options, "unclosed group"),
            (rename("a1", ""), ErrorKind::Options, "nothing of its name"),
        ] {
            assert_fails(try_convert(&file, options, format), kind, words);
        }
    }
    assert_eq!(dtypes(&convert(&file, rename("a1", "a1"))), "a1:f32 a2:f32");
}

#[test]
fn transposing_swaps_the_last_two_axes() {
    let transpose = |glob| ConvertOptions::new().transpose(glob);
    let file = safetensors(&[
        ("w", "U8", &[2, 2, 3], (0..12).collect()),
        ("b", "F32", &[1], le(&[0_f32])),
        ("q", "F4", &[2, 2], vec![0; 2]),
    ]);
    assert_eq!(
        listing(&convert(&file, transpose("w").only("w"))),
        ["w u8 [2, 3, 2] [0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11]"]
    );
    assert_fails(
        try_convert(&file, transpose("b"), Format::Safetensors),
        ErrorKind::Options,
        "[1]",
    );
    assert_fails(
        try_convert(&file, transpose("q"), Format::Safetensors),
        ErrorKind::Unsupported,
        "f4e2m1",
    );

    let dict = "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3)}";
    let fortran = npy_with(dict, &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 0, 6]);
    let written = convert(&fortran, transpose("*").to(DType::F32));
    let tensor = Checkpoint::from_bytes(&written).unwrap().read("arr_0").unwrap();
    assert_eq!(tensor.to_vec::<f32>().unwrap(), [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
}
