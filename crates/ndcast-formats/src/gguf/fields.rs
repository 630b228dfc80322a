//! The numbers and strings of a header, whose byte order and widths depend on the file.

use ndcast_dtype::ByteOrder;

use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::limits::{self, Limit};

pub(super) const MAGIC: &[u8] = b"GGUF";

pub(super) struct Fields<'s> {
    pub(super) cursor: Cursor<'s>,
    pub(super) version: u32,
    pub(super) byte_order: ByteOrder,
}

impl<'s> Fields<'s> {
    /// Starts after the magic and the version, which alone shows the byte order.
    pub(super) fn new(source: &'s Source<'s>) -> Result<Self> {
        let mut cursor = Cursor::new(source);
        cursor.skip(MAGIC.len() as u64)?;
        let (version, byte_order) = match cursor.array()? {
            [version @ 1..=3, 0, 0, 0] => (version, ByteOrder::Little),
            [0, 0, 0, version @ 1..=3] => (version, ByteOrder::Big),
            bytes => {
                let version = u32::from_le_bytes(bytes).min(u32::from_be_bytes(bytes));
                let message = format!("GGUF version {version} is not supported; 1 to 3 are");
                return Err(Error::unsupported(message).at(MAGIC.len() as u64));
            }
        };
        Ok(Self { cursor, version: version.into(), byte_order })
    }

    /// The next number's bytes, little-endian.
    pub(super) fn number<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = self.cursor.array()?;
        if self.byte_order == ByteOrder::Big {
            bytes.reverse();
        }
        Ok(bytes)
    }

    pub(super) fn u32(&mut self) -> Result<u32> {
        self.number().map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self) -> Result<u64> {
        self.number().map(u64::from_le_bytes)
    }

    /// A length or an extent.
    pub(super) fn count(&mut self) -> Result<u64> {
        if self.version == 1 { self.u32().map(u64::from) } else { self.u64() }
    }

    pub(super) fn count_within(&mut self, limit: Limit) -> Result<u64> {
        let (start, count) = (self.cursor.offset(), self.count()?);
        limit.check(count).map(|()| count).map_err(|error| error.at(start))
    }

    /// The key of some metadata, or the name of a tensor.
    pub(super) fn name(&mut self) -> Result<String> {
        let len = self.count()?;
        self.check_room(len.min(limits::NAME.max))?;
        self.cursor.text(len, limits::NAME)
    }

    /// Fails if `len` more bytes would take the header past its limit.
    pub(super) fn check_room(&self, len: u64) -> Result<()> {
        let offset = self.cursor.offset();
        limits::HEADER.check(offset.saturating_add(len)).map_err(|error| error.at(offset))
    }
}
