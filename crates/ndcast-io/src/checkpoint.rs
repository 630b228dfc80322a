//! An open file, or set of shards, and the index of its tensors.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::elements::{BLOCK_LEN, Elements};
use crate::entry::Entry;
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::index::Index;
use crate::open::OpenOptions;
use crate::source::Source;
use crate::warning::Warning;

/// A list of tensors, in a file, in several shards or in memory.
///
/// Opening one reads only headers. Elements are read when they are asked for, and several threads
/// may do so at once.
///
/// ```
/// # #[cfg(feature = "safetensors")] {
/// use ndcast_dtype::DType;
/// use ndcast_io::{Checkpoint, Format};
///
/// let header = br#"{"w":{"dtype":"I8","shape":[2],"data_offsets":[0,2]}}"#;
/// let file = [&(header.len() as u64).to_le_bytes()[..], header, &[1, 2]].concat();
///
/// let checkpoint = Checkpoint::from_bytes(&file)?;
/// assert_eq!(checkpoint.format(), Some(Format::Safetensors));
/// let [entry] = checkpoint.entries() else { unreachable!() };
/// assert_eq!((entry.key(), entry.dtype()), ("w", Some(DType::I8)));
/// assert_eq!(checkpoint.read("w")?.bytes(), [1, 2]);
/// # }
/// # Ok::<(), ndcast_io::Error>(())
/// ```
pub struct Checkpoint<'a> {
    format: Option<Format>,
    /// The one file that was indexed, or a source for each tensor held in memory.
    sources: Vec<Source<'a>>,
    pub(crate) index: Index,
    /// The positions of the entries, sorted by key.
    by_key: Vec<usize>,
    /// Whether the file holds one array and gives it no name.
    pub(crate) lone: bool,
    /// The size of the sources and the shards.
    pub(crate) stored_len: u64,
    verified: AtomicBool,
}

impl Checkpoint<'static> {
    /// Opens a file of any format, or a sharded checkpoint given by its index or its folder.
    ///
    /// # Errors
    /// As for [`OpenOptions::open`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }
}

impl<'a> Checkpoint<'a> {
    /// Opens a file of any format that is already in memory.
    ///
    /// # Errors
    /// As for [`OpenOptions::open_bytes`].
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        OpenOptions::new().open_bytes(bytes)
    }

    pub(crate) fn new(format: Option<Format>, sources: Vec<Source<'a>>, mut index: Index) -> Self {
        let lone = matches!(&index.entries[..], [only] if only.name.is_none());
        if lone {
            index.entries[0].name = sources[0].stem().map(Into::into);
        }
        index.assign_keys();
        index.entries.shrink_to_fit();
        let mut by_key: Vec<usize> = (0..index.entries.len()).collect();
        by_key.sort_unstable_by_key(|&position| index.entries[position].key());
        let all_sources = sources.iter().chain(index.shards.iter().map(|shard| &shard.source));
        let stored_len = all_sources.map(Source::len).fold(0, u64::saturating_add);
        let verified = AtomicBool::new(false);
        Self { format, sources, index, by_key, lone, stored_len, verified }
    }

    /// The format that the content was found to have. Tensors held in memory have none.
    pub fn format(&self) -> Option<Format> {
        self.format
    }

    /// The version or generation of the format, where it has several.
    pub fn version(&self) -> Option<&str> {
        self.index.version.as_deref()
    }

    /// The entries, in the file's order.
    pub fn entries(&self) -> &[Entry] {
        &self.index.entries
    }

    /// The entry with this [key](Entry::key), which is its name if no earlier entry has that too.
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.position(key).map(|position| &self.entries()[position])
    }

    /// The name of the shard that holds an entry, if the checkpoint is sharded.
    pub fn shard_of(&self, entry: &Entry) -> Option<&str> {
        Some(&self.index.shards.get(entry.shard as usize)?.name)
    }

    /// The text that the file keeps beside its tensors.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.index.metadata
    }

    /// What the user should know about how the file was read, such as a dtype that was guessed.
    pub fn warnings(&self) -> &[Warning] {
        &self.index.warnings
    }

    /// The size in bytes of all the tensors that can be read, once decoded.
    pub fn storage_len(&self) -> u64 {
        (self.entries().iter().filter_map(Entry::storage_len)).fold(0, u64::saturating_add)
    }

    /// How much room to reserve for `len` bytes made from this checkpoint. Compressed data has only
    /// its header's word for its size, so the figure is held to what the stored bytes could give.
    pub(crate) fn capacity_for(&self, len: u64) -> usize {
        let trusted = len.min(self.stored_len.saturating_mul(4));
        usize::try_from(trusted).unwrap_or(0)
    }

    pub(crate) fn position(&self, key: &str) -> Option<usize> {
        let found =
            (self.by_key).binary_search_by_key(&key, |&position| self.entries()[position].key());
        found.ok().map(|rank| self.by_key[rank])
    }

    pub(crate) fn find(&self, key: &str) -> Result<&Entry> {
        self.entry(key).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "there is no such tensor")
                .in_file(self.path())
                .in_tensor(key)
        })
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.sources.first()?.path()
    }

    /// Starts to read an entry's elements. The caller has [verified](Self::verify) the file.
    pub(crate) fn elements<'s>(&'s self, entry: &'s Entry) -> Result<Elements<'s>> {
        let shard = entry.shard as usize;
        let source = match self.index.shards.get(shard) {
            Some(shard) => &shard.source,
            None => &self.sources[shard],
        };
        Elements::new(entry, source)
    }

    pub(crate) fn verified_elements<'s>(&'s self, entry: &'s Entry) -> Result<Elements<'s>> {
        self.verify(&mut || Ok(()))?;
        self.elements(entry)
    }

    /// Checks the file's own checksum, if it has one, the first time that this is called.
    /// `poll` is called between blocks, and may stop the work.
    pub(crate) fn verify(&self, poll: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let Some(checksum) = self.index.checksum.as_ref().filter(|_| !self.verified.load(Relaxed))
        else {
            return Ok(());
        };
        let in_file = |error: Error| error.in_file(self.path());
        let mut crc = crc32fast::Hasher::new();
        let mut buffer = vec![0; BLOCK_LEN];
        for offset in checksum.range.clone().step_by(BLOCK_LEN) {
            poll()?;
            let block = &mut buffer[..(checksum.range.end - offset).min(BLOCK_LEN as u64) as usize];
            self.sources[0].read_at(offset, block).map_err(in_file)?;
            crc.update(block);
        }
        if crc.finalize() != checksum.crc32 {
            return Err(in_file(Error::malformed("the file does not match its CRC")));
        }
        self.verified.store(true, Relaxed);
        Ok(())
    }
}

impl fmt::Debug for Checkpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("format", &self.format)
            .field("entries", &self.entries())
            .field("metadata", self.metadata())
            .finish_non_exhaustive()
    }
}
