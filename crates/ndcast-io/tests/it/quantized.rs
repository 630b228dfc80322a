//! Recognising and decoding quantised weights.

use ndcast_io::{
    Checkpoint, ConvertOptions, DType, ErrorKind, Format, OpenOptions, Overflow, bf16, f16,
};
use serde_json::{Value, json};

use crate::layouts::listing;
use crate::support::{
    Spec, assert_fails, convert, dtypes, le, safetensors, safetensors_with, try_convert,
};
use crate::tree::Tree;

/// 2 and −4 as `f8e4m3fn`.
const CODES: [u8; 2] = [0x40, 0xc8];

fn bf16_options() -> ConvertOptions {
    ConvertOptions::new().to(DType::BF16)
}

pub(crate) fn decoding() -> ConvertOptions {
    ConvertOptions::new().dequantize(true)
}

pub(crate) fn described(config: &Value, tensors: &[Spec<'_>]) -> Vec<u8> {
    safetensors_with(&json!({ "quantization_config": config.to_string() }).to_string(), tensors)
}

#[track_caller]
pub(crate) fn values(file: &[u8], name: &str) -> Vec<f32> {
    Checkpoint::from_bytes(&convert(file, decoding())).unwrap().read_vec(name).unwrap()
}

#[track_caller]
pub(crate) fn refused(file: &[u8], options: ConvertOptions, words: &str) {
    assert_fails(try_convert(file, options, Format::Safetensors), ErrorKind::Scale, words);
}

fn warnings(file: &[u8], options: ConvertOptions) -> String {
    try_convert(file, options, Format::Safetensors).unwrap().1
}

#[test]
fn a_scale_under_any_known_name_is_applied_or_stops_the_cast() {
    for (weight, scale) in [
        ("l.weight", "l.weight_scale"),
        ("l.weight", "l.scale_weight"),
        ("l.weight", "l.weight_scale_inv"),
        ("wq.weight", "wq.scale"),
        ("e.gate_up_proj", "e.gate_up_proj_scale_inv"),
    ] {
        let file = safetensors(&[
            (weight, "F8_E4M3", &[1, 2], CODES.to_vec()),
            (scale, "F32", &[], le(&[0.25_f32])),
            ("norm.scale", "F32", &[1], le(&[1_f32])),
        ]);
        refused(&file, bf16_options(), &format!("{scale:?}, as decoding does"));
        let decoded = convert(&file, decoding().to(DType::BF16));
        assert_eq!(dtypes(&decoded), format!("{weight}:bf16 norm.scale:bf16"));
        assert_eq!(values(&decoded, weight), [0.5, -1.0]);
    }
    let unknown = safetensors(&[
        ("l.weight", "F8_E4M3", &[1, 2], CODES.to_vec()),
        ("l.w_scaling", "F32", &[], le(&[2_f32])),
    ]);
    for options in [bf16_options(), decoding()] {
        refused(&unknown, options, "\"l.w_scaling\" may be its scale");
    }
    assert_eq!(listing(&convert(&unknown, bf16_options().keep("l.weight"))), listing(&unknown));
    assert_eq!(
        values(&convert(&unknown, bf16_options().cast("l.weight")), "l.weight"),
        [2.0, -4.0]
    );
}

#[test]
fn the_block_size_comes_from_the_config_and_the_scale_from_any_shard() {
    let tree = Tree::new();
    tree.write("m/a.safetensors", safetensors(&[("l.weight", "F8_E4M3", &[5, 2], vec![0x38; 10])]));
    tree.write(
        "m/b.safetensors",
        safetensors(&[("l.weight_scale_inv", "F32", &[2, 1], le(&[2_f32, 10.0]))]),
    );
    let map = json!({ "weight_map": { "l.weight": "a.safetensors", "l.weight_scale_inv": "b.safetensors" } });
    tree.write("m/model.safetensors.index.json", map.to_string());
    assert_fails(tree.convert_model("m", "out", decoding()), ErrorKind::Scale, "any from 3 to 4");

    let config = |side| {
        format!(
            r#"{{"quantization_config": {{"quant_method": "fp8", "weight_block_size": [{side}, 4]}}, "dtype": "float16"}}"#
        )
    };
    tree.write("m/config.json", config(2));
    assert_fails(tree.convert_model("m", "out", decoding()), ErrorKind::Scale, "[3, 1] is needed");
    tree.write("m/config.json", config(4));
    tree.convert_model("m", "out", decoding()).unwrap();
    let weight = Checkpoint::open(tree.path("out")).unwrap().read("l.weight").unwrap();
    assert_eq!(
        weight.to_vec::<f16>().unwrap(),
        [2, 2, 2, 2, 2, 2, 2, 2, 10, 10].map(|it| f16::from_f32(it as f32))
    );
    assert_eq!(tree.text("out/config.json"), r#"{ "dtype": "float16"}"#);
}

#[test]
fn a_packed_weights_companions_keep_their_bits_and_stay_together() {
    let file = safetensors(&[
        ("l.qweight", "I32", &[1, 8], vec![0; 32]),
        ("l.scales", "F16", &[1, 8], vec![1; 16]),
        ("l.input_scale", "F32", &[], le(&[0.1_f32])),
        ("n.weight", "BF16", &[1, 1], vec![0xff; 2]),
        ("n.weight.absmax", "F32", &[1], le(&[0.1_f32])),
        ("n.weight.quant_state.bitsandbytes__nf4", "U8", &[2], b"{}".to_vec()),
        ("attn.k_scale", "F32", &[], le(&[0.1_f32])),
    ]);
    for dtype in [DType::BF16, DType::F16] {
        assert_eq!(listing(&convert(&file, bf16_options().to(dtype))), listing(&file));
    }
    assert!(warnings(&file, bf16_options()).contains("2 weights are still quantised"));
    for member in ["l.qweight", "l.scales", "l.input_scale", "n.weight", "*.absmax"] {
        refused(&file, ConvertOptions::new().drop(member), "");
    }
    assert_eq!(
        listing(&convert(&file, ConvertOptions::new().only("l.weight"))),
        listing(&file)[..3]
    );
    refused(&file, ConvertOptions::new().transpose("l.qweight"), "transposed");
}

#[test]
fn a_weights_other_scalars_keep_their_bits_and_follow_its_name() {
    let scalar = |name| (name, "F32", &[][..], le(&[0.1_f32]));
    let codes = ("l.weight", "F8_E4M3", &[1, 2][..], CODES.to_vec());
    let file =
        safetensors(&[codes, scalar("l.weight_scale"), scalar("l.act_amax"), scalar("l.alpha")]);
    assert_eq!(listing(&convert(&file, bf16_options().keep("l.weight"))), listing(&file));
    assert_eq!(dtypes(&convert(&file, decoding().to(DType::BF16))), "l.weight:bf16 l.alpha:f32");
    let rename = |pattern, new| ConvertOptions::new().rename(pattern, new);
    for (pattern, new) in [(r"^l\.", "m."), ("_scale$", "_scale_inv")] {
        assert_eq!(
            Checkpoint::from_bytes(&convert(&file, rename(pattern, new)))
                .unwrap()
                .quantized_weights()
                .len(),
            1
        );
    }
    for (pattern, new) in [("weight$", "w"), (r"^l\.weight", "m.weight"), ("alpha", "beta.x")] {
        refused(&file, rename(pattern, new), "while it is quantised");
    }
}

#[test]
fn no_typed_read_gives_codes_for_values() {
    let codes = ("l.weight", "F8_E4M3", &[1, 2][..], CODES.to_vec());
    let file = safetensors(&[codes.clone(), ("l.weight_scale", "F32", &[], le(&[25_000_f32]))]);
    let (checkpoint, expected) = (Checkpoint::from_bytes(&file).unwrap(), [5e4_f32, -1e5]);
    assert_eq!(checkpoint.read_vec::<f32>("l.weight").unwrap(), expected);
    assert_eq!(checkpoint.read_slice::<f32>("l.weight", 1, 1..2).unwrap(), expected[1..]);
    let part = checkpoint.read_part(&checkpoint.entries()[0], &[], DType::F32).unwrap();
    assert_eq!(part.bytes(), le(&expected));
    let mut buffer = [0_f32; 2];
    checkpoint.read_into("l.weight", &mut buffer).unwrap();
    assert_eq!(buffer, expected);
    assert_eq!(checkpoint.stats("l.weight").unwrap().range(), Some(-1e5..=5e4));
    assert_eq!(checkpoint.view("l.weight").unwrap().bytes(), CODES);
    assert_eq!(checkpoint.read("l.weight").unwrap().bytes(), CODES);
    assert_fails(checkpoint.read_vec::<i32>("l.weight"), ErrorKind::Scale, "it is quantised");
    assert_fails(checkpoint.read_decoded::<f16>("l.weight"), ErrorKind::OutOfRange, "index 1");

    let plain = safetensors(&[("w", "F32", &[2], le(&expected))]);
    assert_fails(
        Checkpoint::from_bytes(&plain).unwrap().read_vec::<f16>("w"),
        ErrorKind::OutOfRange,
        "index 1",
    );
    let lenient = OpenOptions::new().overflow(Overflow::Saturate).open_bytes(&plain).unwrap();
    assert_eq!(lenient.read_vec::<f16>("w").unwrap()[1], f16::MIN);

    let bare = described(&json!({ "quant_method": "fp8" }), &[codes]);
    assert_fails(
        Checkpoint::from_bytes(&bare).unwrap().read_decoded::<f32>("l.weight"),
        ErrorKind::Scale,
        "no scale",
    );
    refused(&bare, bf16_options(), "no scale");
}

#[test]
fn what_does_not_add_up_is_refused() {
    let weight = ("l.weight", "F8_E4M3", &[1, 2][..], CODES.to_vec());
    let scalar = |name| (name, "F32", &[][..], le(&[1_f32]));
    let fp8 = json!({ "quant_method": "fp8" });
    let pair = [weight.clone(), scalar("l.weight_scale")];
    for (config, tensors, words) in [
        (&fp8, vec![weight.clone()], "no scale was found"),
        (&fp8, vec![scalar("l.weight_scale")], "other parts are missing"),
        (&fp8, vec![weight.clone(), scalar("l.input_scale")], "scale is missing"),
        (&fp8, [&pair[..], &[scalar("l.weight_scale_inv")]].concat(), "two scales"),
        (&fp8, [&pair[..], &[scalar("l.scale_weight")]].concat(), "l.scale_weight"),
        (&fp8, [&pair[..], &[scalar("l.pre_quant_scale")]].concat(), "inputs are scaled too"),
        (&fp8, vec![weight.clone(), ("l.weight_scale", "F32", &[3], vec![0; 12])], "do not cover"),
        (&json!({ "quant_method": "bitnet" }), pair.to_vec(), "bitnet"),
        (
            &json!({ "transform_config": { "config_groups": {} } }),
            pair.to_vec(),
            "transform_config",
        ),
    ] {
        refused(&described(config, &tensors), decoding(), words);
    }
    assert_eq!(dtypes(&convert(&safetensors(&[weight]), decoding())), "l.weight:f8e4m3fn");
}

#[test]
fn decoding_follows_the_overflow_policy_and_counts_its_losses() {
    let file = safetensors(&[
        ("l.weight", "F8_E4M3", &[2, 2], [CODES, CODES].concat()),
        ("l.weight_scale", "F32", &[2, 1], le(&[1e-9_f32, 20000.0])),
    ]);
    let options = decoding().to(DType::F16).overflow(Overflow::Native);
    let error = try_convert(&file, options.clone().overflow(Overflow::Error), Format::Safetensors)
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.tensor(), error.index()),
        (ErrorKind::OutOfRange, Some("l.weight"), Some(3))
    );
    let checkpoint = Checkpoint::from_bytes(&file).unwrap();
    let losses =
        options.plan(&checkpoint, Format::Safetensors).unwrap().to_vec().unwrap().1.total_losses();
    assert_eq!((losses.overflowed(), losses.vanished()), (1, 2));
    assert_eq!(checkpoint.read_decoded::<bf16>("l.weight").unwrap()[2], bf16::from_f32(40000.0));
}

/// Codes of `bits` bits in 32-bit words, lowest first.
fn pack(codes: impl Iterator<Item = usize>, bits: usize) -> Vec<u32> {
    let stream: Vec<_> =
        codes.flat_map(|code| (0..bits).map(move |bit| (code >> bit & 1) as u32)).collect();
    stream.chunks(32).map(|word| word.iter().rev().fold(0, |sum, bit| sum << 1 | bit)).collect()
}

#[test]
fn gptq_decodes_in_any_width_and_order_across_blocks() {
    let (outputs, inputs, group) = (1120, 512, 64);
    for (bits, is_shuffled) in [(4, false), (3, true), (8, true)] {
        let code = |k: usize, n: usize| (k * 7 + n * 3 + k * n / 5) % (1 << bits);
        let zero = |g: usize, n: usize| 1 + (g + n) % ((1 << bits) - 1);
        let scale = |g: usize, n: usize| (1 + g + n % 5) as f32 / 8.0;
        let group_of = |k: usize| if is_shuffled { k * 5 % 8 } else { k / group };
        let columns: Vec<_> =
            (0..outputs).map(|n| pack((0..inputs).map(|k| code(k, n)), bits)).collect();
        let words = inputs * bits / 32;
        let qweight: Vec<_> =
            (0..words * outputs).map(|at| columns[at % outputs][at / outputs]).collect();
        let qzeros: Vec<_> =
            (0..8).flat_map(|g| pack((0..outputs).map(|n| zero(g, n) - 1), bits)).collect();
        let scales: Vec<_> =
            (0..8 * outputs).map(|at| f16::from_f32(scale(at / outputs, at % outputs))).collect();
        let file = described(
            &json!({ "quant_method": "gptq", "bits": bits, "group_size": group }),
            &[
                ("l.qweight", "I32", &[words, outputs], le(&qweight)),
                ("l.qzeros", "I32", &[8, outputs * bits / 32], le(&qzeros)),
                ("l.scales", "F16", &[8, outputs], le(&scales)),
                (
                    "l.g_idx",
                    "I32",
                    &[inputs],
                    le(&Vec::from_iter((0..inputs).map(|k| group_of(k) as i32))),
                ),
            ],
        );
        let value =
            |n, k| (code(k, n) as f32 - zero(group_of(k), n) as f32) * scale(group_of(k), n);
        assert!(
            values(&file, "l.weight")
                .into_iter()
                .eq((0..outputs * inputs).map(|at| value(at / inputs, at % inputs)))
        );
    }
}

#[track_caller]
fn assert_undecodable(file: &[u8], count: usize, words: &str) {
    let checkpoint = Checkpoint::from_bytes(file).unwrap();
    assert_eq!(checkpoint.quantized_weights().len(), count);
    for weight in checkpoint.quantized_weights() {
        assert!(weight.undecodable().is_some_and(|why| why.contains(words)), "{weight:?}");
    }
    refused(file, decoding(), words);
}

#[test]
fn two_weights_of_one_name_are_not_decodable() {
    let file = safetensors(&[
        ("l.weight._data", "I8", &[1, 2], vec![1, 2]),
        ("l.weight._scale", "F32", &[], le(&[2_f32])),
        ("l.weight_packed", "U8", &[1, 16], vec![0; 16]),
        ("l.weight_scale", "U8", &[1, 1], vec![127]),
    ]);
    assert_undecodable(&file, 2, "has the same name");
}

#[test]
fn a_part_of_a_dtype_that_the_decoder_refuses_is_listed_as_such() {
    let scale = |name| (name, "F32", &[1_usize][..], le(&[2_f32]));
    for (other, words) in [
        (("l.weight_zero_point", "BOOL", &[1_usize][..], vec![1]), "is bool, where integers or"),
        (("l.weight_g_idx", "F32", &[2], le(&[0_f32, 0.5])), "is f32, where integers are"),
    ] {
        let codes = ("l.weight", "I8", &[1_usize, 2][..], vec![1, 2]);
        assert_undecodable(&safetensors(&[codes, scale("l.weight_scale"), other]), 1, words);
    }

    let torchao = json!({ "l.weight": r#"{"_type": "Int8Tensor"}"# }).to_string();
    let tensors =
        [("l._weight_qdata", "BOOL", &[2_usize][..], vec![1, 0]), scale("l._weight_scale")];
    assert_undecodable(&safetensors_with(&torchao, &tensors), 1, "is bool");

    let mlx = [
        ("l.weight", "U32", &[1_usize, 1][..], vec![0; 4]),
        scale("l.scales"),
        ("l.biases", "I32", &[1], le(&[1_i32])),
    ];
    let file = described(&json!({ "bits": 4, "group_size": 8 }), &mlx);
    assert_undecodable(&file, 1, "is i32, where floats");
}
