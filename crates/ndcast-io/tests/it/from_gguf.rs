//! From GGUF back to a folder. That transformers runs the result is for the conformance suites to show.

use std::fs;
use std::path::Path;

use ndcast_io::{
    Checkpoint, CompareOptions, ConvertOptions, DType, Error, ErrorKind, Mix, Scheme, Verdict,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::llama::Llama;
use crate::support::{assert_fails, names_in};

fn f32s() -> ConvertOptions {
    ConvertOptions::new().to(DType::F32)
}

/// A new folder with `model.gguf`, and the `model` that was made of it.
fn restored(file: &[u8], options: &ConvertOptions) -> Result<TempDir, Error> {
    let work = tempfile::tempdir().unwrap();
    fs::write(work.path().join("model.gguf"), file).unwrap();
    options.convert(work.path().join("model.gguf"), work.path().join("model")).map(|_| work)
}

fn json_in(work: &TempDir, name: &str) -> Value {
    serde_json::from_slice(&fs::read(work.path().join("model").join(name)).unwrap()).unwrap()
}

fn open(path: &Path) -> Checkpoint<'static> {
    Checkpoint::open(path).unwrap()
}

#[test]
fn the_way_there_and_back_gives_the_weights_the_config_and_the_tokenizer() {
    let llama = Llama::new().with(json!({"rms_norm_eps": 1e-5, "rope_theta": 5e5}));
    let file = llama.gguf(&f32s().metadata("tokenizer.chat_template", "{{ x }}")).unwrap();
    let work = restored(&file, &ConvertOptions::new()).unwrap();
    let folder = work.path().join("model");
    assert_eq!(
        names_in(&folder).join(" "),
        "chat_template.jinja config.json generation_config.json model.safetensors tokenizer.json tokenizer_config.json"
    );
    assert!(CompareOptions::new().compare(&llama.open(), &open(&folder)).unwrap().is_equal());
    assert_eq!(Vec::from_iter(open(&folder).metadata().keys()), ["format"]);

    let (config, tokenizer) = (json_in(&work, "config.json"), json_in(&work, "tokenizer.json"));
    llama
        .config
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(config[key], *value, "{key}"));
    assert_eq!(
        (&config["architectures"], &config["dtype"]),
        (&json!(["LlamaForCausalLM"]), &json!("float32"))
    );
    assert_eq!(tokenizer["model"]["merges"], llama.tokenizer["model"]["merges"]);
    assert_eq!(
        (&tokenizer["added_tokens"][1]["id"], &tokenizer["added_tokens"][1]["special"]),
        (&json!(5), &json!(false))
    );
}

#[test]
fn rotary_factors_become_llama_3s_settings_or_else_a_list() {
    let scaling = |context: u32| {
        let scaling = json!({"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": context});
        let llama = Llama::new().with(
            json!({"rope_scaling": scaling, "rope_theta": 5e5, "max_position_embeddings": 131_072}),
        );
        let work = restored(&llama.gguf(&f32s()).unwrap(), &f32s()).unwrap();
        (scaling, json_in(&work, "config.json")["rope_scaling"].take())
    };
    let (before, after) = scaling(8192);
    assert_eq!(after, before);
    let (_, after) = scaling(64);
    assert_eq!(
        (&after["rope_type"], &after["long_factor"][0], &after["short_factor"][31]),
        (&json!("longrope"), &json!(1.0), &json!(8.0))
    );
}

#[test]
fn blocks_become_bf16_and_can_be_quantised_again() {
    let file = Llama::new().gguf(&ConvertOptions::new().mix(Mix::Q4_K_M)).unwrap();
    let work = restored(&file, &ConvertOptions::new()).unwrap();
    assert!(
        open(&work.path().join("model")).entries().iter().all(|it| it.dtype() == Some(DType::BF16))
    );
    assert_eq!(json_in(&work, "config.json")["torch_dtype"], "bfloat16");

    let work = restored(
        &file,
        &ConvertOptions::new().quantize(Scheme::Fp8Channel).max_shard_size(200_000),
    )
    .unwrap();
    assert_eq!(open(&work.path().join("model")).quantized_weights().len(), 7);
    assert_eq!(
        json_in(&work, "config.json")["quantization_config"]["quant_method"],
        "compressed-tensors"
    );
}

#[test]
fn a_file_that_transformers_would_run_otherwise_is_refused() {
    let llama = Llama::new();
    for (key, value, kind, words) in [
        ("general.architecture", "falcon", ErrorKind::Unsupported, r#"architecture "falcon""#),
        ("general.type", "adapter", ErrorKind::Unsupported, "no model"),
        ("tokenizer.ggml.pre", "bloom", ErrorKind::Unsupported, "bloom"),
        ("llama.rope.dimension_count", "32", ErrorKind::Unsupported, "every dimension"),
        ("llama.block_count", "2", ErrorKind::Malformed, "blk.1.attn_norm.weight"),
        ("llama.block_count", "4000000000", ErrorKind::Limit, "layers"),
        ("llama.attention.value_length", "32", ErrorKind::Unsupported, "value_length"),
        ("llama.feed_forward_length", "64", ErrorKind::Malformed, "[64, 256]"),
        ("tokenizer.chat_template.../x", "", ErrorKind::Malformed, "a file's name"),
    ] {
        assert_fails(
            restored(&llama.gguf(&f32s().metadata(key, value)).unwrap(), &f32s()),
            kind,
            words,
        );
    }
}

#[test]
fn a_folder_is_compared_with_a_gguf_file_in_that_files_layout() {
    let llama = Llama::new();
    let (exact, rounded) =
        (llama.gguf(&f32s()).unwrap(), llama.gguf(&ConvertOptions::new().mix(Mix::Q8_0)).unwrap());
    let (folder, [exact, rounded]) =
        (llama.open(), [&exact, &rounded].map(|it| Checkpoint::from_bytes(it).unwrap()));
    assert!(CompareOptions::new().compare(&exact, &folder).unwrap().is_equal());
    let comparison = CompareOptions::new().compare(&folder, &rounded).unwrap();
    let queries =
        comparison.tensors().iter().find(|it| it.name() == "blk.0.attn_q.weight").unwrap();
    assert_eq!(queries.verdict(), Verdict::ValuesDiffer);
    assert!(queries.relative_rms_error().unwrap() < 0.01);
}
