//! What the user should know about a file that was read, or is to be written.

use std::fmt::Display;

/// Something about a file that is no error.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// What sort of thing it is.
    pub kind: WarningKind,
    /// The tensor that it is about, if it is about one.
    pub tensor: Option<String>,
    /// One sentence, with names quoted and escaped.
    pub message: String,
}

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
}
