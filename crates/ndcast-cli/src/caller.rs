//! A program that runs a command in its own process, and takes the place of the terminal.

use std::ops::ControlFlow;

use ndcast::io::Progress;

/// Receives what a command would print. The methods may be called from any thread.
pub trait Caller: Send + Sync {
    /// The result, as `--json` gives it.
    fn answer(&self, json: String);

    /// A warning. Notes are in the result, and are not passed on.
    fn warn(&self, message: String);

    /// How far the work has come. Breaking stops it.
    fn progress(&self, progress: Progress<'_>) -> ControlFlow<()>;
}
