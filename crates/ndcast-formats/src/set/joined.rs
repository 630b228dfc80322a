//! The entries of one file or of several, as one list.

use std::collections::HashMap;
use std::sync::Arc;

use crate::bytes::Source;
use crate::error::{Error, Result};
use crate::index::{Index, Metadata};
use crate::limits;
use crate::table::Format;

/// How many files are held open. macOS allows a process 256 by default.
pub(super) const MOST_OPEN: usize = 32;

/// One file of a sharded checkpoint.
#[derive(Debug)]
#[non_exhaustive]
pub struct Shard {
    /// Relative to the folder of the index.
    pub name: String,
    /// Its own metadata.
    pub metadata: Metadata,
}

/// The files that have been read so far.
#[derive(Default)]
pub(super) struct Joined<'a> {
    pub(super) format: Option<Format>,
    pub(super) index: Index,
    /// What holds the entries: one file, the shards or the parts, or the bytes of each tensor.
    pub(super) sources: Vec<Source<'a>>,
    pub(super) shards: Vec<Shard>,
    /// The metadata of a shard index itself, with each value as JSON.
    pub(super) index_metadata: Metadata,
}

/// Adds files to a set, and sees that no two hold one tensor.
#[derive(Default)]
pub(super) struct Joiner {
    pub(super) joined: Joined<'static>,
    /// The position of the file that holds each tensor.
    pub(super) holders: HashMap<Arc<str>, u32>,
    names: Vec<String>,
    metadata_len: u64,
}

impl Joiner {
    /// Adds a file that has been read, and gives back its metadata. Of a key, the first value counts.
    pub(super) fn add(
        &mut self,
        name: &str,
        mut source: Source<'static>,
        read: Index,
    ) -> Result<Metadata> {
        let Joined { index, sources, .. } = &mut self.joined;
        let position = sources.len() as u32;
        self.names.push(name.to_owned());
        for mut entry in read.entries {
            if let Some(other) =
                self.holders.insert(entry.name.clone().unwrap_or_default(), position)
            {
                let message = format!(
                    "two of the parts hold it: both {:?} and {name:?}",
                    self.names[other as usize]
                );
                return Err(Error::malformed(message).in_tensor(entry.key()));
            }
            entry.source = position;
            index.push(entry)?;
        }
        let is_new = |key: &String| !index.metadata.contains_key(key);
        index.typed_metadata.extend(read.typed_metadata.into_iter().filter(|(key, _)| is_new(key)));
        index.summed_up.extend(read.summed_up.into_iter().filter(is_new));
        for (key, value) in &read.metadata {
            // Each pair costs more memory than its text.
            self.metadata_len += (key.len() + value.len() + 64) as u64;
            limits::HEADER.check(self.metadata_len)?;
            index.metadata.entry(key.clone()).or_insert_with(|| value.clone());
        }
        for mut warning in read.warnings {
            warning.message = format!("{name:?}: {}", warning.message);
            index.warnings.push(warning);
        }
        index.has_unread_bytes |= read.has_unread_bytes;
        if sources.len() >= MOST_OPEN {
            source.close();
        }
        sources.push(source);
        Ok(read.metadata)
    }
}
