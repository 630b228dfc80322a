//! What the user should know about work that succeeded.

use std::fmt::{self, Debug, Display};
use std::path::Path;

/// Something that the user should be told, such as metadata that the output cannot hold.
///
/// It displays as one sentence, with names quoted and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    kind: WarningKind,
    tensor: Option<String>,
    message: String,
}

/// What a [`Warning`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WarningKind {
    /// Part of a file is no tensor, and is not read.
    Unread,
    /// A file bends its format's rules, or leaves something to be guessed.
    Irregular,
    /// Only some programs read the output.
    Compatibility,
    /// Some metadata is not written, or a config is not as the options might suggest.
    Metadata,
    /// A tensor's name is made up, or is not written.
    Names,
    /// Tensors or files are not written.
    LeftOut,
    /// Tensors or files are written as they were.
    Unchanged,
    /// Quantised weights are written as they were.
    StillQuantized,
    /// A cast to a narrow dtype applies no scale, or scales are written without their weights.
    Unscaled,
    /// An option changes nothing.
    NoEffect,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, message: impl Display) -> Self {
        Self { kind, tensor: None, message: message.to_string() }
    }

    pub(crate) fn about(self, tensor: &str) -> Self {
        Self { tensor: Some(tensor.to_owned()), ..self }
    }

    /// What sort of thing it is.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// The tensor that it is about, or the first of several.
    pub fn tensor(&self) -> Option<&str> {
        self.tensor.as_deref()
    }
}

impl From<ndcast_formats::Warning> for Warning {
    fn from(warning: ndcast_formats::Warning) -> Self {
        let kind = match warning.kind() {
            ndcast_formats::WarningKind::Unread => WarningKind::Unread,
            ndcast_formats::WarningKind::Compatibility => WarningKind::Compatibility,
            _ => WarningKind::Irregular,
        };
        Self { kind, tensor: warning.tensor().map(str::to_owned), message: warning.to_string() }
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// All that a plan has to tell.
#[derive(Debug, Default)]
pub(crate) struct Remarks {
    pub(crate) warnings: Vec<Warning>,
    /// What it does on purpose and was not told to.
    pub(crate) notes: Vec<Warning>,
}

impl Remarks {
    pub(crate) fn warn(&mut self, kind: WarningKind, message: impl Display) {
        self.warnings.push(Warning::new(kind, message));
    }

    pub(crate) fn note(&mut self, kind: WarningKind, message: impl Display) {
        self.notes.push(Warning::new(kind, message));
    }

    /// Takes in the remarks about one checkpoint, and says which it is if it has a `path`.
    pub(crate) fn include(&mut self, other: Self, path: Option<&Path>) {
        let placed = |warning: Warning| match path {
            Some(path) => Warning { message: format!("{path:?}: {warning}"), ..warning },
            None => warning,
        };
        self.warnings.extend(other.warnings.into_iter().map(placed));
        self.notes.extend(other.notes.into_iter().map(placed));
    }
}

/// The first `most` names, quoted, and how many more there are.
pub(crate) fn listed(names: &[impl Debug], most: usize) -> String {
    let shown: Vec<_> = names.iter().take(most).map(|name| format!("{name:?}")).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
