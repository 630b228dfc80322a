//! The config of a model as llama.cpp runs it.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::keys::{Keys, json_of};
use super::rope;
use crate::error::{Result, check_limit};
use crate::gguf::families::{COMMON_KEYS, EMBEDDING, HEAD, Head, Key, Layers, When};
use crate::gguf::settings::{Setting, Settings};
use crate::gguf::tensors::Shapes;
use crate::gguf::transformer::{MAX_LAYERS, Transformer};

/// Sizes that older files leave to their tensors: the key, the tensor, and its axis.
const SHOWN: [(&str, &str, usize); 3] = [
    ("vocab_size", EMBEDDING.gguf, 0),
    ("expert_feed_forward_length", "blk.0.ffn_down_exps.weight", 2),
    ("expert_shared_feed_forward_length", "blk.0.ffn_down_shexp.weight", 1),
];

/// Keys that a config need not agree with, since llama.cpp goes by others too.
const IDLE: [&str; 3] = ["block_count", "vocab_size", "attention.sliding_window_pattern"];

/// The model of a GGUF file, as a folder would have it.
#[derive(Debug)]
pub struct Restored {
    /// Its `config.json`, but for the dtype and the special tokens.
    pub config: Map<String, Value>,
    pub(super) model: Transformer,
    pub(super) block_count: usize,
}

impl Restored {
    /// Reads a file's metadata, with its tensors' `shapes` and the values of those that are
    /// [rotary `factors`](super::ROPE_TENSORS).
    ///
    /// # Errors
    /// If the architecture is not in the table, a key is missing, or transformers would run the model
    /// otherwise than llama.cpp does.
    pub fn new(
        settings: &Settings<'_>,
        shapes: &HashMap<&str, &[usize]>,
        factors: &HashMap<&str, Vec<f32>>,
    ) -> Result<Self> {
        let keys = &Keys::new(settings)?;
        let mut config = from_table(keys, shapes)?;
        add_layers(&mut config, keys, shapes)?;
        add_flags(&mut config, keys, shapes);
        rope::add(&mut config, keys, factors)?;

        let mut model = Transformer::from_config(&config)?;
        if keys.family.wide_query_layers.is_some() {
            config["query_pre_attn_scalar"] = model.built_in_query_scalar()?.into();
            model = Transformer::from_config(&config)?;
        }
        check_same_sizes(&model, keys)?;
        let Value::Object(config) = config else { unreachable!("it began as one") };
        Ok(Self { config, model, block_count: keys.count("block_count").unwrap_or(0) })
    }
}

fn from_table(keys: &Keys<'_>, shapes: &Shapes<'_>) -> Result<Value> {
    let family = keys.family;
    let mut config = json!({"architectures": [family.class], "model_type": family.model_type});
    for key in COMMON_KEYS.iter().chain(family.keys.iter().copied().flatten()) {
        let (Key::Count(name, setting)
        | Key::Real(name, setting)
        | Key::OptionalReal(name, setting)) = *key;
        if !config[setting].is_null() {
            continue;
        }
        let shown = SHOWN
            .iter()
            .find(|it| it.0 == name)
            .and_then(|&(_, tensor, axis)| shapes.get(tensor)?.get(axis).copied());
        let count = || match shown.or(keys
            .of_layer(name, 0)
            .as_f64()
            .map(|it| it as usize)
            .filter(|it| *it > 0))
        {
            None if setting == "num_key_value_heads" => keys.count("attention.head_count"),
            None if setting == "head_dim" => {
                Some(keys.count("embedding_length")? / keys.count("attention.head_count")?)
            }
            // No layer of these has the MLP that it sizes.
            None if setting == "intermediate_size" && family.architecture.ends_with("moe") => {
                Some(1)
            }
            count => count,
        };
        config[Transformer::spelling(family, setting)] = match key {
            Key::Count(..) => count().ok_or_else(|| keys.lacks(name))?.into(),
            Key::Real(..) => keys.real(name).ok_or_else(|| keys.lacks(name))?.into(),
            Key::OptionalReal(..) => keys.real(name).into(),
        };
    }
    let fixed: Map<String, Value> = serde_json::from_str(family.fixed).expect("the table has JSON");
    fixed.into_iter().for_each(|(key, value)| config[key] = value);
    Ok(config)
}

fn add_layers(config: &mut Value, keys: &Keys<'_>, shapes: &Shapes<'_>) -> Result<()> {
    // The last blocks may be a head that predicts further tokens, which transformers lacks.
    let layers = keys
        .count("block_count")
        .unwrap_or(0)
        .saturating_sub(keys.count("nextn_predict_layers").unwrap_or(0));
    check_limit(layers, MAX_LAYERS, "layers")?;
    config["num_hidden_layers"] = layers.into();
    let (listing, period, other) = match keys.family.layers {
        Layers::Full => {
            config["sliding_window"] = Value::Null;
            return Ok(());
        }
        Layers::Periodic(usual) => (
            "attention.sliding_window_pattern",
            keys.count("attention.sliding_window_pattern").unwrap_or(usual),
            "sliding_attention",
        ),
        Layers::Listed => ("attention.sliding_window_pattern", 6, "sliding_attention"),
        Layers::Hybrid => (
            "attention.recurrent_layers",
            keys.count("full_attention_interval").unwrap_or(4),
            "linear_attention",
        ),
    };
    let listed = keys.get(listing);
    let is_full = |layer: usize| {
        listed.get(layer).map_or((layer + 1).is_multiple_of(period), |it| *it == false || *it == 0)
    };
    config["layer_types"] =
        (0..layers).map(|layer| if is_full(layer) { "full_attention" } else { other }).collect();
    match keys.family.layers {
        Layers::Listed if layers > 0 && is_full(layers - 1) => {
            let first_full = (0..layers).find(|&layer| is_full(layer)).unwrap_or(0);
            add_listed_layers(config, keys, shapes, [first_full, layers - 1]);
        }
        Layers::Listed => return Err(keys.differs("its last layer always has full attention")),
        // transformers 4 goes by this.
        _ if keys.family.architecture == "gemma3" => {
            config["sliding_window_pattern"] = period.into();
        }
        _ => {}
    }
    Ok(())
}

/// Gemma 4's layers differ in their sizes.
fn add_listed_layers(
    config: &mut Value,
    keys: &Keys<'_>,
    shapes: &Shapes<'_>,
    [full, last]: [usize; 2],
) {
    let has_values = ["attn_v", "attn_qkv"]
        .iter()
        .any(|name| shapes.contains_key(&*format!("blk.{full}.{name}.weight")));
    config["global_head_dim"] = config["head_dim"].take();
    config["head_dim"] = keys.get("attention.key_length_swa");
    config["attention_k_eq_v"] = (!has_values).into();
    config["num_global_key_value_heads"] = keys.of_layer("attention.head_count_kv", full);
    config["use_double_wide_mlp"] =
        (keys.of_layer("feed_forward_length", last) != config["intermediate_size"]).into();
    config["num_kv_shared_layers"] = keys.count("attention.shared_kv_layers").unwrap_or(0).into();
    config["hidden_size_per_layer_input"] =
        keys.count("embedding_length_per_layer_input").unwrap_or(0).into();
    config["vocab_size_per_layer_input"] = config["vocab_size"].clone();
    config["enable_moe_block"] = keys.count("expert_count").is_some().into();
    config["num_experts"] = keys.count("expert_count").into();
    config["top_k_experts"] = keys.count("expert_used_count").into();
    config["moe_intermediate_size"] = keys.count("expert_feed_forward_length").into();
}

/// The settings that only say which tensors there are.
fn add_flags(config: &mut Value, keys: &Keys<'_>, shapes: &Shapes<'_>) {
    config["tie_word_embeddings"] =
        (keys.family.head != Head::Required && !shapes.contains_key(HEAD.gguf)).into();
    for row in keys.family.inner.iter().copied().flatten() {
        if let (When::Flag(flag), true) = (row.when, row.gguf.ends_with("bias")) {
            let is_it = |name: &&str| {
                name.ends_with(row.gguf) || (flag != "mlp_bias" && name.ends_with("attn_qkv.bias"))
            };
            config[flag] = (config[flag] == true || shapes.keys().any(is_it)).into();
        }
    }
}

/// The config must give back the file's sizes, and so loses none that it has no room for.
fn check_same_sizes(model: &Transformer, keys: &Keys<'_>) -> Result<()> {
    for (key, again) in model.sizes()?.0.iter().filter(|(_, it)| !matches!(it, Setting::Real(_))) {
        let own = keys.get(key);
        if keys.has(key) && own != json_of(again) && !IDLE.contains(&&**key) && own != 0 {
            return Err(keys.differs(format_args!("it cannot have {own} as its {key}")));
        }
    }
    Ok(())
}
