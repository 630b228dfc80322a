//! What a finished conversion tells its caller.

use ndcast_kernels::{Backend, Losses};

use crate::warning::Warning;

/// What a conversion wrote, and what was lost on the way.
#[derive(Clone, Debug)]
pub struct Report {
    pub(super) output_len: u64,
    pub(super) losses: Vec<(String, Losses)>,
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
        self.losses.iter().map(|(key, losses)| (&**key, *losses))
    }

    /// The sum of the [`losses`](Self::losses).
    pub fn total_losses(&self) -> Losses {
        self.losses().map(|(_, losses)| losses).sum()
    }
}
