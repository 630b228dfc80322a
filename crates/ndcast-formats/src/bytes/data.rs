//! Where an entry's stored elements are, and how to get at them.

use std::ops::Range;
use std::sync::Arc;

use super::source::{ByteReader, Source};
use super::{Poll, Storage};
use crate::error::Result;

/// The stored elements of one entry: in its byte order, and before any strides are applied.
pub(crate) enum Data {
    /// One range of the source, which threads can read side by side.
    Range(Range<u64>),
    /// One range of the content of a storage.
    View(Arc<Storage>, Range<u64>),
    #[cfg_attr(
        not(any(feature = "mindspore", feature = "nd4j", feature = "numpy", feature = "pytorch")),
        expect(dead_code)
    )]
    Transformed(Box<dyn Transform>),
}

/// Produces stored elements that are compressed, or stored in several parts.
pub(crate) trait Transform: Send + Sync {
    /// A reader of exactly the stored elements.
    ///
    /// It is read once more after the last of them, which is the moment to check a checksum. An
    /// [`Error`](crate::Error) can travel inside its `io::Error`s.
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>>;
}

impl Data {
    /// Where the elements start in the source, if they can be read from there as they are, with no
    /// checksum left to check.
    pub(crate) fn offset(&self) -> Option<u64> {
        match self {
            Self::Range(range) => Some(range.start),
            Self::View(storage, range) => (storage.is_verified() && !storage.is_deflated())
                .then(|| storage.range.start + range.start),
            Self::Transformed(_) => None,
        }
    }

    /// The bytes of the source that are the elements, whether or not their checksum is checked.
    pub(crate) fn range(&self) -> Option<Range<u64>> {
        match self {
            Self::Range(range) => Some(range.clone()),
            Self::View(storage, range) => (!storage.is_deflated())
                .then(|| storage.range.start + range.start..storage.range.start + range.end),
            Self::Transformed(_) => None,
        }
    }

    /// A range of the stored bytes, unless those have to be transformed.
    pub(crate) fn part(&self, part: Range<u64>) -> Option<Self> {
        let within = |whole: &Range<u64>| whole.start + part.start..whole.start + part.end;
        match self {
            Self::Range(range) => Some(Self::Range(within(range))),
            Self::View(storage, range) => Some(Self::View(Arc::clone(storage), within(range))),
            Self::Transformed(_) => None,
        }
    }

    pub(crate) fn storage(&self) -> Option<&Storage> {
        match self {
            Self::View(storage, _) => Some(storage),
            _ => None,
        }
    }

    /// Whether the elements are the lesser part of a storage.
    pub(crate) fn shares_storage(&self) -> bool {
        matches!(self, Self::View(storage, range) if range.end - range.start < storage.len / 2)
    }

    /// Makes the elements [seekable](Self::is_seekable) if that is worth its cost, for a reader
    /// that has no use for `unused` of their bytes. What is not checked now is checked as it is read.
    pub(crate) fn prepare(
        &self,
        unused: u64,
        source: &Source<'_>,
        poll: &mut Poll<'_>,
    ) -> Result<()> {
        let Self::View(storage, _) = self else {
            return Ok(());
        };
        if !storage.is_deflated() || self.shares_storage() {
            storage.verify(source, poll)?;
        }
        storage.waste(unused, source, poll)
    }

    /// Whether [`read_at`](Self::read_at) can be used.
    pub(crate) fn is_seekable(&self) -> bool {
        match self {
            Self::Range(_) => true,
            Self::View(storage, _) => storage.is_seekable(),
            Self::Transformed(_) => false,
        }
    }

    /// Fills `buffer` from `offset` of elements that are [seekable](Self::is_seekable).
    pub(crate) fn read_at(
        &self,
        source: &Source<'_>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        match self {
            Self::Range(range) => source.read_at(range.start + offset, buffer),
            Self::View(storage, range) => storage.read_at(source, range.start + offset, buffer),
            Self::Transformed(_) => unreachable!("transformed elements are not seekable"),
        }
    }

    pub(crate) fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>> {
        match self {
            Self::View(storage, range) => storage.view(source, range.clone()),
            Self::Range(range) => Ok(Box::new(source.window(range.clone()))),
            Self::Transformed(transform) => transform.open(source),
        }
    }
}
