//! Stored elements that can only be read from first to last, such as compressed ones.

use std::io::Read;

use crate::bytes::{ByteReader, Poll};
use crate::error::{Error, Result};
use crate::index::{Entry, wrong_len};

/// How many bytes are read at a time, where the caller does not say.
const BLOCK_LEN: usize = 512 << 10;

/// A reader that is held to the length that its entry's header states.
pub(super) struct Sequential<'s> {
    entry: &'s Entry,
    reader: ByteReader<'s>,
    len: u64,
    position: u64,
}

impl<'s> Sequential<'s> {
    pub(super) fn new(entry: &'s Entry, reader: ByteReader<'s>, len: u64) -> Result<Self> {
        let mut sequential = Self { entry, reader, len, position: 0 };
        // With no elements to read, this is the only chance to see the reader's end.
        sequential.fill(&mut [])?;
        Ok(sequential)
    }

    /// Fills `buffer` from `offset`, which is not before the end of the last read.
    pub(super) fn read_at(&mut self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        assert!(offset >= self.position, "sequential data is read in order");
        let mut skipped = vec![0; (offset - self.position).min(BLOCK_LEN as u64) as usize];
        while self.position < offset {
            self.fill(&mut skipped[..(offset - self.position).min(BLOCK_LEN as u64) as usize])?;
        }
        self.fill(buffer)
    }

    fn fill(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let len = self.reader.read(buffer).map_err(Error::reading)?;
            if len == 0 {
                return Err(wrong_len(self.entry, self.len, self.position));
            }
            self.position += len as u64;
            buffer = &mut buffer[len..];
        }
        if self.position == self.len && self.reader.read(&mut [0]).map_err(Error::reading)? > 0 {
            let len = self.len;
            return Err(Error::malformed(format_args!(
                "the data is longer than the {len} bytes stated"
            )));
        }
        Ok(())
    }

    /// Reads everything. Past `file_len`, memory grows as the bytes arrive, and not on the word of
    /// the header.
    pub(super) fn into_vec(mut self, file_len: u64, poll: &mut Poll<'_>) -> Result<Vec<u8>> {
        let reserve = |bytes: &mut Vec<u8>, len: u64| {
            let reserved = bytes.try_reserve(len.try_into().unwrap_or(usize::MAX));
            reserved.map_err(|error| Error::io("hold the tensor in memory", error.into()))
        };
        let mut bytes = Vec::new();
        reserve(&mut bytes, self.len.min(file_len))?;
        while self.position < self.len {
            poll()?;
            let (start, len) = (bytes.len(), (self.len - self.position).min(BLOCK_LEN as u64));
            reserve(&mut bytes, len)?;
            bytes.resize(start + len as usize, 0);
            self.fill(&mut bytes[start..])?;
        }
        Ok(bytes)
    }
}
