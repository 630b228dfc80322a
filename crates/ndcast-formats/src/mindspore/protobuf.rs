//! As much of protobuf's wire format as a checkpoint needs.

use crate::bytes::Cursor;
use crate::error::{Error, Result};

pub(super) fn read_varint(cursor: &mut Cursor<'_>) -> Result<u64> {
    let start = cursor.offset();
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let [byte] = cursor.array()?;
        if shift == 63 && byte > 1 {
            break;
        }
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(Error::malformed("a varint has more than 64 bits").at(start))
}

/// The bounds of a field that starts with its length, such as a nested message.
pub(super) struct Span {
    end: u64,
}

impl Span {
    /// Reads the length. A span that is cut short fails at the part that is missing, which can
    /// then be named.
    pub(super) fn enter(cursor: &mut Cursor<'_>) -> Result<Self> {
        let len = read_varint(cursor)?;
        Ok(Self { end: cursor.offset().saturating_add(len) })
    }

    pub(super) fn has_more(&self, cursor: &Cursor<'_>) -> Result<bool> {
        if cursor.offset() > self.end {
            return Err(Error::malformed("a field runs past the end of its message").at(self.end));
        }
        Ok(cursor.offset() < self.end)
    }

    /// The key of the message's next field that is one of `known`. Others are passed over.
    pub(super) fn next_field(&self, cursor: &mut Cursor<'_>, known: &[u8]) -> Result<Option<u8>> {
        while self.has_more(cursor)? {
            let key = read_varint(cursor)?;
            if let Some(&key) = known.iter().find(|&&known| u64::from(known) == key) {
                return Ok(Some(key));
            }
            let len = match key & 7 {
                0 => read_varint(cursor).map(|_| 0)?,
                1 => 8,
                2 => read_varint(cursor)?,
                5 => 4,
                wire => return Err(cursor.malformed(format_args!("unknown wire type {wire}"))),
            };
            cursor.skip(len)?;
        }
        Ok(None)
    }
}

/// Appends a field's key, and its value or its length.
pub(super) fn put_field(bytes: &mut Vec<u8>, key: u8, mut value: u64) {
    bytes.push(key);
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

pub(super) fn put_text(bytes: &mut Vec<u8>, key: u8, text: &str) {
    put_field(bytes, key, text.len() as u64);
    bytes.extend(text.as_bytes());
}
