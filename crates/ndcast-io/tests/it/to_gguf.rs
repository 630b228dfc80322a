//! Writing GGUF. That llama.cpp runs the result is for the conformance suites to show.

use std::fs;

use ndcast_io::metadata::{Array, Value};
use ndcast_io::{Checkpoint, ConvertOptions, DType, ErrorKind, Format, Mix, Scheme};
use serde_json::json;

use crate::layouts::bytes;
use crate::llama::{Llama, VOCABULARY, WIDTH};
use crate::support::{assert_fails, le, names_in, safetensors, try_convert};

fn f32s() -> ConvertOptions {
    ConvertOptions::new().to(DType::F32)
}

fn mixed(mix: Mix) -> ConvertOptions {
    ConvertOptions::new().mix(mix)
}

fn key(file: &[u8], key: &str) -> Option<Value> {
    let checkpoint = Checkpoint::from_bytes(file).unwrap();
    checkpoint.typed_metadata().iter().find(|it| it.0 == key).map(|it| it.1.clone())
}

fn texts(texts: &[&str]) -> Value {
    Value::Array(Array::Text(texts.iter().map(|&text| text.into()).collect()))
}

/// The type of each tensor that is a matrix.
fn types(file: &[u8]) -> String {
    let checkpoint = Checkpoint::from_bytes(file).unwrap();
    let matrices = checkpoint.entries().iter().filter(|it| it.shape().rank() > 1);
    Vec::from_iter(matrices.map(|it| it.type_name())).join(" ")
}

#[test]
fn a_folder_gets_llama_cpps_names_keys_and_order_of_rows() {
    let mut llama = Llama::new().with(json!({"rope_theta": 5e5}));
    let file = llama.gguf(&f32s()).unwrap();
    let written = Checkpoint::from_bytes(&file).unwrap();
    assert_eq!(
        written.read_vec::<f32>("blk.0.ffn_down.weight").unwrap(),
        *llama.values("down_proj")
    );
    let queries = written.read_vec::<f32>("blk.0.attn_q.weight").unwrap();
    for (stored, original) in [(0, 0), (1, 32), (2, 1), (63, 63), (65, 96)] {
        assert_eq!(
            queries[stored * WIDTH..][..WIDTH],
            llama.values("q_proj")[original * WIDTH..][..WIDTH]
        );
    }
    assert!(written.entry("output.weight").is_none());

    for (name, value) in [
        ("llama.attention.head_count_kv", Value::U32(1)),
        ("llama.context_length", Value::U32(2048)),
        ("llama.rope.freq_base", Value::F32(5e5)),
        ("general.file_type", Value::U32(0)),
        ("tokenizer.ggml.pre", Value::Text("gpt-2".into())),
        ("tokenizer.ggml.merges", texts(&["Ġ a"])),
        ("tokenizer.ggml.eos_token_id", Value::U32(3)),
        ("tokenizer.ggml.add_bos_token", Value::Bool(false)),
    ] {
        assert_eq!(key(&file, name), Some(value), "{name}");
    }
    let Some(Value::Array(Array::I32(kinds))) = key(&file, "tokenizer.ggml.token_type") else {
        panic!()
    };
    assert_eq!((&kinds[..7], kinds.len()), (&[1, 1, 1, 3, 5, 4, 5][..], VOCABULARY));
}

#[test]
fn every_spelling_of_the_rope_settings_gives_one_file() {
    let scaling = json!({"type": "linear", "factor": 2});
    let older = Llama::new().with(json!({"rope_theta": 7e4, "rope_scaling": scaling}));
    let file = older.gguf(&f32s()).unwrap();
    assert_eq!(key(&file, "llama.rope.scaling.factor"), Some(Value::F32(2.0)));
    let newer = json!({"rope_theta": 7e4, "rope_type": "linear", "factor": 2.0});
    let newer =
        older.with(json!({"rope_theta": null, "rope_scaling": null, "rope_parameters": newer}));
    assert!(newer.gguf(&f32s()).unwrap() == file);
}

#[test]
fn a_model_that_llama_cpp_would_run_otherwise_is_refused() {
    for (settings, words) in [
        (json!({"model_type": "falcon"}), r#"a "falcon" model cannot be written"#),
        (json!({"hidden_act": "gelu"}), "hidden_act"),
        (json!({"partial_rotary_factor": 0.5}), "32 of a head's 64"),
        (json!({"rope_scaling": {"rope_type": "longrope"}}), "longrope"),
        (json!({"rope_scaling": {"rope_type": "yarn", "factor": 2, "beta_fast": 8}}), "beta_fast"),
        (json!({"model_type": "qwen3_moe", "norm_topk_prob": false}), "norm_topk_prob"),
    ] {
        assert_fails(Llama::new().with(settings).plan(&f32s()), ErrorKind::Unsupported, words);
    }
}

#[test]
fn tensors_must_be_those_that_the_config_describes() {
    let refused = |llama: Llama, kind, words, tensor: &str| {
        let error = assert_fails(llama.plan(&f32s()), kind, words);
        assert_eq!(error.tensor(), Some(tensor));
    };
    refused(
        Llama::new().with(json!({"tie_word_embeddings": false})),
        ErrorKind::Malformed,
        "lacks",
        "lm_head.weight",
    );
    refused(
        Llama::new().with(json!({"vocab_size": 10})),
        ErrorKind::Malformed,
        "[10, 256]",
        "model.embed_tokens.weight",
    );
    let mut llama = Llama::new();
    llama.tensors.push(("score.weight".into(), vec![1], vec![1.0]));
    refused(llama, ErrorKind::Unsupported, "no place", "score.weight");

    let bare = safetensors(&[("w", "F32", &[1], le(&[1_f32]))]);
    assert_fails(try_convert(&bare, f32s(), Format::Gguf), ErrorKind::Incomplete, "config.json");
}

#[test]
fn a_window_that_llama_cpp_lacks_becomes_the_context() {
    let llama = Llama::new().with(json!({"model_type": "mistral", "sliding_window": 16}));
    assert_eq!(key(&llama.gguf(&f32s()).unwrap(), "llama.context_length"), Some(Value::U32(16)));
    let longer = llama.gguf(&f32s().metadata("llama.context_length", "99")).unwrap();
    assert_eq!(key(&longer, "llama.context_length"), Some(Value::U32(99)));
    assert_fails(
        llama.plan(&f32s().metadata("llama.context_length", "x")),
        ErrorKind::Options,
        "type",
    );
}

#[test]
fn a_tokenizer_that_matches_none_of_llama_cpps_is_refused() {
    for (path, value, words) in [
        ("/pre_tokenizer/add_prefix_space", json!(true), "not known to split"),
        ("/pre_tokenizer", json!({"type": "Whitespace"}), "Whitespace"),
        ("/model/type", json!("Unigram"), "not plain BPE"),
    ] {
        let mut llama = Llama::new();
        *llama.tokenizer.pointer_mut(path).unwrap() = value;
        assert_fails(llama.plan(&f32s()), ErrorKind::Unsupported, words);
    }
    let mut llama = Llama::new();
    llama.tokenizer["model"]["vocab"]["b"] = json!(1_u64 << 40);
    assert_fails(llama.plan(&f32s()), ErrorKind::Malformed, "only 300 rows");
    let llama = Llama { tokenizer: json!(null), ..Llama::new() };
    assert_fails(llama.plan(&f32s()), ErrorKind::Malformed, "neither tokenizer.json");
}

#[test]
fn chat_templates_come_from_their_own_files_before_the_config() {
    let llama = Llama::new();
    let named =
        json!([{"name": "default", "template": "old"}, {"name": "tool use", "template": "tools"}]);
    fs::write(llama.path("tokenizer_config.json"), json!({"chat_template": named}).to_string())
        .unwrap();
    let file = llama.gguf(&f32s()).unwrap();
    assert_eq!(key(&file, "tokenizer.chat_template.tool_use"), Some(Value::Text("tools".into())));
    assert_eq!(key(&file, "tokenizer.chat_templates"), Some(texts(&["tool_use"])));
    fs::write(llama.path("chat_template.jinja"), "\u{feff}new").unwrap();
    assert_eq!(
        key(&llama.gguf(&f32s()).unwrap(), "tokenizer.chat_template"),
        Some(Value::Text("new".into()))
    );
}

#[test]
fn a_mix_gives_the_same_bytes_from_a_folder_or_a_file_on_any_threads() {
    let llama = Llama::new();
    let whole = llama.gguf(&f32s()).unwrap();
    for &mix in Mix::ALL.iter().filter(|it| !it.needs_imatrix()) {
        let file = llama.gguf(&mixed(mix).threads(1)).unwrap();
        assert!(
            try_convert(&whole, mixed(mix).threads(3), Format::Gguf).unwrap().0 == file,
            "{mix}"
        );
    }
    // The last has rows of 96.
    assert_eq!(
        types(&llama.gguf(&mixed(Mix::Q4_K_M)).unwrap()),
        "Q6_K Q4_K Q4_K Q6_K Q4_K Q4_K Q4_K Q8_0"
    );
    assert_eq!(types(&llama.gguf(&mixed(Mix::Q8_0).keep("*embed*")).unwrap())[..8], *"F16 Q8_0");
}

#[test]
fn blocks_are_copied_and_are_quantised_again_only_if_asked() {
    let file = Llama::new().gguf(&mixed(Mix::Q8_0)).unwrap();
    let convert = |options| try_convert(&file, options, Format::Gguf).map(|it| it.0);
    assert!(convert(ConvertOptions::new()).unwrap() == file);
    assert_fails(convert(mixed(Mix::Q4_0)), ErrorKind::Scale, "Q8_0 already");
    assert!(types(&convert(mixed(Mix::Q4_0).dequantize(true)).unwrap()).starts_with("Q6_K Q4_0"));
}

#[test]
fn a_weight_that_is_not_finite_is_refused_with_its_place() {
    for value in [f32::NAN, f32::NEG_INFINITY] {
        let mut llama = Llama::new();
        llama.values("up_proj")[5 * WIDTH + 7] = value;
        let error = llama.gguf(&mixed(Mix::Q4_K_M)).unwrap_err();
        assert_eq!(
            (error.tensor(), error.index()),
            (Some("model.layers.0.mlp.up_proj.weight"), Some(5 * WIDTH as u64 + 7))
        );
    }
}

#[test]
fn an_importance_matrix_lowers_the_error_of_the_columns_that_matter() {
    let mut llama = Llama::new();
    let (path, name) = (llama.path("imatrix.dat"), "blk.0.ffn_up.weight");
    let write = |columns: usize, large: f32| {
        let sums = Vec::from_iter((0..columns).map(|at| if at % 16 == 0 { large } else { 1.0 }));
        fs::write(
            &path,
            bytes![le(&[1, name.len() as i32]), name, le(&[1, columns as i32]), le(&sums)],
        )
        .unwrap();
    };
    let (original, plain) = (llama.values("up_proj").clone(), mixed(Mix::Q4_K_S));
    let guided = plain.clone().imatrix(&path);
    let error = |options| {
        let file = llama.gguf(options).unwrap();
        let values = Checkpoint::from_bytes(&file).unwrap().read_decoded::<f32>(name).unwrap();
        values.iter().zip(&original).step_by(16).map(|(a, b)| (a - b).powi(2)).sum::<f32>()
    };
    write(WIDTH, 1000.0);
    assert!(error(&guided) < error(&plain) / 2.0);
    write(WIDTH, f32::NAN);
    assert_fails(llama.gguf(&guided), ErrorKind::Malformed, "not finite");
    write(32, 1.0);
    assert_fails(llama.plan(&guided), ErrorKind::Options, "another model's");
    fs::write(&path, le(&[i32::MAX; 3])).unwrap();
    assert_fails(llama.plan(&guided), ErrorKind::Malformed, "not an importance matrix");
}

#[test]
fn a_split_file_opens_whole_and_joins_to_the_same_bytes() {
    let (llama, out) = (Llama::new(), tempfile::tempdir().unwrap());
    let whole = llama.gguf(&f32s()).unwrap();
    f32s().max_shard_size(500_000).convert(llama.folder.path(), out.path().join("m.gguf")).unwrap();
    assert_eq!(
        names_in(out.path()),
        [1, 2, 3, 4].map(|number| format!("m-0000{number}-of-00004.gguf"))
    );
    let parts = Checkpoint::open(out.path().join("m-00001-of-00004.gguf")).unwrap();
    assert!(ConvertOptions::new().plan(&parts, Format::Gguf).unwrap().to_vec().unwrap().0 == whole);
}

#[test]
fn options_that_do_not_suit_the_output_are_refused() {
    let llama = Llama::new();
    for (options, words) in [
        (ConvertOptions::new().quantize(Scheme::Mxfp4), "llama.cpp's mixes"),
        (ConvertOptions::new().to(DType::F8E4M3Fn), "f16, bf16 or f32"),
        (f32s().rename("a", "b"), "names"),
        (mixed(Mix::Q2_K_S), "importance matrix"),
    ] {
        assert_fails(llama.plan(&options), ErrorKind::Options, words);
    }
    assert_fails(
        mixed(Mix::Q8_0).plan(&llama.open(), Format::Safetensors),
        ErrorKind::Options,
        "GGUF output",
    );
}
