//! An entry's bytes, wherever they are and whatever they are compressed with.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use super::sequential::Sequential;
use crate::bytes::{Data, Poll, Source};
use crate::error::{Error, Result};
use crate::index::{Entry, storage_len};

/// How an entry's bytes will be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// All of them, in order.
    InOrder,
    /// In any order. Compressed bytes are then held in memory or in a temporary file.
    Random {
        /// How many of the stored elements are wanted.
        count: usize,
    },
}

/// Reads the bytes that an entry is [stored](Entry::stored) in. Several threads may do so at once.
pub struct EntryReader<'s> {
    entry: &'s Entry,
    source: &'s Source<'s>,
    bytes: Bytes<'s>,
}

enum Bytes<'s> {
    Memory(Cow<'s, [u8]>),
    Seekable(&'s Data),
    Sequential(Mutex<Sequential<'s>>),
}

impl<'s> EntryReader<'s> {
    pub(super) fn open(
        entry: &'s Entry,
        source: &'s Source<'s>,
        access: Access,
        poll: &mut Poll<'_>,
    ) -> Result<Self> {
        let (data, stored) = (entry.data()?, entry.stored()?);
        let len = storage_len(stored.dtype, stored.count)?;
        match access {
            Access::Random { count } => {
                data.prepare(len.saturating_sub(storage_len(stored.dtype, count)?), source, poll)?;
            }
            Access::InOrder if data.shares_storage() => data.prepare(0, source, poll)?,
            Access::InOrder => {}
        }
        let place = data.offset().zip(usize::try_from(len).ok());
        let bytes = match place.and_then(|(start, len)| source.slice(start, len)) {
            Some(bytes) => Bytes::Memory(bytes.into()),
            None if data.is_seekable() => Bytes::Seekable(data),
            None => {
                let sequential = Sequential::new(entry, data.open(source)?, len)?;
                match access {
                    Access::InOrder => Bytes::Sequential(Mutex::new(sequential)),
                    Access::Random { .. } => {
                        Bytes::Memory(sequential.into_vec(source.len(), poll)?.into())
                    }
                }
            }
        };
        Ok(Self { entry, source, bytes })
    }

    /// All the bytes, if they are in memory.
    pub fn as_slice(&self) -> Option<&[u8]> {
        if let Bytes::Memory(bytes) = &self.bytes { Some(bytes) } else { None }
    }

    /// Whether each read must start at or after the end of the one before it.
    pub fn is_sequential(&self) -> bool {
        matches!(self.bytes, Bytes::Sequential(_))
    }

    /// Fills `buffer` from `offset`, which with its length must lie within the bytes.
    ///
    /// # Errors
    /// If the read fails, or the data is damaged.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        match &self.bytes {
            Bytes::Memory(bytes) => Source::Bytes(bytes).read_at(offset, buffer),
            Bytes::Seekable(data) => data.read_at(self.source, offset, buffer),
            Bytes::Sequential(reader) => {
                reader.lock().unwrap_or_else(PoisonError::into_inner).read_at(offset, buffer)
            }
        }
        .map_err(|error: Error| error.in_tensor(self.entry.key()).in_file(self.source.path()))
    }

    /// Checks that what was read is all from one version of the file.
    ///
    /// # Errors
    /// If the file has changed since it was opened.
    pub fn check_unchanged(&self) -> Result<()> {
        self.source.check_unchanged()
    }
}

impl fmt::Debug for EntryReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EntryReader").field(self.entry).finish()
    }
}
