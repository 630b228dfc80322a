//! Where an entry's stored elements are, and how to get at them.

use std::io::{self, Read};
use std::ops::Range;

use crate::error::Result;
use crate::source::{Source, Stream, Window};

/// The stored elements of one entry: in its byte order, and before any strides are applied.
pub(crate) enum Data {
    /// One range of the source, which threads can read side by side.
    Range(Range<u64>),
    Decoded(Box<dyn Decoder>),
}

/// Produces stored elements that do not lie bare in one range.
pub(crate) trait Decoder: Send + Sync {
    /// A stream of exactly the stored elements.
    ///
    /// It is read once more after the last of them, which is the moment to check a checksum. An
    /// [`Error`](crate::Error) can travel inside its `io::Error`s.
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<Stream<'s>>;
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

    pub(crate) fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<Stream<'s>> {
        match self {
            Self::Range(range) => Ok(Box::new(source.window(range.clone()))),
            Self::Decoded(decoder) => decoder.open(source),
        }
    }
}

struct Slices(Vec<Range<u64>>);

impl Decoder for Slices {
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<Stream<'s>> {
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
