//! What the user should know about a file that was read, or is to be written.

use std::fmt::{self, Display};

/// Something about a file that is no error.
///
/// It displays as one sentence, with names quoted and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    kind: WarningKind,
    tensor: Option<String>,
    pub(crate) message: String,
}

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// Part of the file is no tensor, and is not read.
    Unread,
    /// The file bends its format's rules, or leaves something to be guessed.
    Irregular,
    /// Only some versions of the format's own framework read the output.
    Compatibility,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl Display) -> Self {
        Self { kind, tensor: None, message: message.to_string() }
    }

    pub(crate) fn about(self, tensor: &str) -> Self {
        Self { tensor: Some(tensor.to_owned()).filter(|name| !name.is_empty()), ..self }
    }

    /// What sort of thing it is.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// The tensor that it is about, if it is about one.
    pub fn tensor(&self) -> Option<&str> {
        self.tensor.as_deref()
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
