//! Choosing tensors by their names.

use glob::Pattern;
use ndcast_formats::Entry;

use crate::error::{Error, ErrorKind, Result};

/// Picks entries by [globs](crate::ConvertOptions), as a conversion does.
///
/// ```
/// use ndcast_io::{Checkpoint, Filter, Shape, TensorView};
///
/// let view = TensorView::from_slice(Shape::new([1])?, &[0_u8])?;
/// let checkpoint = Checkpoint::from_tensors([("fc.weight", view.clone()), ("fc.bias", view)])?;
/// let picked = Filter::new().only("fc.*").drop("*.bias").apply(checkpoint.entries())?;
/// assert_eq!(Vec::from_iter(picked.iter().map(|entry| entry.key())), ["fc.weight"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Filter {
    only: Vec<String>,
    drop: Vec<String>,
}

impl Filter {
    /// A filter that picks everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Picks only the entries that match.
    pub fn only(mut self, glob: impl Into<String>) -> Self {
        self.only.push(glob.into());
        self
    }

    /// Leaves out the entries that match, even if [`only`](Self::only) names them.
    pub fn drop(mut self, glob: impl Into<String>) -> Self {
        self.drop.push(glob.into());
        self
    }

    /// The entries that are picked, in their order.
    ///
    /// # Errors
    /// If a glob matches none of them.
    pub fn apply<'e>(
        &self,
        entries: impl IntoIterator<Item = &'e Entry>,
    ) -> Result<Vec<&'e Entry>> {
        let mut entries = Vec::from_iter(entries);
        let picker = self.compile(entries.iter().flat_map(|entry| spellings(entry)))?;
        entries.retain(|entry| picker.picks(spellings(entry)));
        Ok(entries)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.only.is_empty() && self.drop.is_empty()
    }

    /// Each glob must match one of `names`.
    pub(crate) fn compile<'n>(
        &self,
        names: impl Iterator<Item = &'n str> + Clone,
    ) -> Result<Picker<'_>> {
        Ok(Picker {
            only: Globs::new(&self.only, names.clone())?,
            drop: Globs::new(&self.drop, names)?,
        })
    }
}

/// A filter that is ready for use.
pub(crate) struct Picker<'f> {
    only: Globs<'f>,
    drop: Globs<'f>,
}

impl Picker<'_> {
    /// Whether the tensor that goes by all these `names` is picked.
    pub(crate) fn picks<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> bool {
        (self.only.is_empty() || self.only.match_any(names.clone())) && !self.drop.match_any(names)
    }
}

/// An entry's key, and its name if that is another.
pub(crate) fn spellings(entry: &Entry) -> impl Iterator<Item = &str> + Clone {
    std::iter::once(entry.key()).chain(entry.name().filter(|&name| name != entry.key()))
}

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

    pub(crate) fn match_any<'n>(&self, mut names: impl Iterator<Item = &'n str>) -> bool {
        !self.is_empty()
            && names
                .any(|name| self.0.iter().any(|(glob, pattern)| fits(glob, pattern.as_ref(), name)))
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
