//! What the user should know about work that succeeded.

use std::fmt::{self, Display};

/// Something that the user should be told, such as metadata that the output cannot hold.
///
/// It displays as one sentence, with names quoted and escaped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning(String);

impl Warning {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
