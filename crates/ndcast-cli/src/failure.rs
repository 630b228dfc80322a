//! How a command fails: what it says, and its exit code.

use std::error::Error;
use std::fmt::Display;

use ndcast::io::ErrorKind;

use crate::console::Console;
use crate::interrupt;

pub(crate) type Outcome = Result<(), Failure>;

/// Why a command did not succeed.
#[derive(Debug)]
pub enum Failure {
    /// The arguments do not parse.
    Usage(String),
    /// A failure or a refusal.
    Error {
        /// The error and its causes, on one line.
        message: String,
        /// The flags that would get past it.
        hint: Option<String>,
        /// The file layer's error, if it came from there.
        cause: Option<ndcast::io::Error>,
    },
    /// `compare` found a difference, and has printed it.
    Difference,
    /// It was asked to stop, and wrote nothing.
    Interrupted,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::Error { message: message.to_string(), hint: None, cause: None }
    }

    /// The parser's complaint on one line, without its pointer to `--help`.
    pub(crate) fn usage(error: &clap::Error) -> Self {
        let text = error.to_string();
        let complaint = text.trim_start_matches("error: ").lines().take_while(|it| !it.is_empty());
        Self::Usage(Vec::from_iter(complaint.map(str::trim)).join(" "))
    }

    pub(crate) fn from_error(error: &dyn Error) -> Self {
        Self::new(with_causes(error))
    }

    pub(crate) fn with_hint(self, hint: Option<String>) -> Self {
        match self {
            Self::Error { message, cause, .. } => Self::Error { message, hint, cause },
            other => other,
        }
    }

    /// Prints it, and gives the exit code.
    pub(crate) fn report(self, console: &Console) -> u8 {
        match self {
            Self::Usage(message) => {
                console.tell("error", message);
                2
            }
            Self::Error { message, hint, .. } => {
                console.tell("error", message);
                if let Some(hint) = hint {
                    console.tell("hint", hint);
                }
                1
            }
            Self::Difference => 1,
            Self::Interrupted => {
                console.tell("interrupted", "nothing was written");
                interrupt::EXIT_CODE
            }
        }
    }
}

fn with_causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<ndcast::io::Error> for Failure {
    fn from(error: ndcast::io::Error) -> Self {
        match error.kind() {
            ErrorKind::Cancelled => Self::Interrupted,
            _ => Self::Error { message: with_causes(&error), hint: None, cause: Some(error) },
        }
    }
}
