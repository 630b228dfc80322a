//! Whatever metadata is accepted gives a config that is read again, and a tokenizer's files that are JSON.

#![no_main]

use std::collections::HashMap;

use ndcast_model::gguf::{ROPE_TENSORS, Restored, Setting, Settings, Transformer};
use ndcast_model::tokenizer::RestoredTokenizer;
use serde_json::{Map, Value, from_value, json};

ndcast_fuzz::target!(check, seeds);

/// A JSON object has the keys, the rotary factors, and the shape of each other tensor.
fn check(data: &[u8]) {
    let Ok(object) = serde_json::from_slice::<Map<String, Value>>(data) else { return };
    let settings = Settings(
        object.iter().filter_map(|(key, value)| Some((key.clone(), setting(value)?))).collect(),
    );
    let factors = ROPE_TENSORS
        .into_iter()
        .filter_map(|name| Some((name, from_value(object.get(name)?.clone()).ok()?)));
    let tensors = object.iter().filter(|(key, _)| key.ends_with(".weight"));
    let tensors = Vec::from_iter(tensors.filter_map(|(key, it)| {
        Some((
            key,
            from_value::<Vec<u8>>(it.clone())
                .ok()?
                .into_iter()
                .map(usize::from)
                .collect::<Vec<_>>(),
        ))
    }));
    let shapes: HashMap<_, _> =
        tensors.iter().map(|(name, shape)| (name.as_str(), &shape[..])).collect();

    if let Ok(restored) = Restored::new(&settings, &shapes, &factors.collect()) {
        drop(restored.tensors(&shapes));
        Transformer::from_config(&restored.config.into()).unwrap();
    }
    for (path, bytes) in RestoredTokenizer::new(&settings).map_or(Vec::new(), |it| it.files) {
        assert!(!path.contains(".."));
        assert!(path.ends_with("jinja") || serde_json::from_slice::<Value>(&bytes).is_ok());
    }
}

fn setting(value: &Value) -> Option<Setting<'static>> {
    macro_rules! first_of {
        ($($variant:ident)*) => { None$(.or_else(|| from_value(value.clone()).ok().map(Setting::$variant)))* };
    }
    first_of!(Count Real Flag Text Integers Reals Flags Texts)
}

fn seeds() -> Vec<Vec<u8>> {
    let own = json!({
        "block_count": 1, "context_length": 9000, "embedding_length": 8, "feed_forward_length": 8, "attention.head_count": 2,
        "attention.layer_norm_rms_epsilon": 0.1, "attention.sliding_window": 2, "attention.sliding_window_pattern": [false],
        "attention.key_length_swa": 4, "expert_count": 2, "expert_used_count": 1, "expert_feed_forward_length": 8,
        "expert_shared_feed_forward_length": 8, "ssm.conv_kernel": 4, "ssm.state_size": 2, "ssm.group_count": 1,
        "ssm.time_step_rank": 2, "rope.scaling.type": "linear", "rope.scaling.factor": 1.0,
    });
    let seed = |(architecture, tokenizer): (&str, &str)| {
        let mut seed = json!({
            "general.architecture": architecture, "tokenizer.chat_template.a": "b",
            "tokenizer.ggml.model": tokenizer, "tokenizer.ggml.pre": "qwen2", "tokenizer.ggml.tokens": ["a", "aa", "</s>"],
            "tokenizer.ggml.token_type": [1, 1, 3], "tokenizer.ggml.scores": [0.5, 0.5, 0.5], "tokenizer.ggml.merges": ["a a"],
            "rope_freqs.weight": [1.0, 1e30], "token_embd.weight": [3, 8], "output_norm.weight": [8], "blk.0.attn_norm.weight": [8],
            "blk.0.ffn_norm.weight": [8], "blk.0.attn_qkv.weight": [24, 8], "blk.0.attn_output.weight": [8, 8],
            "blk.0.ffn_gate_inp.weight": [2, 8], "blk.0.ffn_gate_up_exps.weight": [2, 16, 8], "blk.0.ffn_down_exps.weight": [2, 8, 8],
        });
        own.as_object()
            .unwrap()
            .iter()
            .for_each(|(key, value)| seed[format!("{architecture}.{key}")] = value.clone());
        seed.to_string().into_bytes()
    };
    [
        ("llama", "llama"),
        ("qwen2", "gpt2"),
        ("qwen35moe", "gpt2"),
        ("gemma3", "llama"),
        ("gemma4", "gemma4"),
        ("phi3", "llama"),
        ("gpt-oss", "gpt2"),
    ]
    .map(seed)
    .into()
}
