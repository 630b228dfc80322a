//! A tiny Llama's folder, whose every value is different.

use std::fs;
use std::path::PathBuf;

use ndcast_io::{Checkpoint, ConvertOptions, Error, Format, Plan};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{le, safetensors};

pub(crate) const WIDTH: usize = 256;
pub(crate) const VOCABULARY: usize = 300;

pub(crate) struct Llama {
    pub(crate) config: Value,
    pub(crate) tokenizer: Value,
    /// Each name, shape and values.
    pub(crate) tensors: Vec<(String, Vec<usize>, Vec<f32>)>,
    pub(crate) folder: TempDir,
}

impl Llama {
    /// It has one layer, and four heads of 64 that share one key head.
    pub(crate) fn new() -> Self {
        let shapes = [
            ("embed_tokens", &[VOCABULARY, WIDTH][..]),
            ("norm", &[WIDTH]),
            ("layers.0.input_layernorm", &[WIDTH]),
            ("layers.0.post_attention_layernorm", &[WIDTH]),
            ("layers.0.self_attn.q_proj", &[WIDTH, WIDTH]),
            ("layers.0.self_attn.k_proj", &[64, WIDTH]),
            ("layers.0.self_attn.v_proj", &[64, WIDTH]),
            ("layers.0.self_attn.o_proj", &[WIDTH, WIDTH]),
            ("layers.0.mlp.gate_proj", &[96, WIDTH]),
            ("layers.0.mlp.up_proj", &[96, WIDTH]),
            ("layers.0.mlp.down_proj", &[WIDTH, 96]),
        ];
        let mut waves = (0..).map(|at| (f64::from(at) * 1.7).sin() as f32 / 8.0);
        let tensor = |(name, shape): (&str, &[usize])| {
            (
                format!("model.{name}.weight"),
                shape.to_vec(),
                waves.by_ref().take(shape.iter().product()).collect(),
            )
        };
        Self {
            config: json!({
                "model_type": "llama", "vocab_size": VOCABULARY, "hidden_size": WIDTH, "intermediate_size": 96,
                "num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 1,
                "tie_word_embeddings": true, "eos_token_id": 3,
            }),
            tokenizer: json!({
                "added_tokens": [{"id": 3, "content": "</s>", "special": true}, {"id": 5, "content": "<tool>"}],
                "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": true},
                "model": {"type": "BPE", "vocab": {"a": 0, "Ġ": 1, "Ġa": 2}, "merges": [["Ġ", "a"]]},
            }),
            tensors: shapes.map(tensor).into(),
            folder: tempfile::tempdir().unwrap(),
        }
    }

    /// The same, with these keys set in its config.
    pub(crate) fn with(mut self, settings: Value) -> Self {
        self.config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        self
    }

    /// The values of the tensor that has `word` in its name.
    pub(crate) fn values(&mut self, word: &str) -> &mut Vec<f32> {
        &mut self.tensors.iter_mut().find(|it| it.0.contains(word)).unwrap().2
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes the folder, and opens it.
    pub(crate) fn open(&self) -> Checkpoint<'static> {
        let tensors =
            self.tensors.iter().map(|(name, shape, values)| (&**name, "F32", &**shape, le(values)));
        fs::write(self.path("model.safetensors"), safetensors(&Vec::from_iter(tensors))).unwrap();
        fs::write(self.path("config.json"), self.config.to_string()).unwrap();
        if !self.tokenizer.is_null() {
            fs::write(self.path("tokenizer.json"), self.tokenizer.to_string()).unwrap();
        }
        Checkpoint::open(self.folder.path()).unwrap()
    }

    pub(crate) fn plan(&self, options: &ConvertOptions) -> Result<Plan<'static>, Error> {
        options.plan(&self.open(), Format::Gguf)
    }

    /// The GGUF file, which must be of the planned size.
    pub(crate) fn gguf(&self, options: &ConvertOptions) -> Result<Vec<u8>, Error> {
        let plan = self.plan(options)?;
        let (file, _) = plan.to_vec()?;
        assert_eq!(plan.output_len(), Some(file.len() as u64));
        Ok(file)
    }
}
