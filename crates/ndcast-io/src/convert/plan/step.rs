//! The unit of a plan: inputs, one operation, and outputs.

use std::ops::Range;

use ndcast_shape::Layout;

use crate::blocks::Cast;
use crate::checkpoint::Checkpoint;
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
}

#[derive(Debug)]
pub(crate) enum Operation {
    /// One input becomes one output. A copy is a cast to the same dtype.
    Cast(Cast),
    /// The same, with the input's elements taken from this layout, which has two axes swapped.
    Transpose(Box<Layout>, Cast),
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
    &steps[steps.partition_point(|step| step.outputs.end <= item.id)]
}
