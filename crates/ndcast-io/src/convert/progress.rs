//! What a running conversion tells its caller.

use std::ops::ControlFlow;

pub(super) type Callback<'a> = dyn FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'a;

/// How far a conversion has come. See [`Plan::on_progress`](crate::Plan::on_progress).
#[derive(Clone, Copy, Debug)]
pub struct Progress<'p> {
    pub(super) done: u64,
    pub(super) total: u64,
    pub(super) tensor: Option<&'p str>,
}

impl<'p> Progress<'p> {
    /// How many bytes of the input's tensors, and of the files that are copied, have been written out.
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
