//! What a finished conversion tells its caller.

use ndcast_kernels::{Backend, Losses};
use ndcast_quant::Distortion;

use crate::convert::plan::Plan;
use crate::warning::Warning;

/// What a conversion wrote, and what was lost on the way.
#[derive(Clone, Debug)]
pub struct Report {
    output_len: u64,
    tensors: Vec<TensorReport>,
    /// Of the tensors that lost anything, with their keys.
    losses: Vec<(String, Losses)>,
    warnings: Vec<Warning>,
}

/// What became of one tensor's values.
#[derive(Clone, Copy, Debug, Default)]
pub struct TensorReport {
    pub(super) losses: Losses,
    pub(super) distortion: Option<Distortion>,
}

impl Report {
    /// `outcomes` has one for each of the plan's weights.
    pub(super) fn new(plan: &Plan<'_>, output_len: u64, outcomes: &[TensorReport]) -> Self {
        let tensors = plan.tensors().map(|it| {
            if it.item.part == 0 { outcomes[it.item.id] } else { TensorReport::default() }
        });
        let lossy = plan
            .weights
            .iter()
            .zip(outcomes)
            .filter(|(_, outcome)| outcome.losses != Losses::default());
        let losses = lossy
            .map(|(weight, outcome)| (weight.entry().key().to_owned(), outcome.losses))
            .collect();
        Self { output_len, tensors: tensors.collect(), losses, warnings: plan.warnings().to_vec() }
    }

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
        self.losses.iter().map(|(key, losses)| (&**key, *losses))
    }

    /// One for each of the [plan's tensors](crate::Plan::tensors), in that order.
    pub fn tensors(&self) -> &[TensorReport] {
        &self.tensors
    }

    /// The sum of the [`losses`](Self::losses).
    pub fn total_losses(&self) -> Losses {
        self.losses().map(|(_, losses)| losses).sum()
    }

    /// The norm of the error in all the weights that were [quantised](crate::ConvertOptions::quantize),
    /// over the norm of their values.
    pub fn quantization_error(&self) -> Option<f64> {
        self.tensors
            .iter()
            .filter_map(|tensor| tensor.distortion)
            .reduce(|a, b| a + b)
            .map(relative)
    }
}

impl TensorReport {
    /// What its cast lost.
    pub fn losses(&self) -> Losses {
        self.losses
    }

    /// The [quantisation error](Report::quantization_error) of the weight whose codes it holds.
    pub fn quantization_error(&self) -> Option<f64> {
        self.distortion.map(relative)
    }
}

fn relative(distortion: Distortion) -> f64 {
    (distortion.squared_error() / distortion.squared_values().max(f64::MIN_POSITIVE)).sqrt()
}
