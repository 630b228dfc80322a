//! What a reader makes of a file: its entries in order, and what else the header says.

#[cfg(feature = "pytorch")]
mod chunks;
mod entry;
mod names;
mod nesting;
mod value;

use std::collections::BTreeMap;
use std::fmt::Display;

#[cfg(feature = "pytorch")]
pub(crate) use self::chunks::check_chunks;
pub(crate) use self::entry::storage_len;
pub use self::entry::{Chunk, Entry, Stored};
pub use self::names::unique_names;
pub use self::nesting::Container;
pub use self::value::{Array, Text, Value};
use crate::bytes::{Data, Storage};
use crate::error::{Error, Result};
use crate::limits;

use crate::warning::{Warning, WarningKind};

/// The text that a file keeps beside its tensors.
pub type Metadata = BTreeMap<String, String>;

#[derive(Default)]
pub(crate) struct Index {
    pub(crate) entries: Vec<Entry>,
    pub(crate) metadata: Metadata,
    /// The format's version or generation, as its users would write it.
    pub(crate) version: Option<String>,
    pub(crate) warnings: Vec<Warning>,
    /// The metadata again, in the file's order, if the format gives it types.
    pub(crate) typed_metadata: Vec<(String, Value)>,
    /// The keys whose text only sums up a long array.
    pub(crate) summed_up: Vec<String>,
    /// The part of the file that a checksum covers. It is verified before the first tensor is read,
    /// so that listing needs only the headers.
    pub(crate) checksummed: Option<Storage>,
    /// Whether the file holds data that no entry stands for, which a conversion would lose.
    pub(crate) has_unread_bytes: bool,
    /// How many bytes follow the file's last array.
    pub(crate) rest_len: u64,
    /// How the entries are nested, in a format that saves dicts and objects.
    pub(crate) nesting: Container,
    /// The size in bytes of the entries' type names and reasons.
    pub(crate) described_len: u64,
}

impl Index {
    /// Appends an entry, within the limits, once its data is seen to be as long as its shape says.
    pub(crate) fn push(&mut self, entry: Entry) -> Result<()> {
        limits::TENSORS.check(self.entries.len() as u64 + 1)?;
        limits::NAME.check(entry.name().map_or(0, str::len) as u64)?;
        self.described_len +=
            (entry.type_name().len() + entry.unconvertible().map_or(0, str::len)) as u64;
        limits::DESCRIPTIONS.check(self.described_len)?;
        check_len(&entry).map_err(|error| match entry.name() {
            Some(name) => error.in_tensor(name),
            None => error,
        })?;
        self.entries.push(entry);
        Ok(())
    }

    pub(crate) fn warn(&mut self, kind: WarningKind, message: impl Display) {
        self.warnings.push(Warning::new(kind, message));
    }

    /// Warns of the bytes, if any, that a file has after its last array.
    #[cfg_attr(not(feature = "default"), allow(dead_code, reason = "not every format has any"))]
    pub(crate) fn warn_of_rest(&mut self, len: u64) {
        if len > 0 {
            (self.rest_len, self.has_unread_bytes) = (len, true);
            self.warn(
                WarningKind::Unread,
                format_args!("{len} bytes after the last array are ignored"),
            );
        }
    }

    /// Takes a key out of the metadata, in both its forms.
    #[cfg(feature = "gguf")]
    pub(crate) fn remove_metadata(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.metadata.retain(|key, _| !is_unwanted(key));
        self.typed_metadata.retain(|(key, _)| !is_unwanted(key));
    }

    /// Gives a key to each entry whose name is absent or a repeat.
    pub(crate) fn assign_keys(&mut self) {
        for (position, key) in unique_names(self.entries.iter().map(Entry::name)) {
            self.entries[position].key = Some(key);
        }
    }
}

fn check_len(entry: &Entry) -> Result<()> {
    let Some(dtype) = entry.dtype() else { return Ok(()) };
    storage_len(dtype, entry.shape().element_count())?;
    if !entry.chunks().is_empty() {
        return Ok(());
    }
    let (dense, stored) = (entry.as_dense()?, entry.stored()?);
    let expected = storage_len(stored.dtype, stored.count)?;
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
