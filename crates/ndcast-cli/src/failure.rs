//! How a command fails: what it says, and its exit code.

use std::error::Error;
use std::fmt::Display;
use std::process::ExitCode;

use ndcast::io::ErrorKind;

use crate::console::Console;
use crate::interrupt;

pub(crate) type Outcome = Result<(), Failure>;

pub(crate) enum Failure {
    Error {
        message: String,
        hint: Option<String>,
    },
    /// `compare` found a difference, and has printed it.
    Difference,
    Interrupted,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self::Error { message: message.to_string(), hint: None }
    }

    /// An error and its causes, on one line.
    pub(crate) fn from_error(error: &dyn Error) -> Self {
        let chain = std::iter::successors(Some(error), |&error| error.source());
        Self::new(chain.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    pub(crate) fn with_hint(self, hint: Option<String>) -> Self {
        match self {
            Self::Error { message, .. } => Self::Error { message, hint },
            other => other,
        }
    }

    pub(crate) fn report(self, console: &Console) -> ExitCode {
        match self {
            Self::Error { message, hint } => {
                console.tell("error", message);
                if let Some(hint) = hint {
                    console.tell("hint", hint);
                }
                ExitCode::FAILURE
            }
            Self::Difference => ExitCode::FAILURE,
            Self::Interrupted => {
                console.tell("interrupted", "nothing was written");
                ExitCode::from(interrupt::EXIT_CODE)
            }
        }
    }
}

impl From<ndcast::io::Error> for Failure {
    fn from(error: ndcast::io::Error) -> Self {
        match error.kind() {
            ErrorKind::Cancelled => Self::Interrupted,
            _ => Self::from_error(&error),
        }
    }
}
