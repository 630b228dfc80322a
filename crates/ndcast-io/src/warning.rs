//! What the user should know about work that succeeded.

use std::fmt::{self, Debug, Display};
use std::path::Path;

/// Something that the user should be told, such as metadata that the output cannot hold.
///
/// It displays as one sentence, with names quoted and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    message: String,
}

impl Warning {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string() }
    }

    /// Says which file it is about.
    pub(crate) fn place_in(&mut self, path: &Path) {
        self.message = format!("{path:?}: {}", self.message);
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

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
