//! The tar container of PyTorch's first releases, with members for storages, tensors and the object.

use std::collections::HashMap;
use std::ops::Range;

use super::legacy::read_storage;
use super::saved::{Persistent, Saved};
use super::storage::{Element, Place, Storage};
use super::view::View;
use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::limits::{self, Limit};
use crate::pickle::{Id, Values};

const BLOCK_LEN: u64 = 512;
const NAMES: [&str; 3] = ["storages", "tensors", "pickle"];
/// PyTorch writes four members and NeMo a few more, each perhaps after an extended header.
const MOST_HEADERS: usize = 256;
/// What `torch.save` wrote, within a `.nemo` archive.
const NEMO_WEIGHTS: &str = "model_weights.ckpt";
const EXTENDED_HEADER: Limit = Limit::new(1 << 16, "bytes in a tar's extended header");

pub(super) fn recognises(head: &[u8], source: &Source<'_>) -> bool {
    // The members before a cut are enough to tell, so that reading can report the cut.
    let mut found = HashMap::new();
    head.get(257..262) == Some(b"ustar") && {
        let _ = list(source, &mut found);
        found.contains_key("pickle") && found.contains_key("sys_info")
            || NAMES.iter().all(|&name| found.contains_key(name))
            || is_nemo(&found)
    }
}

fn is_nemo(members: &HashMap<String, Range<u64>>) -> bool {
    members.contains_key("model_config.yaml")
}

/// Where the weights are, if the tar is one of NeMo's.
pub(super) fn nemo_weights(source: &Source<'_>) -> Result<Option<Range<u64>>> {
    let mut members = HashMap::new();
    list(source, &mut members)?;
    match members.remove(NEMO_WEIGHTS) {
        None if is_nemo(&members) => Err(Error::unsupported(format_args!(
            "this NeMo archive has no {NEMO_WEIGHTS}, so its weights may be cut among ranks; unpack it"
        ))),
        weights => Ok(weights),
    }
}

/// Adds the first members to `found`, by name.
fn list(source: &Source<'_>, found: &mut HashMap<String, Range<u64>>) -> Result<()> {
    let (mut cursor, mut extended_len) = (Cursor::new(source), None);
    for _ in 0..MOST_HEADERS {
        if cursor.remaining() == 0 {
            break;
        }
        let start = cursor.offset();
        let header: [u8; BLOCK_LEN as usize] = cursor.array()?;
        if header[0] == 0 {
            break;
        }
        let len = extended_len.take().or_else(|| number(&header[124..136]));
        let len =
            len.ok_or_else(|| Error::malformed("a tar header's size is invalid").at(start))?;
        if header[156] == b'x' {
            extended_len = stated_size(&cursor.bytes(len, EXTENDED_HEADER)?);
        } else {
            let name = header[..100].split(|&byte| byte == 0).next().unwrap_or_default();
            let name = name.strip_prefix(b"./").unwrap_or(name);
            found.insert(String::from_utf8_lossy(name).into_owned(), cursor.skip(len)?);
        }
        cursor.skip((len.wrapping_neg() % BLOCK_LEN).min(cursor.remaining()))?;
    }
    Ok(())
}

/// A header's number, which is in octal.
fn number(field: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(field).ok()?.trim_matches([' ', '\0']), 8).ok()
}

/// The size in an extended header, which a member of 8 GiB or more needs.
fn stated_size(records: &[u8]) -> Option<u64> {
    let size = |line: &str| line.split_once(' ')?.1.strip_prefix("size=")?.parse().ok();
    String::from_utf8_lossy(records).lines().find_map(size)
}

pub(super) fn read(source: &Source<'_>) -> Result<Saved> {
    let mut members = HashMap::new();
    list(source, &mut members)?;
    let [storages, tensors, pickle] = NAMES.map(|name| match members.get(name) {
        Some(range) => Ok(Cursor::within(source, range.clone())),
        None => Err(Error::malformed(format_args!("the tar lacks the member {name:?}"))),
    });
    let mut reader = Reader { values: Values::new(source.len()), by_key: HashMap::new() };
    reader.read_storages(&mut storages?)?;
    reader.read_tensors(&mut tensors?)?;
    let Reader { mut values, by_key } = reader;
    let root = values.load(&mut pickle?)?;

    let mut persistent = HashMap::new();
    // A tuple stands for a class, and anything else is a key, written as text.
    for (id, identity) in values.persistent().filter(|&(_, id)| values.sequence(id).is_none()) {
        let key = values.text(identity).and_then(|key| key.parse().ok());
        let found = key.or(values.unsigned(identity)).and_then(|key| by_key.get(&key));
        let missing = || Error::malformed("a persistent id is of no storage or tensor of the tar");
        persistent.insert(id, found.ok_or_else(missing)?.clone());
    }
    Ok(Saved { values, root, pickle: Place::File, persistent })
}

struct Reader {
    values: Values,
    by_key: HashMap<u64, Persistent>,
}

impl Reader {
    fn read_storages(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        for _ in 0..self.count(cursor)? {
            let record = self.values.load(cursor)?;
            let [key, _device, class] = self.fields(record, cursor)?;
            let storage = read_storage(cursor, Element::of_storage(&self.values, class)?)?;
            self.by_key.insert(self.number(key, cursor)?, Persistent::Storage(storage));
        }
        let views = self.values.load(cursor)?;
        for &view in self.values.sequence(views).ok_or_else(|| invalid(cursor))? {
            let [key, whole, offset, count] = self.fields(view, cursor)?;
            let whole = self.storage(whole, cursor)?;
            let (offset, count) = (self.number(offset, cursor)?, self.number(count, cursor)?);
            let part = whole.part(whole.element, offset, count)?;
            self.by_key.insert(self.number(key, cursor)?, Persistent::Storage(part));
        }
        Ok(())
    }

    fn read_tensors(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        for _ in 0..self.count(cursor)? {
            let record = self.values.load(cursor)?;
            let [key, storage, _class] = self.fields(record, cursor)?;
            let rank = u32::from_le_bytes(cursor.array()?);
            limits::RANK.check(rank.into()).map_err(|error| error.at(cursor.offset()))?;
            cursor.skip(4)?;
            let mut word = || cursor.array().map(u64::from_le_bytes);
            let extents = (0..rank).map(|_| word()).collect::<Result<Vec<_>>>()?;
            let strides = (0..rank).map(|_| word()).collect::<Result<Vec<_>>>()?;
            let offset = word()?;
            let view = View::new(self.storage(storage, cursor)?.clone(), offset, extents, strides);
            self.by_key.insert(self.number(key, cursor)?, Persistent::Tensor(view));
        }
        Ok(())
    }

    fn count(&mut self, cursor: &mut Cursor<'_>) -> Result<u64> {
        let count = self.values.load(cursor)?;
        let count = self.number(count, cursor)?;
        limits::TENSORS.check(count).map(|()| count)
    }

    fn fields<const N: usize>(&self, record: Id, cursor: &Cursor<'_>) -> Result<[Id; N]> {
        let fields = self.values.sequence(record).and_then(|fields| fields.try_into().ok());
        fields.ok_or_else(|| invalid(cursor))
    }

    fn number(&self, id: Id, cursor: &Cursor<'_>) -> Result<u64> {
        self.values.unsigned(id).ok_or_else(|| invalid(cursor))
    }

    fn storage(&self, key: Id, cursor: &Cursor<'_>) -> Result<&Storage> {
        let key = self.number(key, cursor)?;
        match self.by_key.get(&key) {
            Some(Persistent::Storage(storage)) => Ok(storage),
            _ => Err(cursor.malformed(format_args!("the tar lacks the storage {key}"))),
        }
    }
}

fn invalid(cursor: &Cursor<'_>) -> Error {
    cursor.malformed("the record of a storage or a tensor that ends here is invalid")
}
