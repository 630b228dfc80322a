//! What long work tells its caller.

use std::ops::ControlFlow;

use crate::error::{Error, ErrorKind, Result};

pub(crate) type Callback<'a> = dyn FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'a;

/// How far a conversion, a comparison or a scan has come. See [`Plan::on_progress`](crate::Plan::on_progress).
#[derive(Clone, Copy, Debug)]
pub struct Progress<'p> {
    pub(crate) done: u64,
    pub(crate) total: u64,
    pub(crate) tensor: Option<&'p str>,
}

impl<'p> Progress<'p> {
    /// How many bytes of the input's tensors, and of the files that are copied, are done.
    pub fn done(&self) -> u64 {
        self.done
    }

    /// What [`done`](Self::done) will come to.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The key of the tensor that is being worked on.
    pub fn tensor(&self) -> Option<&'p str> {
        self.tensor
    }
}

/// Gives a callback the chance to cancel.
pub(crate) fn tell(callback: &mut Callback<'_>, progress: Progress<'_>) -> Result<()> {
    if callback(progress).is_break() {
        return Err(Error::new(ErrorKind::Cancelled, "the work was cancelled"));
    }
    Ok(())
}
