//! Quantising a whole model, so that transformers and vLLM load it.

use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Scheme};
use serde_json::{Value, json};

use crate::quantizing::{noise, to};
use crate::support::{assert_fails, le, safetensors};
use crate::tree::Tree;

fn model(model_type: &str) -> Tree {
    let names = [
        "model.embed_tokens.weight",
        "model.layers.0.self_attn.q_proj.weight",
        "model.layers.0.self_attn.k_proj.weight",
        "model.layers.10.self_attn.q_proj.weight",
        "model.layers.0.mlp.gate.weight",
    ];
    let values = noise(5 * 2048);
    let tensors = names
        .iter()
        .zip(values.chunks(2048))
        .map(|(&name, values)| (name, "F32", &[32, 64][..], le(values)));
    let tree = Tree::new();
    tree.write("m/model.safetensors", safetensors(&Vec::from_iter(tensors)));
    tree.write(
        "m/config.json",
        format!("{{\n  \"model_type\": \"{model_type}\",\n  \"dtype\": \"bfloat16\"\n}}\n"),
    );
    tree
}

fn config(tree: &Tree, folder: &str) -> Value {
    serde_json::from_slice::<Value>(&tree.read(&format!("{folder}/config.json"))).unwrap()["quantization_config"].take()
}

#[test]
fn the_config_names_exactly_what_was_quantised() {
    let tree = model("llama");
    let warnings = tree.convert_model("m", "out", to(Scheme::Nvfp4).keep("*.10.*")).unwrap();
    for words in ["(named to be kept)", "(an embedding)", "(a router of experts)"] {
        assert!(warnings.contains(words), "{warnings}");
    }
    let targets: Vec<String> =
        serde_json::from_value(config(&tree, "out")["config_groups"]["group_0"]["targets"].take())
            .unwrap();
    let targets =
        regex::RegexSet::new(targets.iter().map(|target| target.replacen("re:", "^", 1))).unwrap();
    for (module, is_quantized) in [
        ("model.layers.0.self_attn.q_proj", true),
        ("layers.0.self_attn.k_proj", true),
        ("distilbert.transformer.layers.0.self_attn.k_proj", true),
        ("vision.layers.0.self_attn.k_proj", false),
        ("model.layers.10.self_attn.q_proj", false),
        ("model.layers.0.mlp.gate", false),
        ("lm_head", false),
    ] {
        assert_eq!(targets.is_match(module), is_quantized, "{module}");
    }
    let output = Checkpoint::open(tree.path("out")).unwrap();
    let global = |leaf| {
        output
            .read_vec::<f32>(&format!("model.layers.0.self_attn.{leaf}.weight_global_scale"))
            .unwrap()
    };
    assert_eq!(global("q_proj"), global("k_proj"));

    assert_fails(
        tree.convert_model("out", "again", to(Scheme::Mxfp8)),
        ErrorKind::Scale,
        "quantised already",
    );
    let block = to(Scheme::Fp8Block).group_size(32).cast("*.0.self_attn.*");
    tree.convert_model("out", "again", block.clone().dequantize(true)).unwrap();
    assert_eq!(config(&tree, "again")["weight_block_size"], json!([32, 32]));
    assert_eq!(config(&tree, "again")["modules_to_not_convert"].as_array().unwrap().len(), 4);
    tree.convert_model("out", "plain", ConvertOptions::new().dequantize(true)).unwrap();
    assert_eq!(tree.read("plain/config.json"), tree.read("m/config.json"));
    tree.convert_model("plain", "twice", block).unwrap();
    assert!(tree.contents("twice") == tree.contents("again"));
}

#[test]
fn a_model_that_may_load_and_be_wrong_is_refused() {
    for (model_type, options, words) in [
        ("gpt2", to(Scheme::Fp8Channel), "\"gpt2\" model"),
        ("llama", to(Scheme::Fp8Block).group_size(128), "a smaller group size"),
        ("llama", to(Scheme::Int4Group).group_size(128), "a smaller group size"),
        ("llama", to(Scheme::Mxfp4).cast("*embed*"), "it is an embedding"),
        ("llama", to(Scheme::Mxfp4).cast("*.0.*q_proj*"), "joined by servers"),
        ("falcon", to(Scheme::Fp8Block), "fp8-block layers in a \"falcon\" model"),
        ("t5", to(Scheme::Mxfp4), "mxfp4 layers in a \"t5\" model"),
    ] {
        let tree = model(model_type);
        assert_fails(tree.convert_model("m", "out", options), ErrorKind::Scale, words);
        assert!(!tree.path("out").exists());
    }
}

fn model_of(model_type: &str, tensors: &[(&str, &[usize])]) -> Tree {
    let tree = Tree::new();
    let tensor = |&(name, shape): &(_, _)| {
        (name, "F32", shape, le(&noise(<[usize]>::iter(shape).product())))
    };
    tree.write("m/model.safetensors", safetensors(&Vec::from_iter(tensors.iter().map(tensor))));
    tree.write("m/config.json", json!({"model_type": model_type, "dtype": "float32"}).to_string());
    tree
}

fn quantized_names(tree: &Tree) -> Vec<String> {
    let output = Checkpoint::open(tree.path("out")).unwrap();
    let mut names =
        Vec::from_iter(output.quantized_weights().iter().map(|it| it.name().to_owned()));
    names.sort();
    names
}

#[test]
fn a_tied_head_is_named_as_left_and_a_scheme_that_vllm_fails_on_gets_a_warning() {
    let tree =
        model_of("bloom", &[("h.0.dense.weight", &[32, 32]), ("vocab_projector.bias", &[4])]);
    let warnings = tree.convert_model("m", "out", to(Scheme::Fp8Block)).unwrap();
    assert!(warnings.contains("vLLM cannot load"), "{warnings}");
    assert_eq!(
        config(&tree, "out")["modules_to_not_convert"],
        json!(["vocab_projector", "lm_head"])
    );
}

#[test]
fn the_default_group_is_the_largest_that_divides_the_rows() {
    for (cols, size) in [(256, 128), (576, 64), (96, 32)] {
        let tree = model_of("llama", &[("l.0.o.weight", &[4, 128]), ("l.1.o.weight", &[4, cols])]);
        tree.convert_model("m", "out", to("int4".parse().unwrap())).unwrap();
        assert_eq!(config(&tree, "out")["config_groups"]["group_0"]["weights"]["group_size"], size);
        assert_eq!(quantized_names(&tree).len(), 2);
    }
}

#[test]
fn what_is_fused_is_left_together_and_so_is_what_the_loader_keeps_in_f32() {
    let tree = model("llama");
    tree.convert_model("m", "out", to(Scheme::Fp8Channel).keep("*.0.*k_proj*")).unwrap();
    assert_eq!(quantized_names(&tree), ["model.layers.10.self_attn.q_proj.weight"]);

    let tree = model_of("t5", &[("block.0.wi.weight", &[4, 32]), ("block.0.wo.weight", &[4, 32])]);
    tree.convert_model("m", "out", to(Scheme::Fp8Channel)).unwrap();
    assert_eq!(quantized_names(&tree), ["block.0.wi.weight"]);
}

#[test]
fn experts_share_a_pattern_and_those_that_transformers_would_misread_are_for_vllm_alone() {
    let names = ["l.0.attn.o.weight", "l.0.experts.0.w1.weight", "l.0.experts.1.w1.weight"];
    for (scheme, has_inputs, is_guarded) in [
        (Scheme::Fp8Channel, true, false),
        (Scheme::Int8Channel, true, true),
        (Scheme::Int4Group, false, false),
        (Scheme::Nvfp4, false, true),
    ] {
        let tree = model_of("mixtral", &names.map(|name| (name, &[1, 32][..])));
        let warnings = tree.convert_model("m", "out", to(scheme)).unwrap();
        let config = config(&tree, "out");
        let groups = config["config_groups"].as_object().unwrap();
        let experts = groups.values().next_back().unwrap();
        assert_eq!(
            groups.values().map(|it| it["targets"].as_array().unwrap().len()).sum::<usize>(),
            2
        );
        assert_eq!(experts["input_activations"]["dynamic"] == true, has_inputs, "{scheme}");
        assert_eq!(
            [experts["for_vllm_only"].is_string(), warnings.contains("for vLLM")],
            [is_guarded; 2]
        );
        assert_eq!(tree.text("out/config.json").contains("bfloat16"), scheme == Scheme::Nvfp4);
    }
}

#[test]
fn stacked_experts_are_quantised_one_by_one_and_come_back_as_their_loader_wants_them() {
    let names = ["l.0.experts.gate_up_proj", "l.0.experts.down_proj"];
    for (model_type, shapes) in
        [("gemma4_text", [[3, 64, 96], [3, 96, 32]]), ("llama4_text", [[3, 96, 64], [3, 32, 96]])]
    {
        let tree = model_of(model_type, &[(names[0], &shapes[0]), (names[1], &shapes[1])]);
        tree.convert_model("m", "out", to(Scheme::Int8Channel)).unwrap();
        let [source, quantized] = ["m", "out"].map(|it| Checkpoint::open(tree.path(it)).unwrap());
        assert_eq!(quantized.quantized_weights().len(), 9);
        let up = quantized.read_decoded::<f32>("l.0.experts.2.up_proj.weight").unwrap();
        let at = 2 * 64 * 96 + if model_type == "llama4_text" { 5 * 64 + 32 } else { 32 * 96 + 5 };
        assert!((up[5] - source.read_vec::<f32>(names[0]).unwrap()[at]).abs() < 0.007);

        tree.convert_model("out", "plain", ConvertOptions::new().dequantize(true)).unwrap();
        let plain = Checkpoint::open(tree.path("plain")).unwrap();
        assert_eq!(plain.entries().len(), 2);
        for name in names {
            let [before, after] = [&source, &plain].map(|it| it.read(name).unwrap());
            assert_eq!(before.shape(), after.shape());
            let [before, after] = [before, after].map(|it| it.to_vec::<f32>().unwrap());
            assert!(before.iter().zip(after).all(|(a, b)| (a - b).abs() < 0.007), "{name}");
        }
    }
}

#[test]
fn gpt_oss_gets_its_own_layout_and_no_scheme_that_would_leave_its_experts() {
    let tensors = [
        ("l.0.experts.gate_up_proj", &[2, 64, 64][..]),
        ("l.0.experts.down_proj", &[2, 32, 64]),
        ("l.0.o.weight", &[4, 32]),
    ];
    let tree = model_of("gpt_oss", &tensors);
    assert_fails(
        tree.convert_model("m", "out", to(Scheme::Fp8Channel)),
        ErrorKind::Scale,
        "mxfp4 is this model's own",
    );
    tree.convert_model("m", "out", to(Scheme::Mxfp4)).unwrap();
    assert_eq!(config(&tree, "out")["quant_method"], "mxfp4");
    let blocks =
        Checkpoint::open(tree.path("out")).unwrap().read("l.0.experts.down_proj_blocks").unwrap();
    assert_eq!(blocks.shape().extents(), [2, 64, 1, 16]);
}
