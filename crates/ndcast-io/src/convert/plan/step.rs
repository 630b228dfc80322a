//! The unit of a plan: inputs, one operation, and outputs.

use std::ops::Range;

use ndcast_shape::Layout;

use crate::blocks::Cast;
use crate::blocks::scaled::Encoding;
use crate::checkpoint::Checkpoint;
use crate::convert::scheme::Scheme;
use crate::formats::Item;
use crate::index::Entry;

/// How some entries of a checkpoint become some tensors of the output.
#[derive(Debug)]
pub(crate) struct Step<'a> {
    pub(crate) checkpoint: &'a Checkpoint<'a>,
    /// The first is the one that messages and reports name.
    pub(crate) inputs: Vec<&'a Entry>,
    pub(crate) operation: Operation,
    /// Positions in the plan's items.
    pub(crate) outputs: Range<usize>,
    /// Whether it stays wider than the rest because the model needs it so.
    pub(crate) keeps_full_precision: bool,
    /// Whether the run fails if most of its values become zero.
    pub(crate) must_survive: bool,
}

#[derive(Debug)]
pub(crate) enum Operation {
    /// One input becomes one output. A copy is a cast to the same dtype.
    Cast(Cast),
    /// The same, with the input's elements taken from this layout, which has two axes swapped.
    Transpose(Box<Layout>, Cast),
    /// The first input stands for a quantised weight, and the rest hold it. The cast is from `f64`.
    Decode(Cast),
    /// One input becomes codes, scales, and perhaps a global scale or a shape, in that order.
    Encode(Box<Encode>),
}

#[derive(Debug)]
pub(crate) struct Encode {
    pub(crate) scheme: Scheme,
    /// What gives the values to encode.
    pub(crate) cast: Cast,
    /// For NVFP4, it still lacks its global scale.
    pub(crate) encoding: Encoding,
    /// The positions of the steps that share a global scale, this one among them.
    pub(crate) peers: Vec<usize>,
}

impl Operation {
    /// The cast that the input goes through.
    pub(crate) fn cast(&self) -> Cast {
        match self {
            Self::Cast(cast) | Self::Transpose(_, cast) | Self::Decode(cast) => *cast,
            Self::Encode(encode) => encode.cast,
        }
    }
}

impl<'a> Step<'a> {
    pub(crate) fn source(&self) -> &'a Entry {
        self.inputs[0]
    }

    /// The size in bytes of the inputs, by which progress is measured.
    pub(crate) fn input_len(&self) -> u64 {
        self.inputs.iter().filter_map(|entry| entry.storage_len()).fold(0, u64::saturating_add)
    }
}

/// The one of a plan's `steps` that makes `item`.
pub(crate) fn step_of<'s, 'a>(steps: &'s [Step<'a>], item: &Item) -> &'s Step<'a> {
    &steps[position_of(steps, item)]
}

pub(crate) fn position_of(steps: &[Step<'_>], item: &Item) -> usize {
    steps.partition_point(|step| step.outputs.end <= item.id)
}
