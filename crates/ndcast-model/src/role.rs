//! What a module does in its model, as far as its name tells.

/// The part that a module plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Role {
    /// A table of vectors that is looked up.
    Embedding,
    /// The layer that gives the model's output.
    Head,
    /// It chooses among experts.
    Router,
    /// It gives one number for each head of linear attention.
    Gate,
    /// Any module of a vision or audio tower.
    Tower,
    /// A normalisation.
    Norm,
    /// A layer of one expert, and not of a stack of them.
    Expert,
    /// Any other.
    Linear,
}

/// The words that give a role away. A module's leaf is its last part that is not a number.
struct Signs {
    role: Role,
    /// Each matches a whole leaf.
    leaves: &'static [&'static str],
    /// Each matches part of a leaf, unless that is a projection, such as `embedding_projection`.
    in_leaf: &'static [&'static str],
    /// Each matches any part of the name.
    anywhere: &'static [&'static str],
}

/// The first that fits a module takes it.
#[rustfmt::skip]
const SIGNS: [Signs; 6] = [
    Signs { role: Role::Head, leaves: &["embed_out", "head", "classifier", "score"], in_leaf: &[], anywhere: &["lm_head", "predictions"] },
    Signs { role: Role::Embedding, leaves: &["wte", "wpe", "shared", "relative_attention_bias"], in_leaf: &["emb"], anywhere: &[] },
    Signs { role: Role::Router, leaves: &["gate", "shared_expert_gate"], in_leaf: &[], anywhere: &["router"] },
    Signs { role: Role::Gate, leaves: &["in_proj_a", "in_proj_b", "in_proj_ba"], in_leaf: &[], anywhere: &[] },
    Signs { role: Role::Tower, leaves: &[], in_leaf: &[], anywhere: &["vision", "visual", "audio_", "multi_modal_projector"] },
    Signs { role: Role::Norm, leaves: &[], in_leaf: &["norm"], anywhere: &[] },
];

/// The projections that servers join into one matrix.
const FUSED: [&[&str]; 6] = [
    &["q_proj", "k_proj", "v_proj"],
    &["gate_proj", "up_proj"],
    &["w1", "w3"],
    &["query", "key", "value"],
    &["in_proj_qkv", "in_proj_z"],
    &["q_a_proj", "kv_a_proj_with_mqa"],
];

impl Role {
    /// The role of a module, such as `model.layers.0.mlp.up_proj`.
    pub fn of(module: &str) -> Self {
        let module = module.to_ascii_lowercase();
        let leaf = module.rsplit('.').find(|part| !is_number(part)).unwrap_or_default();
        let fits = |signs: &&Signs| {
            signs.leaves.contains(&leaf)
                || (signs.in_leaf.iter().any(|word| leaf.contains(word)) && !leaf.contains("proj"))
                || signs.anywhere.iter().any(|word| module.contains(word))
        };
        match SIGNS.iter().find(fits) {
            _ if module == "output" => Self::Head,
            Some(signs) => signs.role,
            None if is_in_an_expert(&module) => Self::Expert,
            None => Self::Linear,
        }
    }
}

/// What a module has in common with the others that servers join to it, if they join any.
pub fn fused_set(module: &str) -> Option<(&str, usize)> {
    let (parent, leaf) = split(module);
    Some((parent, FUSED.iter().position(|set| set.contains(&leaf))?))
}

/// The module of all a layer's experts, if this is one of their matrices or a stack of those.
pub fn experts_of(module: &str) -> Option<&str> {
    module.find(".experts.").map(|at| &module[..at + ".experts".len()])
}

/// A name's module, and its last part.
pub(crate) fn split(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

pub(crate) fn is_number(part: &str) -> bool {
    part.parse::<u64>().is_ok()
}

fn is_in_an_expert(module: &str) -> bool {
    module
        .split_once("experts.")
        .is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()))
}
