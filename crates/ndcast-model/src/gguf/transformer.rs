//! A language model's config, with all that it leaves unsaid filled in.

use std::fmt::Display;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use super::families::{FAMILIES, Family, Layers, When};
use crate::error::{Error, Result, check_limit};

/// Each type's defaults, as `cargo xtask model-types` takes them from transformers.
static DEFAULTS: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("defaults.json")).expect("it is JSON"));

/// llama.cpp's own limits.
pub(super) const MAX_LAYERS: usize = 512;
const MAX_EXPERTS: usize = 512;
/// Far above any real size.
const MAX_SIZE: u64 = 1 << 30;

/// Settings that configs spell in two ways. The tables use the first.
const SYNONYMS: [[&str; 2]; 2] =
    [["num_experts", "num_local_experts"], ["num_experts_per_tok", "top_k_experts"]];

/// A model that both transformers and llama.cpp run.
#[derive(Debug)]
pub struct Transformer {
    pub(super) family: &'static Family,
    /// That of the text model, with its type's defaults.
    pub(super) config: Map<String, Value>,
    /// Whether the text model is part of a larger one.
    pub(super) is_wrapped: bool,
    /// For each layer, whether it has full attention.
    pub(super) is_full: Vec<bool>,
}

impl Transformer {
    /// Reads a `config.json`.
    ///
    /// # Errors
    /// If its type is not in the table, or llama.cpp would run the model otherwise than it says.
    pub fn from_config(outer: &Value) -> Result<Self> {
        let name = outer["model_type"]
            .as_str()
            .ok_or_else(|| Error::malformed("the config has no model_type"))?;
        let family =
            FAMILIES.iter().find(|it| it.model_type == name || it.wrappers.contains(&name));
        let is_wrapped = family.is_some_and(|it| it.model_type != name);
        let own = if is_wrapped { &outer["text_config"] } else { outer };
        let family = family
            .filter(|it| own["model_type"].as_str().is_none_or(|name| name == it.model_type))
            .ok_or_else(|| {
                let (name, known) = (
                    own["model_type"].as_str().unwrap_or(name),
                    Vec::from_iter(FAMILIES.iter().map(|it| it.model_type)),
                );
                Error::unsupported(format_args!(
                    "a {name:?} model cannot be written as GGUF; these types can: {}",
                    known.join(", ")
                ))
            })?;

        let mut config = Map::new();
        for layer in [&DEFAULTS[family.model_type], own] {
            config.extend(layer.as_object().cloned().unwrap_or_default());
            for [usual, other] in SYNONYMS {
                config.extend(
                    layer
                        .get(other)
                        .filter(|it| !it.is_null())
                        .map(|it| (usual.to_owned(), it.clone())),
                );
            }
        }
        config.extend(
            outer
                .get("tie_word_embeddings")
                .filter(|it| **it == true)
                .map(|it| ("tie_word_embeddings".to_owned(), it.clone())),
        );
        let mut model = Self { family, config, is_wrapped, is_full: Vec::new() };
        model.check_fixed()?;
        model.fill_in()?;
        Ok(model)
    }

    /// How a type's own configs spell a setting.
    pub(super) fn spelling<'k>(family: &Family, key: &'k str) -> &'k str {
        let is_own = |[usual, other]: &[&str; 2]| {
            *usual == key && DEFAULTS[family.model_type].get(other).is_some()
        };
        SYNONYMS.into_iter().find(is_own).map_or(key, |[_, other]| other)
    }

    /// Its `general.architecture`.
    pub fn architecture(&self) -> &'static str {
        self.family.architecture
    }

    /// How many rows its embedding has.
    ///
    /// # Errors
    /// If the config has no such number.
    pub fn vocab_size(&self) -> Result<usize> {
        self.count("vocab_size")
    }

    /// The config of its text model.
    pub fn config(&self) -> &Map<String, Value> {
        &self.config
    }

    pub(super) fn get(&self, key: &str) -> &Value {
        self.config.get(key).unwrap_or(&Value::Null)
    }

    pub(super) fn count(&self, key: &str) -> Result<usize> {
        let count = self
            .get(key)
            .as_f64()
            .filter(|it| it.fract() == 0.0 && (1.0..=MAX_SIZE as f64).contains(it));
        count.map(|it| it as usize).ok_or_else(|| self.lacks(key, "a whole number above zero"))
    }

    pub(super) fn real(&self, key: &str) -> Result<f64> {
        positive(self.get(key)).ok_or_else(|| self.lacks(key, "a number above zero"))
    }

    /// Whether a setting is true, or above zero.
    pub(super) fn flag(&self, key: &str) -> bool {
        *self.get(key) == true || positive(self.get(key)).is_some()
    }

    fn lacks(&self, key: &str, what: &str) -> Error {
        Error::malformed(format_args!(
            "the config's {key} is {}, and llama.cpp needs {what}",
            self.get(key)
        ))
    }

    /// The refusal of a config that llama.cpp would not follow.
    pub(super) fn differs(&self, what: impl Display) -> Error {
        let name = self.family.model_type;
        Error::unsupported(format_args!(
            "llama.cpp would run this {name} model differently from transformers: {what}"
        ))
    }

    fn check_fixed(&mut self) -> Result<()> {
        let fixed: Map<String, Value> =
            serde_json::from_str(self.family.fixed).expect("the table has JSON");
        for (key, needed) in fixed {
            let own = self.get(&key);
            // Gemma 4's images may look both ways, which does not bear on text.
            let agrees = *own == needed
                || own.is_null()
                || *own == "vision"
                || (*own == false && needed.is_null())
                || own.as_f64().is_some_and(|it| needed == it);
            if !agrees {
                return Err(self.differs(format_args!(
                    "the config's {key} is {own}, and llama.cpp's is always {needed}"
                )));
            }
            self.config.insert(key, needed);
        }
        Ok(())
    }

    /// Works out the settings whose defaults depend on others.
    fn fill_in(&mut self) -> Result<()> {
        let (layers, heads) =
            (self.count("num_hidden_layers")?, self.count("num_attention_heads")?);
        check_limit(layers, MAX_LAYERS, "layers")?;
        check_limit(self.count("num_experts").unwrap_or(0), MAX_EXPERTS, "experts")?;
        let hidden = self.count("hidden_size")?;
        for (key, default) in [("head_dim", hidden / heads), ("num_key_value_heads", heads)] {
            if self.get(key).is_null() {
                self.config.insert(key.to_owned(), default.into());
            }
        }
        if matches!(self.architecture(), "qwen2" | "qwen2moe" | "phi3")
            && self.size("queries", 0)? != hidden
        {
            return Err(self.differs("its heads do not add up to the hidden size"));
        }

        let period = match self.family.layers {
            Layers::Full => 1,
            Layers::Periodic(usual) => self.count("sliding_window_pattern").unwrap_or(usual),
            Layers::Listed => 6,
            Layers::Hybrid => self.count("full_attention_interval").unwrap_or(4),
        };
        self.is_full =
            match self.get("layer_types").as_array().filter(|_| self.family.layers != Layers::Full)
            {
                Some(types) if types.len() == layers => {
                    types.iter().map(|it| it == "full_attention").collect()
                }
                Some(_) => return Err(self.lacks("layer_types", "one for each layer")),
                None => (1..=layers).map(|number| number % period == 0).collect(),
            };
        if self.family.layers == Layers::Listed {
            self.is_full[layers - 1] = true;
            self.read_per_layer_config()?;
        }
        Ok(())
    }

    /// Gemma 4's layers of full attention have heads of their own size and number.
    fn read_per_layer_config(&mut self) -> Result<()> {
        let mut own = Map::new();
        own.insert("head_dim".to_owned(), self.count("global_head_dim").unwrap_or(512).into());
        own.extend(
            self.count("num_global_key_value_heads")
                .ok()
                .filter(|_| self.flag("attention_k_eq_v"))
                .map(|it| ("num_key_value_heads".to_owned(), it.into())),
        );
        if let Some(layers) = self.get("per_layer_config").as_object() {
            own = layers.values().next().and_then(Value::as_object).cloned().unwrap_or_default();
            let is_full = |key: &String| {
                key.parse().is_ok_and(|layer: usize| self.is_full.get(layer) == Some(&true))
            };
            let is_usual =
                layers.iter().all(|(key, it)| is_full(key) && it.as_object() == Some(&own))
                    && (layers.is_empty()
                        || layers.len() == self.is_full.iter().filter(|it| **it).count())
                    && own.keys().all(|key| key == "head_dim" || key == "num_key_value_heads");
            if !is_usual {
                return Err(self.differs(
                    "per_layer_config sets more than the heads of the layers of full attention",
                ));
            }
        }
        for key in ["head_dim", "num_key_value_heads"] {
            self.config
                .insert(format!("full_{key}"), own.get(key).unwrap_or(self.get(key)).clone());
        }
        Ok(())
    }

    /// Whether a layer takes its keys and values from an earlier one.
    pub(super) fn shares_keys(&self, layer: usize) -> bool {
        layer + self.count("num_kv_shared_layers").unwrap_or(0) >= self.is_full.len()
    }

    pub(super) fn has(&self, when: When, layer: usize) -> bool {
        let is_linear = self.family.layers == Layers::Hybrid && !self.is_full[layer];
        match when {
            When::Always => true,
            When::Flag(key) => self.flag(key),
            When::Attention => !is_linear,
            When::LinearAttention => is_linear,
            When::OwnKeys => !is_linear && !self.shares_keys(layer),
            When::OwnValues => {
                self.has(When::OwnKeys, layer)
                    && !(self.is_full[layer] && self.flag("attention_k_eq_v"))
            }
        }
    }

    /// The extent that the table of tensors calls `name`, in a layer.
    pub(super) fn size(&self, name: &str, layer: usize) -> Result<usize> {
        let size = |name| self.size(name, layer);
        let per_layer = |key: &str| match self.family.layers {
            Layers::Listed if self.is_full[layer] => self.count(&format!("full_{key}")),
            _ => self.count(key),
        };
        let product = |a: usize, b: usize| a.saturating_mul(b);
        let size = match name {
            "0" => 0,
            "1" => 1,
            "vocab" => self.count("vocab_size")?,
            "hidden" => self.count("hidden_size")?,
            "heads" => self.count("num_attention_heads")?,
            "key_heads" => per_layer("num_key_value_heads")?,
            "head" => per_layer("head_dim")?,
            "queries" => product(size("heads")?, size("head")?),
            "gated_queries" => product(2, size("queries")?),
            "keys" => product(size("key_heads")?, size("head")?),
            "qkv" => size("queries")? + 2 * size("keys")?,
            "ff" => {
                self.count("intermediate_size")?
                    << usize::from(self.flag("use_double_wide_mlp") && self.shares_keys(layer))
            }
            "double_ff" => product(2, size("ff")?),
            "experts" => self.count("num_experts")?,
            "expert_ff" => self.count("moe_intermediate_size")?,
            "double_expert_ff" => product(2, size("expert_ff")?),
            "shared_ff" => self.count("shared_expert_intermediate_size")?,
            "input" => self.count("hidden_size_per_layer_input")?,
            "all_inputs" => product(self.is_full.len(), size("input")?),
            "kernel" => self.count("linear_conv_kernel_dim")?,
            "linear_head" => self.count("linear_value_head_dim")?,
            "linear_heads" => self.count("linear_num_value_heads")?,
            "linear_key_heads" => self.count("linear_num_key_heads")?,
            "linear_values" => product(size("linear_heads")?, size("linear_head")?),
            "linear_qk" => product(2 * size("linear_key_heads")?, size("linear_head")?),
            "linear_qkv" => size("linear_qk")? + size("linear_values")?,
            _ => unreachable!("the table has no size {name}"),
        };
        check_limit(size, MAX_SIZE as usize, "elements along one axis").map(|()| size)
    }

    /// What llama.cpp divides queries by the root of.
    pub(super) fn built_in_query_scalar(&self) -> Result<usize> {
        if self.family.wide_query_layers == Some(self.is_full.len()) {
            return Ok(self.size("hidden", 0)? / self.size("heads", 0)?);
        }
        self.size("head", 0)
    }
}

/// A number above zero that an `f32` can hold.
pub(super) fn positive(value: &Value) -> Option<f64> {
    value.as_f64().filter(|it| *it > 0.0 && (*it as f32).is_normal())
}
