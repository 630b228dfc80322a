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
    #[cfg_attr(not(any(feature = "nd4j", feature = "numpy")), expect(dead_code))]
    View(Arc<Storage>, Range<u64>),
    #[cfg_attr(
        not(any(feature = "mindspore", feature = "nd4j", feature = "numpy")),
        expect(dead_code)
    )]
    Decoded(Box<dyn Decoder>),
}

/// Produces stored elements that are compressed, or stored in several parts.
pub(crate) trait Decoder: Send + Sync {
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
            Self::View(storage, range) => (storage.is_verified() && !storage.deflated)
                .then(|| storage.range.start + range.start),
            Self::Decoded(_) => None,
        }
    }

    /// The bytes of the source that are the elements, whether or not their checksum is checked.
    pub(crate) fn range(&self) -> Option<Range<u64>> {
        match self {
            Self::Range(range) => Some(range.clone()),
            Self::View(storage, range) => (!storage.deflated)
                .then(|| storage.range.start + range.start..storage.range.start + range.end),
            Self::Decoded(_) => None,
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

    /// Checks the storage's checksum now, if that gives the elements an [offset](Self::offset).
    /// Otherwise it is checked as they are read.
    pub(crate) fn verify(&self, source: &Source<'_>, poll: &mut Poll<'_>) -> Result<()> {
        match self {
            Self::View(storage, _) if !storage.deflated => storage.verify(source, poll),
            _ => Ok(()),
        }
    }

    pub(crate) fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>> {
        match self {
            Self::View(storage, range) => storage.view(source, range.clone()),
            Self::Range(range) => Ok(Box::new(source.window(range.clone()))),
            Self::Decoded(decoder) => decoder.open(source),
        }
    }
}
