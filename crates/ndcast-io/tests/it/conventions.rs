//! What each quantising library's config says, and what its tensors then mean.

use ndcast_io::{Checkpoint, ConvertOptions, DType, ErrorKind, Scheme, f16};
use serde_json::{Value, json};

use crate::quantized::{decoding, described, refused, values};
use crate::support::{Spec, assert_fails, convert, dtypes, le, safetensors, safetensors_with};
use crate::tree::Tree;

/// A 4-bit layer of eight inputs and outputs. Every code is 9, and every scale 1.
fn gptq_layer([codes, zeros, scales]: [&str; 3], stored_zeros: u32) -> Vec<Spec<'_>> {
    vec![
        (codes, "I32", &[1, 8], le(&[0x9999_9999_u32; 8])),
        (zeros, "I32", &[1, 1], le(&[stored_zeros])),
        (scales, "F16", &[1, 8], le(&[f16::ONE; 8])),
    ]
}

fn gptq(settings: Value, stored_zeros: u32) -> Vec<u8> {
    let mut config = json!({ "quant_method": "gptq", "bits": 4, "group_size": 8 });
    config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    described(&config, &gptq_layer(["l.qweight", "l.qzeros", "l.scales"], stored_zeros))
}

/// The zero point of each output of such a layer.
#[track_caller]
fn zero_points(file: &[u8]) -> Vec<f32> {
    values(file, "l.weight").iter().step_by(8).map(|value| 9.0 - value).collect()
}

#[test]
fn only_gptqmodels_zero_points_borrow() {
    let by = |quantizer| gptq(json!({ "meta": { "quantizer": [quantizer] } }), 0x7777_776f);
    assert_eq!(zero_points(&by("gptqmodel:2.2.0")), [0., 8., 8., 8., 8., 8., 8., 8.]);
    for file in [by("auto_gptq:0.7.1"), gptq(json!({}), 0x7777_776f)] {
        assert_eq!(zero_points(&file), [0., 7., 8., 8., 8., 8., 8., 8.]);
    }
}

#[test]
fn zero_points_that_belie_a_symmetric_config_are_refused() {
    for (format, right, wrong) in
        [("gptq", 0x7777_7777, 0x8888_8888), ("gptq_v2", 0x8888_8888, 0x7777_7777)]
    {
        let settings = json!({ "sym": true, "checkpoint_format": format });
        assert_eq!(zero_points(&gptq(settings.clone(), right)), [8.0; 8]);
        refused(&gptq(settings, wrong), decoding(), "symmetric");
    }
}

#[test]
fn groups_are_called_asymmetric_unless_the_config_says_otherwise() {
    for (is_symmetric, scheme) in [(true, "int4-group"), (false, "int4-asymmetric")] {
        let file = described(
            &json!({ "quant_method": "gptq", "bits": 4, "group_size": 8, "sym": is_symmetric }),
            &[
                ("l.qweight", "I32", &[2, 8], le(&[0x9999_9999_u32; 16])),
                ("l.qzeros", "I32", &[2, 1], le(&[0x7777_7777_u32; 2])),
                ("l.scales", "F16", &[2, 8], le(&[f16::ONE; 16])),
            ],
        );
        let checkpoint = Checkpoint::from_bytes(&file).unwrap();
        assert_eq!(checkpoint.quantized_weights()[0].scheme(), Some(scheme));
    }
}

#[test]
fn a_layer_may_have_settings_of_its_own() {
    let own = json!({ "bits": 4, "group_size": 8 });
    for settings in [
        json!({ "bits": 8, "group_size": 2, "dynamic": { "-:.*m": {}, "+:(?!m).*": own, ".*": { "bits": 2 } } }),
        json!({ "quant_method": "auto-round", "packing_format": "auto_round:auto_gptq", "bits": 8, "extra_config": { "l": own } }),
    ] {
        assert_eq!(zero_points(&gptq(settings, 0x7777_7777)), [8.0; 8]);
    }
    let plain =
        json!({ "quant_method": "auto-round", "packing_format": "auto_round", "iters": 200 });
    assert_eq!(zero_points(&gptq(plain, 0x7777_7777)), [7.0; 8]);
}

#[test]
fn what_may_be_more_than_a_scale_is_refused() {
    for key in ["rotation", "a_new_trick"] {
        refused(&gptq(json!({ key: "hadamard" }), 0), decoding(), key);
        values(&gptq(json!({ key: null }), 0), "l.weight");
    }

    let metadata = |name: &str| {
        let layers = json!({ "layers": { name: { "format": "float8_e4m3fn", "convrot": true } } });
        json!({ "_quantization_metadata": layers.to_string() }).to_string()
    };
    let tensors = [
        ("model.diffusion_model.proj.weight", "F8_E4M3", &[1_usize][..], vec![0x38]),
        ("model.diffusion_model.proj.weight_scale", "F32", &[], le(&[2_f32])),
    ];
    refused(&safetensors_with(&metadata("proj"), &tensors), decoding(), "convrot");
    refused(&safetensors_with(&metadata("other"), &tensors), decoding(), "does not describe it");
}

/// An AWQ layer of eight inputs and outputs, and the scales of the activation before it.
fn awq_with_scaled_activation() -> Vec<u8> {
    described(
        &json!({ "quant_method": "awq", "bits": 4, "group_size": 8, "version": "gemm" }),
        &[
            (
                "mlp.act.scales",
                "F16",
                &[8],
                le(&[1., 2., 4., 8., 1., 1., 1., 0.5].map(f16::from_f32)),
            ),
            ("mlp.down.qweight", "I32", &[8, 1], le(&[0x9999_9999_u32; 8])),
            ("mlp.down.qzeros", "I32", &[1, 1], le(&[0x7777_7777_u32])),
            ("mlp.down.scales", "F16", &[1, 8], le(&[f16::ONE; 8])),
        ],
    )
}

#[test]
fn awqs_scaled_activation_is_never_passed_over() {
    let file = awq_with_scaled_activation();
    assert_eq!(values(&file, "mlp.down.weight"), [2., 1., 0.5, 0.25, 2., 2., 2., 4.].repeat(8));
    assert_eq!(dtypes(&convert(&file, decoding())), "mlp.down.weight:f32");
}

fn gptq_folder(model_type: &str) -> Tree {
    let (tree, names) = (Tree::new(), ["h.0.c_fc.qweight", "h.0.c_fc.qzeros", "h.0.c_fc.scales"]);
    let settings = json!({ "quant_method": "gptq", "bits": 4, "group_size": 8 });
    let config = json!({ "model_type": model_type, "quantization_config": settings, "compression_config": {} });
    tree.write("m/gptq_model-4bit-8g.safetensors", safetensors(&gptq_layer(names, 0x7654_3210)));
    tree.write("m/config.json", config.to_string());
    tree
}

#[test]
fn a_decoded_model_has_the_name_and_the_config_that_loaders_look_for() {
    let tree = gptq_folder("gpt_bigcode");
    tree.convert("m", "out/", decoding()).unwrap();
    assert_eq!(tree.names("out"), ["config.json", "model.safetensors"]);
    assert_eq!(tree.text("out/config.json"), r#"{"model_type":"gpt_bigcode"}"#);
}

#[test]
fn conv1d_never_comes_back_transposed() {
    let decoded = |tree: Tree| {
        tree.convert("m", "out/", decoding()).unwrap();
        Checkpoint::open(tree.path("out")).unwrap().read_vec::<f32>("h.0.c_fc.weight").unwrap()
    };
    // Output `n` has the zero point `n + 1`.
    let by_output = [8., 7., 6., 5., 4., 3., 2., 1.];
    assert_eq!(decoded(gptq_folder("gpt_bigcode")), by_output.map(|value| [value; 8]).concat());
    assert_eq!(decoded(gptq_folder("gpt2")), by_output.repeat(8));
    let tree = gptq_folder("vision-encoder-decoder");
    tree.write(
        "m/config.json",
        tree.text("m/config.json").replacen('{', r#"{"decoder": {"model_type": "gpt2"},"#, 1),
    );
    assert_eq!(decoded(tree), by_output.repeat(8));
}

#[test]
fn decoding_transposing_and_quantising_combine() {
    let file = gptq(json!({}), 0x7654_3210);
    let fp8 = || ConvertOptions::new().quantize(Scheme::Fp8Channel);
    let transposed = convert(&file, decoding().transpose("l.weight"));
    assert_eq!(values(&transposed, "l.weight"), [8., 7., 6., 5., 4., 3., 2., 1.].repeat(8));
    let at_once = convert(&file, fp8().dequantize(true).transpose("l.weight"));
    assert_eq!(at_once, convert(&transposed, fp8()));
}

#[test]
fn mlx_takes_its_modes_defaults() {
    let config = json!({ "bits": 4, "group_size": 64, "l": { "mode": "nvfp4", "bits": null, "group_size": null } });
    // Codes of 1.5, under a scale of 2 as `f8e4m3fn`.
    let tensors = [
        ("l.weight", "U32", &[1_usize, 2][..], le(&[0x3333_3333_u32; 2])),
        ("l.scales", "U8", &[1, 1], vec![0x40]),
    ];
    assert_eq!(values(&described(&config, &tensors), "l.weight"), [3.0; 16]);
}

#[test]
fn a_module_is_in_the_group_that_compressed_tensors_puts_it_in() {
    let group = |bits: f64, targets: &[&str]| json!({ "targets": targets, "weights": { "num_bits": bits, "type": "int", "strategy": "channel" } });
    for (module, right, wrong) in [
        ("a.up", &["a.up"][..], &["re:.*", "Linear"][..]),
        ("a.up", &["re:.*up$"], &["re:a.*", "Linear"]),
        ("a.up", &["re:(?!b).*"], &["re:(?!a).*", "Linear"]),
        ("a.up", &["Linear"], &["Embedding"]),
        ("embedding_projection", &["Linear"], &["Embedding"]),
        ("embed_tokens", &["Embedding"], &["Linear"]),
    ] {
        let groups = json!({ "a": group(8.0, wrong), "b": group(4.0, right) });
        let names = ["packed", "scale", "shape"].map(|ending| format!("{module}.weight_{ending}"));
        let tensors = [
            (&*names[0], "I32", &[1_usize, 1][..], le(&[0x9999_9999_u32])),
            (&*names[1], "F32", &[1, 1], le(&[0.5_f32])),
            (&*names[2], "I64", &[2], le(&[1_i64, 8])),
        ];
        let file = described(
            &json!({ "quant_method": "compressed-tensors", "config_groups": groups }),
            &tensors,
        );
        assert_eq!(values(&file, &format!("{module}.weight")), [0.5; 8]);
    }
}

#[test]
fn modelopts_stacked_experts_are_decoded() {
    let (config, name) = (json!({ "quant_method": "modelopt" }), "e.up_proj");
    let scale = |extents: &'static [usize], values: &[f32]| {
        ("e.up_proj_weight_scale", "F32", extents, le(values))
    };
    let ones = (name, "F8_E4M3", &[2_usize, 1, 2][..], vec![0x38; 4]);
    let input_scale = ("e.up_proj_input_scale", "F32", &[][..], le(&[9_f32]));
    for (scale, expected) in [
        (scale(&[], &[2.0]), [2.0; 4]),
        (scale(&[2], &[2.0, 3.0]), [2.0, 2.0, 3.0, 3.0]),
        (scale(&[2, 2], &[2.0, 3.0, 4.0, 5.0]), [2.0, 3.0, 4.0, 5.0]),
    ] {
        assert_eq!(
            values(&described(&config, &[ones.clone(), scale, input_scale.clone()]), name),
            expected
        );
    }

    // Down each of two columns the codes are 1 and 2 in turn. The columns' scales are 1 and 2.
    let nvfp4 = [
        (name, "U8", &[1_usize, 8, 2][..], vec![0x42; 16]),
        ("e.up_proj_weight_scale", "F8_E4M3", &[1, 1, 2], vec![0x38, 0x40]),
        ("e.up_proj_weight_scale_2", "F32", &[], le(&[0.5_f32])),
    ];
    assert_eq!(values(&described(&config, &nvfp4), name), [0.5, 1.0, 1.0, 2.0].repeat(8));
}

#[test]
fn gptqmodels_own_file_is_read_beside_the_config() {
    let tree = gptq_folder("llama");
    tree.write("m/quantize_config.json", r#"{"rotation": "hadamard"}"#);
    assert_fails(tree.convert("m", "out/", decoding()), ErrorKind::Scale, "rotation");
}

#[test]
fn fp8_beside_a_tensor_that_a_plain_layer_lacks_is_not_widened() {
    let weight = ("l.weight", "F8_E4M3", &[1_usize, 1][..], vec![0x38]);
    let options = || ConvertOptions::new().to(DType::BF16);
    for name in ["l.weight_sf", "l.w_s", "l.weight_quantizer._scale", "l_scale"] {
        refused(&safetensors(&[weight.clone(), (name, "F32", &[], le(&[2_f32]))]), options(), name);
    }
    let tree = Tree::new();
    tree.write(
        "m/model.safetensors",
        safetensors(&[weight, ("l.bias", "F32", &[1], le(&[2_f32]))]),
    );
    tree.convert("m", "plain/", options()).unwrap();
    tree.write("m/hf_quant_config.json", r#"{"quantization": {"quant_algo": "FP8"}}"#);
    assert_fails(tree.convert("m", "out/", options()), ErrorKind::Scale, "no scale was found");
}
