//! What a reader makes of a file: its entries in order, and what else the header says.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Range;

use crate::data::Data;
use crate::entry::{self, Entry};
use crate::error::{Error, Result};
use crate::source::Source;
use crate::warning::Warning;
use crate::{limits, names};

pub(crate) type Metadata = BTreeMap<String, String>;

#[derive(Default)]
pub(crate) struct Index {
    pub(crate) entries: Vec<Entry>,
    pub(crate) metadata: Metadata,
    /// The format's version or generation, as its users would write it.
    pub(crate) version: Option<String>,
    pub(crate) warnings: Vec<Warning>,
    /// Checked before the first tensor is read, so that listing needs only the headers.
    pub(crate) checksum: Option<Checksum>,
    /// The files that hold the entries, where they are not the file that was indexed.
    pub(crate) shards: Vec<Shard>,
    /// The metadata of the shard index itself, with each value as JSON.
    pub(crate) shard_metadata: Metadata,
}

/// The CRC-32 that a range of the file should have.
pub(crate) struct Checksum {
    pub(crate) range: Range<u64>,
    pub(crate) crc32: u32,
}

pub(crate) struct Shard {
    /// Relative to the folder of the shard index.
    pub(crate) name: String,
    pub(crate) source: Source<'static>,
    pub(crate) metadata: Metadata,
}

impl Index {
    /// Appends an entry, within the limits, once its data is seen to be as long as its shape says.
    pub(crate) fn push(&mut self, entry: Entry) -> Result<()> {
        limits::TENSORS.check(self.entries.len() as u64 + 1)?;
        limits::NAME.check(entry.name().map_or(0, str::len) as u64)?;
        check_len(&entry).map_err(|error| match entry.name() {
            Some(name) => error.in_tensor(name),
            None => error,
        })?;
        self.entries.push(entry);
        Ok(())
    }

    pub(crate) fn warn(&mut self, message: impl Display) {
        self.warnings.push(Warning::new(message));
    }

    /// Warns of the bytes, if any, that a file has after its last array.
    pub(crate) fn warn_of_rest(&mut self, len: u64) {
        if len > 0 {
            self.warn(format_args!("{len} bytes after the last array are ignored"));
        }
    }

    /// Gives a key to each entry whose name is absent or a repeat.
    pub(crate) fn assign_keys(&mut self) {
        for (position, key) in names::replacements(self.entries.iter().map(Entry::name)) {
            self.entries[position].key = Some(key);
        }
    }
}

fn check_len(entry: &Entry) -> Result<()> {
    let Ok(dense) = entry.as_dense() else {
        return Ok(());
    };
    let (dtype, shape) = (dense.dtype, entry.shape());
    let expected = entry::storage_len(dtype, shape.element_count())?;
    let expected = match &dense.strided {
        Some(strided) => entry::storage_len(dtype, strided.stored_count)?,
        None => expected,
    };
    match &dense.data {
        Data::Range(range) if range.end - range.start != expected => {
            let actual = range.end - range.start;
            Err(wrong_len(entry, expected, actual).at(range.start))
        }
        _ => Ok(()),
    }
}

/// The error for an entry whose data is not as long as its header says.
pub(crate) fn wrong_len(entry: &Entry, expected: u64, actual: u64) -> Error {
    let (type_name, extents) = (entry.type_name(), entry.shape().extents());
    Error::malformed(format_args!(
        "{type_name} of shape {extents:?} needs {expected} bytes of data, but has {actual}"
    ))
}
