//! Whatever config and tokenizer are accepted give a token of its own for each row of the embedding,
//! and special tokens that are among those.

#![no_main]

use std::collections::HashSet;

use ndcast_model::gguf::{Setting, Transformer};
use ndcast_model::tokenizer::{Files, Tokenizer};
use serde_json::{Value, json};

ndcast_fuzz::target!(check, seeds);

/// A line of `config.json`, one of `tokenizer_config.json`, and then a tokenizer of either kind.
fn check(data: &[u8]) {
    let [config, settings, tokenizer] = Vec::from_iter(data.splitn(3, |&byte| byte == b'\n'))[..]
    else {
        return;
    };
    let Ok(model) = Transformer::from_config(&serde_json::from_slice(config).unwrap_or_default())
    else {
        return;
    };
    let Some(rows) = model.vocab_size().ok().filter(|&rows| rows < 1000) else { return };
    drop(model.settings(&mut Vec::new()));
    assert!(model.tensors(&[].into()).is_err());

    let is_json = tokenizer.starts_with(b"{");
    let files = Files {
        tokenizer_json: is_json.then(|| tokenizer.into()),
        tokenizer_model: Some(tokenizer.into()),
        config: serde_json::from_slice(settings).unwrap_or_default(),
        ..Files::default()
    };
    let Ok(Tokenizer { settings, .. }) = Tokenizer::read(files, &model, "name") else { return };
    let Some(Setting::Texts(tokens)) = settings.get("tokenizer.ggml.tokens") else {
        panic!("there are no tokens")
    };
    assert_eq!((tokens.len(), HashSet::<_>::from_iter(tokens).len()), (rows, rows));
    for (key, setting) in &settings.0 {
        match setting {
            Setting::Count(id) => assert!((*id as usize) < rows, "{key}"),
            Setting::Integers(kinds) => assert_eq!(kinds.len(), rows),
            Setting::Reals(scores) => assert_eq!(scores.len(), rows),
            _ => {}
        }
    }
}

fn seeds() -> Vec<Vec<u8>> {
    let added = json!([{"id": 260, "content": "</s>", "special": true, "rstrip": false}]);
    let frame = json!({"single": [{"SpecialToken": {"id": "</s>"}}, {"Sequence": {}}]});
    let byte_level = json!({
        "added_tokens": added, "normalizer": {"type": "NFC"}, "post_processor": frame,
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
        "model": {"vocab": {"a": 0, "aa": 1}, "merges": ["a a"]},
    });
    let pieces = Vec::from_iter(
        (0..256).map(|byte| format!("<0x{byte:02X}>")).chain(["a".into(), "aa".into()]),
    );
    let spelled = json!({
        "added_tokens": added, "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "model": {"byte_fallback": true, "vocab": Value::from_iter(pieces.iter().cloned().zip(0..)), "merges": [["a", "a"]]},
    });
    let field = |number: u8, bytes: &[u8]| [&[number << 3 | 2, bytes.len() as u8], bytes].concat();
    let piece = |text: &String| {
        field(
            1,
            &[field(1, text.as_bytes()), vec![24, if text.len() > 2 { 6 } else { 1 }]].concat(),
        )
    };
    let protobuf =
        pieces.iter().flat_map(piece).chain(field(2, &[24, 2])).chain(field(3, &[32, 0])).collect();

    let tokenizers =
        [byte_level.to_string().into_bytes(), spelled.to_string().into_bytes(), protobuf];
    let settings = json!({"eos_token": "</s>", "added_tokens_decoder": {"260": added[0]}, "chat_template": "a"});
    let mut seeds = Vec::new();
    for kind in ["llama", "phi3", "qwen3_5_moe_text", "gemma3_text", "gemma4_text", "gpt_oss"] {
        let config = json!({"model_type": kind, "vocab_size": 270, "num_hidden_layers": 6, "eos_token_id": [0, 1], "rope_scaling": {"factor": 2}});
        seeds.extend(
            tokenizers.iter().map(|it| [format!("{config}\n{settings}\n").as_bytes(), it].concat()),
        );
    }
    seeds
}
