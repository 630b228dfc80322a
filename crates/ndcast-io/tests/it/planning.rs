//! Which tensors are written, as what, and under which names.

use ndcast_dtype::DType;
use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};
use ndcast_shape::Shape;
use ndcast_tensor::TensorView;

use crate::layouts::listing;
use crate::support::{
    assert_fails, convert, dtypes, le, npy, safetensors, safetensors_with, try_convert,
};

fn to(dtype: DType) -> ConvertOptions {
    ConvertOptions::new().to(dtype)
}

fn floats(names: &[&str]) -> Vec<u8> {
    safetensors(
        &names.iter().map(|&name| (name, "F32", &[2][..], le(&[1_f32, 2.0]))).collect::<Vec<_>>(),
    )
}

fn refusal(file: &[u8], options: ConvertOptions, kind: ErrorKind, words: &str) -> ndcast_io::Error {
    assert_fails(try_convert(file, options, Format::Safetensors), kind, words)
}

#[test]
fn only_floats_are_cast_unless_others_are_named() {
    let file = safetensors(&[
        ("w", "F32", &[1], le(&[1_f32])),
        ("steps", "I64", &[1], le(&[33_554_435_i64])),
        ("mask", "BOOL", &[1], vec![1]),
        ("phase", "C64", &[1], vec![0; 8]),
        ("exponents", "F8_E8M0", &[1], vec![127]),
    ]);
    let output = convert(&file, to(DType::F16));
    assert_eq!(listing(&output)[0], "w f16 [1] [0, 60]");
    assert_eq!(listing(&output)[1..], listing(&file)[1..]);

    let named = to(DType::I32).cast("steps").cast("mask").keep("mask");
    assert_eq!(
        dtypes(&convert(&file, named)),
        "w:f32 steps:i32 mask:bool phase:c64 exponents:f8e8m0"
    );
    assert_eq!(
        refusal(&file, to(DType::F16).cast("*"), ErrorKind::Unsupported, "c64").tensor(),
        Some("phase")
    );
    refusal(&file, ConvertOptions::new().cast("w"), ErrorKind::Options, "no dtype");

    let (_, warnings) =
        try_convert(&file, to(DType::F16).only("steps"), Format::Safetensors).unwrap();
    assert!(warnings.contains("no tensor is cast"));
}

#[test]
fn a_lone_array_is_cast_whatever_its_kind() {
    assert_eq!(
        listing(&convert(&npy("<i2", "()", &[2, 0]), to(DType::F16))),
        ["arr_0 f16 [] [0, 64]"]
    );
}

#[test]
fn the_plan_shows_what_will_be_kept_before_anything_is_written() {
    let file = floats(&["fc.weight", "junk", "fc.bias", "norm.weight"]);
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    let options = to(DType::F8E4M3Fn).keep("*norm*").keep("*.bias").drop("junk");
    let plan = options.plan(&checkpoint, Format::Safetensors).unwrap();

    let steps: Vec<_> = plan
        .tensors()
        .map(|tensor| (tensor.name().unwrap(), tensor.is_cast(), tensor.storage_len()))
        .collect();
    assert_eq!(steps, [("fc.weight", true, 2), ("fc.bias", false, 8), ("norm.weight", false, 8)]);
    assert_eq!(plan.dropped().map(|entry| entry.key()).collect::<Vec<_>>(), ["junk"]);
    assert!(plan.warnings()[0].to_string().contains("no scale is applied"));
    assert_eq!(dtypes(&plan.to_vec().unwrap().0), "fc.weight:f8e4m3fn fc.bias:f32 norm.weight:f32");
}

#[test]
fn globs_match_whole_names() {
    let file = floats(&["a.b/c", "a.bb", "权重", "h[0]", "h0", "x["]);
    let only = |glob| dtypes(&convert(&file, ConvertOptions::new().only(glob))).replace(":f32", "");
    assert_eq!(only("a*c"), "a.b/c");
    assert_eq!(only("a**"), "a.b/c a.bb");
    assert_eq!(only("权?"), "权重");
    assert_eq!(only("h[0]"), "h[0] h0");
    assert_eq!(only("x["), "x[");
    assert_eq!(dtypes(&convert(&file, ConvertOptions::new().only("a*").drop("*c"))), "a.bb:f32");

    for option in
        [ConvertOptions::only, ConvertOptions::drop, ConvertOptions::keep, ConvertOptions::cast]
    {
        refusal(&file, option(to(DType::F16), "a.b"), ErrorKind::NotFound, r#""a.b""#);
    }
    refusal(&file, ConvertOptions::new().only("y["), ErrorKind::Options, "invalid");
}

#[test]
fn a_quantised_weight_is_never_parted_from_its_scale() {
    for scale in ["l.weight_scale", "l.scale_weight", "l.weight_scale_inv", "l.input_scale"] {
        for (type_name, len) in [("F8_E4M3", 2), ("F4", 1), ("I8", 2)] {
            let file = safetensors(&[
                ("l.weight", type_name, &[2], vec![0x40; len]),
                (scale, "F32", &[], le(&[0.25_f32])),
                ("other.weight_scale", "F32", &[], le(&[0.25_f32])),
            ]);
            let error = refusal(&file, to(DType::BF16).cast("*"), ErrorKind::Scale, scale);
            assert_eq!(error.tensor(), Some("l.weight"));
            refusal(&file, ConvertOptions::new().drop(scale), ErrorKind::Scale, scale);

            let options = to(DType::BF16).keep("l.weight");
            let (output, warnings) = try_convert(&file, options, Format::Safetensors).unwrap();
            assert!(warnings.contains("1 weight is still quantised"), "{warnings}");
            assert_eq!(listing(&output)[..2], listing(&file)[..2]);
            assert_eq!(listing(&output)[2], "other.weight_scale bf16 [] [128, 62]");
        }
    }
    let unscaled = safetensors(&[("l.weight", "F8_E4M3", &[1], vec![0x40])]);
    assert_eq!(listing(&convert(&unscaled, to(DType::BF16))), ["l.weight bf16 [1] [0, 64]"]);
    assert_eq!(
        dtypes(&convert(&floats(&["l.weight", "l.weight_scale"]), to(DType::F16))),
        "l.weight:f16 l.weight_scale:f16"
    );
}

#[test]
fn metadata_and_tied_tensors_survive() {
    let tied = le(&[1_f32]);
    let file = safetensors_with(
        r#"{"format":"pt","note":"x"}"#,
        &[("embed", "F32", &[1], tied.clone()), ("head", "F32", &[1], tied)],
    );
    let metadata = |file: &[u8]| format!("{:?}", Checkpoint::from_bytes(file).unwrap().metadata());

    let output = convert(&file, to(DType::F16));
    assert_eq!(dtypes(&output), "embed:f16 head:f16");
    assert_eq!(metadata(&output), r#"{"format": "pt", "note": "x"}"#);
    let output = convert(&file, ConvertOptions::new().metadata("note", "y").metadata("by", "me"));
    assert_eq!(metadata(&output), r#"{"by": "me", "format": "pt", "note": "y"}"#);
    assert_eq!(metadata(&convert(&floats(&["w"]), to(DType::F16))), "{}");

    let (_, warnings) = try_convert(&file, ConvertOptions::new(), Format::Npz).unwrap();
    assert!(warnings.contains(r#"["format", "note"]"#), "{warnings}");
}

#[test]
fn prefixes_are_stripped_and_clashes_renamed_aloud() {
    let options =
        ConvertOptions::new().strip_prefix("arg:").strip_prefix("aux:").strip_prefix("no:");
    let (output, warnings) = try_convert(
        &floats(&["arg:w", "aux:w", "arg:aux:b", "arg:"]),
        options,
        Format::Safetensors,
    )
    .unwrap();
    assert_eq!(dtypes(&output), "w:f32 w_1:f32 aux:b:f32 arg::f32");
    assert!(
        warnings.contains(r#""w_1""#) && warnings.contains(r#"no name starts with "no:""#),
        "{warnings}"
    );
}

#[test]
fn repeated_names_get_keys_that_clash_with_none() {
    let tensors = ["w", "w", "w_1", "w"]
        .map(|name| (name, TensorView::from_slice(Shape::new([1]).unwrap(), &[1_u8]).unwrap()));
    let checkpoint = Checkpoint::from_tensors(tensors).unwrap();
    let plan = ConvertOptions::new().plan(&checkpoint, Format::Safetensors).unwrap();
    assert_eq!(dtypes(&plan.to_vec().unwrap().0), "w:u8 w_2:u8 w_1:u8 w_3:u8");
    assert!(plan.warnings()[0].to_string().contains("2 got a new one"));

    let count =
        |options: ConvertOptions| options.plan(&checkpoint, Format::Npz).unwrap().tensors().count();
    assert_eq!(count(ConvertOptions::new().drop("w")), 1);
    assert_eq!(count(ConvertOptions::new().drop("w_2")), 3);
}
