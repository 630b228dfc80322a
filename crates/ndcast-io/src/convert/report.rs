//! What a running conversion tells its caller, during and after.

use ndcast_kernels::{Backend, Losses};

use crate::warning::Warning;

/// How far a conversion has come. See [`Plan::on_progress`](crate::Plan::on_progress).
#[derive(Clone, Copy, Debug)]
pub struct Progress<'p> {
    pub(super) done: u64,
    pub(super) total: u64,
    pub(super) tensor: Option<&'p str>,
}

impl<'p> Progress<'p> {
    /// How many bytes of the input's tensors have been written out.
    pub fn done(&self) -> u64 {
        self.done
    }

    /// What [`done`](Self::done) will come to.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The key of the tensor that is being written.
    pub fn tensor(&self) -> Option<&'p str> {
        self.tensor
    }
}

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
