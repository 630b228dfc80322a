//! What Java's `DataOutputStream` writes: big-endian numbers, and text in modified UTF-8.

use simd_cesu8::mutf8;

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
    let bytes = cursor.bytes(len.into(), limits::NAME)?;
    (mutf8::decode_strict(&bytes).map(String::from))
        .map_err(|_| Error::malformed("text is not Java's modified UTF-8").at(start))
}

/// As `writeUTF`.
pub(super) fn put_utf(bytes: &mut Vec<u8>, text: &str) -> Result<()> {
    let encoded = mutf8::encode(text);
    limits::NAME.check(encoded.len() as u64)?;
    bytes.extend((encoded.len() as u16).to_be_bytes());
    bytes.extend(&*encoded);
    Ok(())
}
