//! Where an entry's stored elements are, and how to get at them.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use super::source::{ByteReader, Source, Window};
use super::{Poll, Storage};
use crate::error::Result;

/// The stored elements of one entry: in its byte order, and before any strides are applied.
pub(crate) enum Data {
    /// One range of the source, which threads can read side by side.
    Range(Range<u64>),
    /// One range of the content of a storage.
    View(Arc<Storage>, Range<u64>),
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
    pub(crate) fn decoded(decoder: impl Decoder + 'static) -> Self {
        Self::Decoded(Box::new(decoder))
    }

    /// The bytes of `ranges`, joined.
    pub(crate) fn slices(ranges: Vec<Range<u64>>) -> Self {
        match &ranges[..] {
            [only] => Self::Range(only.clone()),
            _ => Self::decoded(Slices(ranges)),
        }
    }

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

struct Slices(Vec<Range<u64>>);

impl Decoder for Slices {
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>> {
        Ok(Box::new(Joined { source, current: source.window(0..0), later: self.0.iter() }))
    }
}

struct Joined<'s> {
    source: &'s Source<'s>,
    current: Window<'s>,
    later: std::slice::Iter<'s, Range<u64>>,
}

impl Read for Joined<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.current.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            match self.later.next() {
                Some(range) => self.current = self.source.window(range.clone()),
                None => return Ok(0),
            }
        }
    }
}
