//! What a finished conversion tells its caller.

use std::collections::BTreeMap;

use ndcast_kernels::{Backend, Losses};
use ndcast_quant::Distortion;

use crate::convert::plan::PlannedTensor;
use crate::warning::Warning;

/// What a conversion wrote, and what was lost on the way.
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) output_len: u64,
    /// Each tensor's key and losses, by the id of its item.
    pub(super) losses: BTreeMap<usize, (String, Losses)>,
    pub(super) distortions: BTreeMap<usize, Distortion>,
    pub(super) warnings: Vec<Warning>,
}

impl Report {
    /// The size in bytes of all that was written.
    pub fn output_len(&self) -> u64 {
        self.output_len
    }

    /// The back end that the casts ran on.
    pub fn backend(&self) -> Backend {
        Backend::best()
    }

    /// The [plan's warnings](crate::Plan::warnings).
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The key of each tensor in which values overflowed or vanished, and how many did, in the
    /// input's order.
    pub fn losses(&self) -> impl ExactSizeIterator<Item = (&str, Losses)> {
        self.losses.values().map(|(key, losses)| (&**key, *losses))
    }

    /// What one tensor of the plan lost. In a model, a key may stand for several.
    pub fn losses_of(&self, tensor: &PlannedTensor<'_>) -> Losses {
        self.losses.get(&tensor.item.id).map(|&(_, losses)| losses).unwrap_or_default()
    }

    /// The sum of the [`losses`](Self::losses).
    pub fn total_losses(&self) -> Losses {
        self.losses().map(|(_, losses)| losses).sum()
    }

    /// The norm of the error in all the weights that were [quantised](crate::ConvertOptions::quantize),
    /// over the norm of their values.
    pub fn relative_rms_error(&self) -> Option<f64> {
        self.distortions.values().copied().reduce(|a, b| a + b).map(relative)
    }

    /// The same for one weight, given the tensor of its codes.
    pub fn relative_rms_error_of(&self, tensor: &PlannedTensor<'_>) -> Option<f64> {
        self.distortions.get(&tensor.item.id).copied().map(relative)
    }
}

fn relative(distortion: Distortion) -> f64 {
    (distortion.squared_error() / distortion.squared_values().max(f64::MIN_POSITIVE)).sqrt()
}
