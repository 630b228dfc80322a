//! The crate's error type.

use std::fmt::Display;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a config, or a request, makes no sense.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    tensor: Option<String>,
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A config breaks its own rules.
    Malformed,
    /// A config describes something that is in none of the tables.
    Unsupported,
    /// A config is past one of the stated limits.
    Limit,
    /// A scheme's name or size is not valid.
    Options,
}

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The tensor at fault, which the message does not name.
    pub fn tensor(&self) -> Option<&str> {
        self.tensor.as_deref()
    }

    pub(crate) fn in_tensor(self, name: &str) -> Self {
        Self { tensor: Some(name.to_owned()), ..self }
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), tensor: None }
    }

    pub(crate) fn malformed(message: impl Display) -> Self {
        Self::new(ErrorKind::Malformed, message)
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }
}

/// Fails if there are more than `max` of something.
pub(crate) fn check_limit(count: usize, max: usize, unit: &str) -> Result<()> {
    if count > max {
        return Err(Error::new(
            ErrorKind::Limit,
            format_args!("{count} {unit}, where the limit is {max}"),
        ));
    }
    Ok(())
}
