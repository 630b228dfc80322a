//! `ndcast show`. The expected text is NumPy's.

use serde_json::json;

use crate::folder::Folder;

#[test]
fn values_are_printed_as_numpy_prints_them() {
    let folder = Folder::new();
    let counting: Vec<f32> = (0..2400).map(|value| value as f32 / 2.0 + 100.0).collect();
    folder.floats(
        "t.safetensors",
        &[
            ("cube", &[2, 2, 2], &[1.0, -2.5, 0.1, 0.0, f32::NAN, 6.0, f32::NEG_INFINITY, 80.0]),
            ("wide", &[2], &[1e-5, 1.25]),
            ("big", &[40, 60], &counting),
            ("one", &[], &[0.1]),
            ("none", &[0, 3], &[]),
        ],
    );
    for (arguments, expected) in [
        ("cube", "[[[ 1.  -2.5]\n  [ 0.1  0. ]]\n\n [[ nan  6. ]\n  [-inf 80. ]]]"),
        ("cube --slice ...,-1", "[[-2.5  0. ]\n [ 6.  80. ]]"),
        ("cube --slice [0,::-1,0]", "[0.1 1. ]"),
        ("wide", "[1.00e-05 1.25e+00]"),
        (
            "big --slice ::20",
            "[[100.  100.5 101.  101.5 102.  102.5 103.  103.5 104.  104.5 105.  105.5\n  106. ",
        ),
        ("big", "[[ 100.   100.5  101.  ...  128.5  129.   129.5]\n [ 130.   130.5"),
        ("big", " 189.5]\n ...\n [1210.  1210.5 1211.  ... 1238.5 1239.  1239.5]\n"),
        ("one", "0.1\n"),
        ("none", "[]\n"),
    ] {
        folder.run(&format!("show t.safetensors {arguments}")).exits(0).prints(expected);
    }
    assert_eq!(folder.run("show in.safetensors n").exits(0).stdout, "[1 2]\n");
    assert_eq!(
        folder.json("show t.safetensors cube --slice 1"),
        json!({ "key": "cube", "dtype": "f32", "shape": [2, 2], "values": [["NaN", 6.0], ["-inf", 80.0]] })
    );
    assert_eq!(folder.json("show t.safetensors big")["values"][39][59], 1299.5);
}

#[test]
fn digits_are_the_fewest_that_identify_a_value_in_its_dtype() {
    let folder = Folder::new();
    folder.floats("t.safetensors", &[("w", &[2], &[0.1, std::f32::consts::PI])]);
    for (dtype, expected) in [
        ("f32", "3.1415927]"),
        ("f16", "[0.1  3.14]"),
        ("bf16", "[0.1  3.14]"),
        ("f8e4m3fn", "[0.1 3.2]"),
        ("f4e2m1", "[0. 3.]"),
    ] {
        folder
            .run(&format!("convert t.safetensors o.safetensors --to {dtype} --cast * --force"))
            .exits(0);
        folder.run("show o.safetensors").exits(0).prints(expected);
    }
}

#[test]
fn a_quantised_weight_is_decoded_on_request() {
    let folder = Folder::new();
    folder.safetensors(
        "q.safetensors",
        &[
            ("l.weight", "F8_E4M3", 2, &[0x40, 0xc8]),
            ("l.weight_scale", "F32", 1, &0.25_f32.to_le_bytes()),
        ],
    );
    folder.run("show q.safetensors l.weight").exits(0).prints("[ 2. -4.]").tells("--dequantize");
    folder.run("show q.safetensors --dequantize").exits(0).prints("[ 0.5 -1. ]");
    folder.run("inspect q.safetensors").exits(0).prints("l.weight          fp8-tensor  [2]");
}

#[test]
fn a_wrong_name_or_slice_says_what_is_there() {
    let folder = Folder::new();
    for (arguments, code, words) in [
        ("", 1, r#""w", "b", "n""#),
        ("x", 1, "no tensor \"x\""),
        ("w --slice 3", 1, "axis 0 has no index 3"),
        ("w --slice 0,0", 1, "names 2 axes"),
        ("w --slice ::0", 2, "::0"),
        ("w --slice a", 2, "not an index"),
    ] {
        assert_eq!(
            folder.run(&format!("show in.safetensors {arguments}")).exits(code).tells(words).stdout,
            ""
        );
    }
}
