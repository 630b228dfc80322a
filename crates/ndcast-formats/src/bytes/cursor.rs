//! Parsing headers, with every length checked against what is left and every error placed.

use std::fmt::Display;
use std::io::{self, BufReader, Read};
use std::ops::Range;

use super::source::{ByteReader, Source, Window};
use crate::error::{Error, Result};
use crate::limits::Limit;

/// A buffered position in a run of bytes whose length is known.
pub(crate) struct Cursor<'s> {
    input: Input<'s>,
    offset: u64,
    end: u64,
}

enum Input<'s> {
    Seekable(BufReader<Window<'s>>),
    Sequential(BufReader<ByteReader<'s>>),
}

#[cfg_attr(
    not(feature = "default"),
    allow(dead_code, reason = "each format needs only some of these")
)]
impl<'s> Cursor<'s> {
    /// Starts at the first byte of `source`.
    pub(crate) fn new(source: &'s Source<'s>) -> Self {
        Self::within(source, 0..source.len())
    }

    /// Covers only `range`. Offsets still count from the start of `source`.
    pub(crate) fn within(source: &'s Source<'s>, range: Range<u64>) -> Self {
        Self {
            offset: range.start,
            end: range.end.max(range.start),
            input: Input::Seekable(BufReader::new(source.window(range))),
        }
    }

    /// Covers a decoded stream that is said to hold `len` bytes. Offsets count from its start.
    pub(crate) fn over(stream: ByteReader<'s>, len: u64) -> Self {
        Self {
            input: Input::Sequential(BufReader::with_capacity(512, stream)),
            offset: 0,
            end: len,
        }
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn remaining(&self) -> u64 {
        self.end - self.offset
    }

    /// A breach of the format, found at the current offset.
    pub(crate) fn malformed(&self, message: impl Display) -> Error {
        Error::malformed(message).at(self.offset)
    }

    /// The next `N` bytes, as for `u32::from_le_bytes(cursor.array()?)`.
    pub(crate) fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    pub(crate) fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        self.advance(buffer.len() as u64, |input| input.reader().read_exact(buffer))
    }

    /// The next `len` bytes. Memory grows as they arrive, not on the word of `len`.
    pub(crate) fn bytes(&mut self, len: u64, limit: Limit) -> Result<Vec<u8>> {
        limit.check(len).map_err(|error| error.at(self.offset))?;
        let mut bytes = Vec::with_capacity(len.min(4096) as usize);
        self.advance(len, |input| {
            all_of(len, input.reader().take(len).read_to_end(&mut bytes)? as u64)
        })?;
        Ok(bytes)
    }

    /// The next `len` bytes, which must be UTF-8.
    pub(crate) fn text(&mut self, len: u64, limit: Limit) -> Result<String> {
        let start = self.offset;
        String::from_utf8(self.bytes(len, limit)?).map_err(|error| {
            let valid = error.utf8_error().valid_up_to() as u64;
            Error::malformed("text is not UTF-8").at(start + valid)
        })
    }

    /// Passes over the next `len` bytes, and says where they lie.
    pub(crate) fn skip(&mut self, len: u64) -> Result<Range<u64>> {
        let start = self.offset;
        self.advance(len, |input| match input {
            Input::Seekable(reader) => {
                reader.seek_relative(len.try_into().map_err(io::Error::other)?)
            }
            Input::Sequential(reader) => {
                all_of(len, io::copy(&mut reader.take(len), &mut io::sink())?)
            }
        })?;
        Ok(start..self.offset)
    }

    fn advance(
        &mut self,
        len: u64,
        read: impl FnOnce(&mut Input<'s>) -> io::Result<()>,
    ) -> Result<()> {
        let left = self.remaining();
        if len > left {
            return Err(self.malformed(format_args!(
                "cut short: expected {len} more bytes, but {left} are left"
            )));
        }
        read(&mut self.input).map_err(|error| Error::reading(error).at(self.offset))?;
        self.offset += len;
        Ok(())
    }
}

impl Input<'_> {
    fn reader(&mut self) -> &mut dyn Read {
        match self {
            Self::Seekable(reader) => reader,
            Self::Sequential(reader) => reader,
        }
    }
}

/// Fails unless a read gave all the bytes that were `wanted`.
fn all_of(wanted: u64, read: u64) -> io::Result<()> {
    if read < wanted {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok(())
}
