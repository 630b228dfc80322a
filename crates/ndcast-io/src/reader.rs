//! What a format implements in order to be read.

use crate::error::Result;
use crate::index::Index;
use crate::open::OpenOptions;
use crate::source::Source;

/// How many of a file's first bytes [`Reader::recognises`] is given.
pub(crate) const HEAD_LEN: usize = 512;

pub(crate) trait Reader: Sync {
    /// Whether the file is meant to be in this format, even if it turns out to be damaged.
    ///
    /// `head` is the first [`HEAD_LEN`] bytes, or the whole of a shorter file. Formats are asked
    /// in the order of their table, and the first to say yes reads the file.
    fn recognises(&self, head: &[u8], source: &Source<'_>) -> bool;

    /// Lists the file from its headers, without reading the elements.
    fn read(&self, source: &Source<'_>, options: &OpenOptions) -> Result<Index>;
}
