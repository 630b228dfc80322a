//! The crate's error type.

use std::fmt::Display;
use std::io;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a pickle could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    pub(crate) offset: u64,
    source: Option<io::Error>,
}

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The [input](crate::Input) failed, or ended early.
    Input,
    /// The pickle breaks its format's rules.
    Malformed,
    /// It needs a protocol that is not read, or something outside the file.
    Unsupported,
    /// It is past a limit.
    Limit,
}

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The position of the opcode at fault.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// The input's own error, if the fault is there.
    pub fn into_input_error(self) -> Option<io::Error> {
        self.source
    }

    #[cold]
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), offset: 0, source: None }
    }

    pub(crate) fn malformed(message: impl Display) -> Self {
        Self::new(ErrorKind::Malformed, message)
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self { source: Some(error), ..Self::new(ErrorKind::Input, "cannot read the pickle") }
    }
}

/// Fails if there are more than `max` of something.
pub(crate) fn check_limit(count: u64, max: u64, unit: &str) -> Result<()> {
    if count > max {
        let message = format!("{count} {unit}, where the limit is {max}");
        return Err(Error::new(ErrorKind::Limit, message));
    }
    Ok(())
}
