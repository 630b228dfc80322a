//! The stream that was the default before PyTorch 1.6: five pickles, then the storages.

use std::collections::HashMap;

use ndcast_dtype::ByteOrder;

use super::saved::{Saved, StorageId};
use super::storage::{Element, Place, Storage};
use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::pickle::Values;

/// The first pickle's number, as protocol 2 and later write it, and as protocol 1 does.
const MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
const DECIMAL_MAGIC: &[u8] = b"L119547037146038801333356";
const VERSION: u64 = 1001;

pub(super) fn recognises(head: &[u8]) -> bool {
    match head {
        // From protocol 4 on, the number is in a frame.
        [0x80, _, 0x95, _, _, _, _, _, _, _, _, rest @ ..] | [0x80, _, rest @ ..] => {
            rest.starts_with(MAGIC)
        }
        _ => head.starts_with(DECIMAL_MAGIC),
    }
}

/// What was saved, and how many bytes follow it.
pub(super) fn read(source: &Source<'_>) -> Result<(Saved, u64)> {
    let (mut values, cursor) = (Values::new(source.len()), &mut Cursor::new(source));
    let _magic = values.load(cursor)?;
    let version = values.load(cursor)?;
    if values.unsigned(version) != Some(VERSION) {
        return Err(Error::unsupported(format_args!("the stream's version is not {VERSION}")));
    }
    let _writer = values.load(cursor)?;
    let root = values.load(cursor)?;
    let keys = values.load(cursor)?;

    // The data does not say how wide its elements are. Only the persistent ids do.
    let ids = StorageId::all(&values).collect::<Result<Vec<_>>>()?;
    let by_key: HashMap<_, _> = ids.iter().rev().map(|(_, id)| (id.key, id)).collect();
    let mut stored = HashMap::new();
    let invalid = |cursor: &Cursor<'_>| cursor.malformed("the list of storages is invalid");
    for &key in values.sequence(keys).ok_or_else(|| invalid(cursor))? {
        let id = values.text(key).and_then(|key| by_key.get(key)).ok_or_else(|| invalid(cursor))?;
        let (start, storage) = (cursor.offset(), read_storage(cursor, id.element)?);
        let count = (storage.range.end - storage.range.start) / id.element.len;
        if count != id.count {
            let (key, stated) = (id.key, id.count);
            let message = format!("the storage {key:?} has {count} elements, not {stated}");
            return Err(Error::malformed(message).at(start));
        }
        stored.insert(id.key, storage);
    }

    let mut persistent = HashMap::new();
    for (value, id) in &ids {
        let missing = || cursor.malformed(format_args!("the file lacks the storage {:?}", id.key));
        persistent.insert(*value, id.resolve(stored.get(id.key).ok_or_else(missing)?)?);
    }
    Ok((Saved { values, root, pickle: Place::File, persistent }, cursor.remaining()))
}

/// Passes over a count of elements and the elements, which are little-endian on every machine.
pub(super) fn read_storage(cursor: &mut Cursor<'_>, element: Element) -> Result<Storage> {
    let count = u64::from_le_bytes(cursor.array()?);
    let range = cursor.skip(element.len_of(count))?;
    Ok(Storage { element, byte_order: ByteOrder::Little, place: Place::File, range })
}
