//! Which weights are those of linear layers, and which of them transformers will decode.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::convert::scheme::Scheme;
use crate::model::CONV1D_TYPES;

/// The model types whose quantised layers transformers has been seen to decode.
/// `cargo xtask conformance quantized-models` runs each.
const CHECKED_TYPES: &str = include_str!("model_types.txt");

/// Those of them whose code looks for a `weight` that a packed layer lacks.
const UNPACKED_TYPES: [&str; 3] = ["falcon", "gpt_bigcode", "t5"];

/// What a model with a head calls the model without it.
const BASE_NAMES: [&str; 7] =
    ["model", "transformer", "gpt_neox", "bert", "roberta", "distilbert", "vit"];

/// Why a matrix is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    Kept,
    Unnamed,
    Embedding,
    Head,
    Router,
    Vision,
    Conv1d,
    NotLinear,
    OutsideLayers,
    Experts,
    PartialBlock,
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kept => "named by --keep",
            Self::Unnamed => "not named by --cast",
            Self::Embedding => "an embedding",
            Self::Head => "an output head",
            Self::Router => "a router of experts",
            Self::Vision => "in a vision or audio tower",
            Self::Conv1d => "a Conv1D layer, which loaders do not decode",
            Self::NotLinear => "not the matrix of a linear layer",
            Self::OutsideLayers => "outside the model's repeated layers",
            Self::Experts => "an expert, which transformers does not decode in this scheme",
            Self::PartialBlock => {
                "not a whole number of groups or blocks; a smaller --group-size may fit"
            }
        })
    }
}

/// Whether transformers is known to decode a model of this type, whose codes may be `packed`.
pub(super) fn is_checked(model_type: &str, packed: bool) -> bool {
    CHECKED_TYPES.split_whitespace().any(|checked| checked == model_type)
        && !(packed && UNPACKED_TYPES.contains(&model_type))
}

/// Why quantisers leave the weight of this module, if they do.
pub(super) fn reason_to_leave(module: &str, model_type: Option<&str>) -> Option<Reason> {
    let module = module.to_ascii_lowercase();
    let leaf = module.rsplit('.').find(|part| part.parse::<u64>().is_err()).unwrap_or_default();
    let is_leaf = |names: &str| names.split(' ').any(|name| name == leaf);
    let is_within = |names: &str| {
        module.split('.').any(|part| names.split(' ').any(|name| part.contains(name)))
    };
    let is_conv1d = model_type
        .map_or(is_leaf("c_attn c_fc c_proj q_attn") && module.contains("h."), |it| {
            CONV1D_TYPES.contains(&it)
        });
    Some(
        if is_leaf("lm_head embed_out head classifier score")
            || module == "output"
            || is_within("lm_head predictions")
        {
            Reason::Head
        } else if leaf.contains("emb") || is_leaf("wte wpe shared relative_attention_bias") {
            Reason::Embedding
        } else if is_leaf("gate shared_expert_gate") || is_within("router") {
            Reason::Router
        } else if is_within("vision visual audio_ multi_modal_projector") {
            Reason::Vision
        } else if leaf.contains("norm") {
            Reason::NotLinear
        } else if is_conv1d {
            Reason::Conv1d
        } else {
            return None;
        },
    )
}

/// Whether a module is in one of a model's repeated layers. Others may be tied, or left out of a model.
pub(super) fn is_in_a_layer(module: &str) -> bool {
    module.split('.').any(|part| part.parse::<u64>().is_ok())
}

/// Whether a name is that of one expert's own layer, and not of a stack of them.
pub(super) fn is_expert(name: &str) -> bool {
    name.split_once("experts.")
        .is_some_and(|(_, rest)| rest.starts_with(|first: char| first.is_ascii_digit()))
}

/// Whether transformers loads quantised experts in a scheme, and whether it loads plain ones.
///
/// It joins a layer's experts into one tensor as it loads them, which works only in these cases.
pub(super) fn loads_experts(scheme: Scheme) -> (bool, bool) {
    match scheme {
        Scheme::Fp8Tensor | Scheme::Fp8Channel | Scheme::Fp8Block => (true, true),
        Scheme::Int4Group | Scheme::Mxfp4 => (true, false),
        Scheme::Mxfp8 => (false, true),
        Scheme::Int8Channel | Scheme::Nvfp4 => (false, false),
    }
}

/// compressed-tensors' patterns for exactly these modules, in the model with a head or without.
pub(super) fn patterns(modules: &[&str]) -> Vec<String> {
    // Modules that differ only in their layer share a pattern.
    let mut layers = BTreeMap::<_, Vec<&str>>::new();
    for module in modules {
        let parts: Vec<_> = module.split('.').collect();
        let parts = &parts[usize::from(parts.len() > 1 && BASE_NAMES.contains(&parts[0]))..];
        let layer = parts.iter().position(|part| part.parse::<u64>().is_ok()).unwrap_or(0);
        layers
            .entry((parts[..layer].to_vec(), parts[layer + 1..].to_vec()))
            .or_default()
            .push(parts[layer]);
    }
    let pattern = |((before, after), layers): ((Vec<&str>, Vec<&str>), Vec<&str>)| {
        let escaped = |parts: Vec<&str>| Vec::from_iter(parts.into_iter().map(regex::escape));
        let parts =
            [escaped(before), vec![format!("({})", escaped(layers).join("|"))], escaped(after)];
        format!(r"re:(({})\.)*{}$", BASE_NAMES.join("|"), parts.concat().join(r"\."))
    };
    layers.into_iter().map(pattern).collect()
}
