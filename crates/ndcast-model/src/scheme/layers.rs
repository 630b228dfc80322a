//! Which weights are those of linear layers, and which of them transformers will decode.

use std::fmt::{self, Display};

use crate::architecture::{Trait, has_trait, is_conv1d_name};
use crate::role::{Role, is_number};

/// Why a matrix is left as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Reason {
    /// The user said to keep it.
    Kept,
    /// The user named others.
    Unnamed,
    /// Quantisers leave modules of its role.
    Role(Role),
    /// It is stored as inputs by outputs.
    Conv1d,
    /// It is not a module's `weight`, or is not a matrix of floats.
    NotLinear,
    /// It may be tied, or left out of a model.
    OutsideLayers,
    /// Its sides are not multiples of the blocks'.
    PartialBlock,
    /// The loader holds it in `f32`.
    FullPrecision,
    /// Servers join it to one that is left.
    Fused,
    /// It is a stack of experts that no loader takes quantised.
    Stack,
    /// The layout is for stacks of experts alone.
    NoStack,
}

impl Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Kept => "named to be kept",
            Self::Unnamed => "not among those named",
            Self::Role(Role::Embedding) => "an embedding",
            Self::Role(Role::Head) => "an output head",
            Self::Role(Role::Router) => "a router of experts",
            Self::Role(Role::Gate) => "a gate of linear attention",
            Self::Role(Role::Tower) => "in a vision or audio tower",
            Self::Role(_) | Self::NotLinear => "not the matrix of a linear layer",
            Self::FullPrecision => "one that its loader keeps in f32",
            Self::Fused => "joined by servers to one that is left",
            Self::Stack => "a stack of experts that no loader takes in this scheme",
            Self::NoStack => "not a stack of experts, which is all that gpt-oss's MXFP4 holds",
            Self::Conv1d => "a Conv1D layer, which loaders do not decode",
            Self::OutsideLayers => "outside the model's repeated layers",
            Self::PartialBlock => {
                "not a whole number of groups or blocks; a smaller group size may fit"
            }
        })
    }
}

/// Why quantisers leave the weight of this module, if they do. More are left in a model that
/// transformers is to load.
pub fn reason_to_leave(module: &str, model_type: Option<&str>, is_loaded: bool) -> Option<Reason> {
    let is_conv1d = model_type.map_or(is_conv1d_name(module) && module.contains("h."), |name| {
        has_trait(name, Trait::Conv1d)
    });
    match Role::of(module) {
        Role::Norm => Some(Reason::NotLinear),
        role if !matches!(role, Role::Linear | Role::Expert) => Some(Reason::Role(role)),
        _ if is_conv1d => Some(Reason::Conv1d),
        _ if is_loaded && !module.split('.').any(is_number) => Some(Reason::OutsideLayers),
        _ => None,
    }
}
