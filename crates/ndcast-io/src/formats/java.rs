//! What Java's `DataOutputStream` writes: big-endian numbers, and text in modified UTF-8.

use crate::bytes::Cursor;
use crate::error::{Error, Result};
use crate::limits;

pub(super) fn read_i32(cursor: &mut Cursor<'_>) -> Result<i32> {
    cursor.array().map(i32::from_be_bytes)
}

/// An `int` that counts something.
pub(super) fn read_count(cursor: &mut Cursor<'_>) -> Result<u64> {
    let start = cursor.offset();
    let count = read_i32(cursor)?;
    u64::try_from(count).map_err(|_| Error::malformed(format_args!("a count is {count}")).at(start))
}

/// As `readUTF`: a length, then UTF-16 code units of one to three bytes each.
pub(super) fn read_utf(cursor: &mut Cursor<'_>) -> Result<String> {
    let start = cursor.offset();
    let len = u16::from_be_bytes(cursor.array()?);
    decode(&cursor.bytes(len.into(), limits::NAME)?)
        .ok_or_else(|| Error::malformed("text is not Java's modified UTF-8").at(start))
}

fn decode(mut bytes: &[u8]) -> Option<String> {
    let low = |byte: u8| u16::from(byte & 0x3f);
    let mut units = Vec::with_capacity(bytes.len());
    while !bytes.is_empty() {
        let (unit, len) = match *bytes {
            [a @ ..0x80, ..] => (a.into(), 1),
            [a @ 0xc0..0xe0, b @ 0x80..0xc0, ..] => (low(a) << 6 | low(b), 2),
            [a @ 0xe0..0xf0, b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
                (u16::from(a) << 12 | low(b) << 6 | low(c), 3)
            }
            _ => return None,
        };
        units.push(unit);
        bytes = &bytes[len..];
    }
    String::from_utf16(&units).ok()
}

/// As `writeUTF`.
pub(super) fn put_utf(bytes: &mut Vec<u8>, text: &str) -> Result<()> {
    let low = |bits: u16| 0x80 | (bits & 0x3f) as u8;
    let mut encoded = Vec::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match unit {
            1..0x80 => encoded.push(unit as u8),
            0 | 0x80..0x800 => encoded.extend([0xc0 | (unit >> 6) as u8, low(unit)]),
            _ => encoded.extend([0xe0 | (unit >> 12) as u8, low(unit >> 6), low(unit)]),
        }
    }
    limits::NAME.check(encoded.len() as u64)?;
    bytes.extend((encoded.len() as u16).to_be_bytes());
    bytes.extend(encoded);
    Ok(())
}
