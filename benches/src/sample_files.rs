//! The files that the command is timed on. Most hold sixteen square weights.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use ndcast::DType::BF16;
use ndcast::quant::gguf::TensorType;
use safetensors::Dtype;
use safetensors::tensor::TensorView;

use crate::gguf::Ggml;
use crate::inputs::{Input, len};
use crate::scheme::COUNT;

pub(crate) const SIDE: usize = 4096;
const WEIGHTS: usize = 16;

pub(crate) fn names() -> impl Iterator<Item = String> {
    (0..WEIGHTS).map(|i| format!("model.layers.{i}.mlp.up_proj.weight"))
}

/// One weight, as `bf16`.
pub(crate) fn weight() -> Vec<u8> {
    let mut bytes = vec![0; len(BF16, SIDE * SIDE)];
    Input::new(BF16, BF16, SIDE * SIDE, &mut bytes);
    bytes
}

pub(crate) fn safetensors(path: &Path) -> Result<()> {
    let bytes = weight();
    let view = TensorView::new(Dtype::BF16, vec![SIDE; 2], &bytes)?;
    Ok(fs::write(path, safetensors::serialize(names().map(|name| (name, &view)), None)?)?)
}

/// A GGUF file of `Q4_K`: version 3, with no metadata.
pub(crate) fn gguf(path: &Path, ggml: Ggml) -> Result<()> {
    let kind = TensorType::from_name("Q4_K").context("no such type")?;
    let weight = ggml.weights(kind)?.repeat(SIDE * SIDE / COUNT);
    let long = |number: usize| (number as u64).to_le_bytes();
    let mut header = [&b"GGUF"[..], &3_u32.to_le_bytes(), &long(WEIGHTS), &long(0)].concat();
    for (i, name) in names().enumerate() {
        header.extend([&long(name.len()), name.as_bytes(), &2_u32.to_le_bytes()].concat());
        header.extend(
            [&long(SIDE)[..], &long(SIDE), &kind.id().to_le_bytes(), &long(i * weight.len())]
                .concat(),
        );
    }
    header.resize(header.len().next_multiple_of(32), 0);
    let mut file = File::create(path)?;
    file.write_all(&header)?;
    Ok((0..WEIGHTS).try_for_each(|_| file.write_all(&weight))?)
}

/// A model's folder, of two layers as wide as those of Llama 3 8B: 503 million weights in `bf16`.
pub(crate) fn llama(folder: &Path) -> Result<()> {
    let (ff, keys, vocabulary) = (14336, 1024, 16384);
    let mut shapes =
        vec![("embed_tokens".to_owned(), vec![vocabulary, SIDE]), ("norm".to_owned(), vec![SIDE])];
    for layer in 0..2 {
        let parts = [
            ("input_layernorm", &[SIDE][..]),
            ("post_attention_layernorm", &[SIDE]),
            ("self_attn.q_proj", &[SIDE, SIDE]),
            ("self_attn.k_proj", &[keys, SIDE]),
            ("self_attn.v_proj", &[keys, SIDE]),
            ("self_attn.o_proj", &[SIDE, SIDE]),
            ("mlp.gate_proj", &[ff, SIDE]),
            ("mlp.up_proj", &[ff, SIDE]),
            ("mlp.down_proj", &[SIDE, ff]),
        ];
        shapes
            .extend(parts.map(|(name, shape)| (format!("layers.{layer}.{name}"), shape.to_vec())));
    }
    let bytes = weight().repeat(vocabulary / SIDE);
    let tensor = |(name, shape): (String, Vec<usize>)| {
        let own = &bytes[..len(BF16, shape.iter().product())];
        Ok((format!("model.{name}.weight"), TensorView::new(Dtype::BF16, shape, own)?))
    };
    let tensors = shapes.into_iter().map(tensor).collect::<Result<Vec<_>>>()?;
    fs::create_dir(folder)?;
    fs::write(folder.join("model.safetensors"), safetensors::serialize(tensors, None)?)?;

    let config = format!(
        r#"{{"model_type": "llama", "dtype": "bfloat16", "num_hidden_layers": 2, "num_key_value_heads": 8,
            "intermediate_size": {ff}, "vocab_size": {vocabulary}, "tie_word_embeddings": true, "eos_token_id": 0}}"#
    );
    let tokenizer = r#"{"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
        "model": {"vocab": {"a": 0, "aa": 1}, "merges": ["a a"]}}"#;
    fs::write(folder.join("config.json"), config)?;
    Ok(fs::write(folder.join("tokenizer.json"), tokenizer)?)
}
