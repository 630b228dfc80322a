//! The progress bar of a long command.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar of bytes on standard error, which draws nothing unless that is a terminal, and is gone once
/// it is dropped.
pub(crate) fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{wide_bar} {binary_bytes}/{binary_total_bytes}  {binary_bytes_per_sec}  {eta}",
    );
    let bar = ProgressBar::no_length().with_style(style.expect("the template is valid"));
    bar.with_finish(ProgressFinish::AndClear)
}
