//! What tensors' names and a config mean. These are tables and pure functions, and open no file.

mod fragile;
mod training;
mod types;

pub(crate) use self::fragile::Fragile;
pub(crate) use self::training::{Container, networks};
pub(crate) use self::types::{ModelType, type_name, type_names};

/// The model types whose projections are `Conv1D`, which stores a weight as inputs by outputs.
pub(crate) const CONV1D_TYPES: [&str; 8] = [
    "gpt2",
    "jais",
    "btlm",
    "clvp_decoder",
    "openai-gpt",
    "imagegpt",
    "decision_transformer",
    "gpt-sw3",
];

/// Whether a module is one of those projections.
pub(crate) fn is_conv1d(model_type: &str, module: &str) -> bool {
    let leaf = module.rsplit('.').next().unwrap_or_default();
    CONV1D_TYPES.contains(&model_type) && ["c_attn", "c_fc", "c_proj", "q_attn"].contains(&leaf)
}

/// Whether llama.cpp interleaves the two halves of each head of Q and K in this architecture.
pub(crate) fn interleaves_rows(architecture: &str) -> bool {
    let architectures = "llama arcee arctic baichuan chameleon deci deepseek granite granitemoe internlm2 \
                         minicpm mistral3 olmo smollm3 xverse";
    architectures.split(' ').any(|name| name == architecture)
}
