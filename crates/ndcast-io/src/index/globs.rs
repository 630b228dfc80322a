//! Choosing tensors by their names.

use glob::Pattern;

use super::Entry;
use crate::error::{Error, ErrorKind, Result};

/// The globs that one option was given.
pub(crate) struct Globs<'g>(Vec<(&'g str, Option<Pattern>)>);

impl<'g> Globs<'g> {
    /// Each glob must match one of `names`.
    pub(crate) fn new<'n>(
        globs: &'g [String],
        names: impl Iterator<Item = &'n str> + Clone,
    ) -> Result<Self> {
        let compile = |glob: &'g String| {
            let pattern = Pattern::new(&single_stars(glob));
            if names.clone().any(|name| fits(glob, pattern.as_ref().ok(), name)) {
                return Ok((&**glob, pattern.ok()));
            }
            Err(match pattern {
                Ok(_) => {
                    Error::new(ErrorKind::NotFound, format_args!("no tensor matches {glob:?}"))
                }
                Err(error) => {
                    Error::options(format_args!("the glob {glob:?} is invalid")).caused_by(error)
                }
            })
        };
        globs.iter().map(compile).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|(glob, pattern)| fits(glob, pattern.as_ref(), name))
    }

    /// Whether a glob matches the entry's key or its name.
    pub(crate) fn matches_entry(&self, entry: &Entry) -> bool {
        entry.spellings().any(|name| self.matches(name))
    }
}

/// A name with brackets in it is also matched by itself.
fn fits(glob: &str, pattern: Option<&Pattern>, name: &str) -> bool {
    name == glob || pattern.is_some_and(|pattern| pattern.matches(name))
}

/// Names are not paths, so `**` means no more than `*`.
fn single_stars(glob: &str) -> String {
    let mut characters: Vec<char> = glob.chars().collect();
    characters.dedup_by(|next, last| *next == '*' && *last == '*');
    characters.into_iter().collect()
}
