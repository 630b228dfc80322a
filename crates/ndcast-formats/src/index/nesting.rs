//! How a pickle's tensors are nested in dicts, lists and objects.

use std::ops::Range;

/// A dict, a list or an object that holds some of a file's tensors.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Container {
    /// What its tensors' names start with, less the dot. It is empty for the outermost.
    pub path: String,
    /// The key that leads to it from the container that holds it.
    pub key: String,
    /// The positions of its tensors among the entries.
    pub tensors: Range<usize>,
    /// The containers in it, in order. A module's own submodules are not listed.
    pub inner: Vec<Container>,
}
