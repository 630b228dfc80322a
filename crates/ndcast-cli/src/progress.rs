//! The progress of a long command.

use std::ops::ControlFlow;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use ndcast::io::Progress;

use crate::caller::Caller;

/// Where progress is shown.
pub(crate) enum Meter {
    Bar(ProgressBar),
    Caller(Arc<dyn Caller>),
}

impl Meter {
    pub(crate) fn bar() -> Self {
        Self::Bar(bar())
    }

    pub(crate) fn show(&self, progress: Progress<'_>) -> ControlFlow<()> {
        match self {
            Self::Bar(bar) => {
                bar.set_length(progress.total());
                bar.set_position(progress.done());
                ControlFlow::Continue(())
            }
            Self::Caller(caller) => caller.progress(progress),
        }
    }

    pub(crate) fn clear(&self) {
        if let Self::Bar(bar) = self {
            bar.finish_and_clear();
        }
    }
}

/// A bar of bytes on standard error, which draws nothing unless that is a terminal, and is gone once
/// it is dropped.
pub(crate) fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{wide_bar} {binary_bytes}/{binary_total_bytes}  {binary_bytes_per_sec}  {eta}",
    );
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    bar.with_finish(ProgressFinish::AndClear)
}
