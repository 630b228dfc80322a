//! An open file, set of shards or model folder, and the index of its tensors.

mod config;
mod folder;
mod model;
mod networks;
mod open;
mod quantized;
mod read;
mod shards;
#[cfg(feature = "gguf")]
mod split;
mod unfinished;
mod views;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ndcast_dtype::DType;
use ndcast_shape::Layout;

pub(crate) use self::config::Config;
pub(crate) use self::folder::list as list_folder;
pub use self::model::Model;
pub(crate) use self::model::{Asset, CONFIG_NAME};
pub use self::open::OpenOptions;
pub(crate) use self::shards::inside_folder;
use self::shards::{Shard, Sharding};
pub(crate) use self::unfinished::{ADDED_LIST, OLD_FILES, check_finished, unfinished};
pub use self::views::Location;
use crate::blocks::scaled::Unpacked;
use crate::blocks::{Cast, Elements, Producer, Rules};
use crate::bytes::{Poll, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Format;
use crate::index::quantized::Quantized;
use crate::index::{Entry, Index, Metadata};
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
    /// The file that was opened: the index, if there are shards.
    path: Option<PathBuf>,
    /// What holds the entries: one file, the shards, or the bytes of each tensor in memory.
    sources: Vec<Source<'a>>,
    sharding: Sharding,
    index: Index,
    /// The positions of the entries, sorted by key.
    by_key: Vec<usize>,
    is_lone_array: bool,
    /// What it was opened with.
    options: OpenOptions,
    /// Found when it is first asked for.
    quantized: OnceLock<Quantized>,
    /// The folder that it was opened by, if it was, and the model in that once it is asked for.
    folder: Option<(PathBuf, OnceLock<Model>)>,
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

    fn new(format: Option<Format>, sources: Vec<Source<'a>>, mut index: Index) -> Self {
        let is_lone_array = matches!(&index.entries[..], [only] if only.name.is_none());
        if is_lone_array {
            index.entries[0].name = sources[0].stem().map(Into::into);
        }
        index.assign_keys();
        index.entries.shrink_to_fit();
        let mut by_key: Vec<usize> = (0..index.entries.len()).collect();
        by_key.sort_unstable_by_key(|&position| index.entries[position].key());
        let path = sources.first().and_then(Source::path).map(Path::to_owned);
        Self {
            format,
            path,
            sources,
            sharding: Sharding::default(),
            index,
            by_key,
            is_lone_array,
            folder: None,
            options: OpenOptions::new(),
            quantized: OnceLock::new(),
        }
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
        Some(&self.shards().get(entry.source as usize)?.name)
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

    /// Whether the file holds one array and gives it no name.
    pub(crate) fn is_lone_array(&self) -> bool {
        self.is_lone_array
    }

    /// The shards, if the checkpoint has an index of them, in the order of its sources.
    pub(crate) fn shards(&self) -> &[Shard] {
        &self.sharding.shards
    }

    /// The metadata of the shard index itself, with each value as JSON.
    pub(crate) fn index_metadata(&self) -> &Metadata {
        &self.sharding.metadata
    }

    /// The folder that it was opened by, if it was.
    pub(crate) fn folder(&self) -> Option<&Path> {
        self.folder.as_ref().map(|(path, _)| &**path)
    }

    /// The whole model that it is part of, if it was opened by its folder.
    pub(crate) fn model(&self) -> Result<Option<&Model>> {
        let Some((folder, model)) = &self.folder else { return Ok(None) };
        if model.get().is_none() {
            let _ = model.set(self.options.open_model(folder)?);
        }
        Ok(model.get())
    }

    /// The format that a conversion of it to `path` has, if none is named. It is that of
    /// [`Format::for_output`], except that a MindSpore checkpoint stays one in a `.ckpt` file.
    ///
    /// # Errors
    /// As for [`Format::for_output`].
    pub fn output_format(&self, path: impl AsRef<Path>) -> Result<Format> {
        let own =
            self.format.filter(|&own| Format::from_path(&path) == Some(own) && !own.is_sharded());
        Format::for_output(path, own)
    }

    pub(crate) fn conversion_warnings(&self) -> &[Warning] {
        &self.index.conversion_warnings
    }

    pub(crate) fn has_unread_bytes(&self) -> bool {
        self.index.has_unread_bytes
    }

    pub(crate) fn check_unchanged(&self) -> Result<()> {
        self.sources.iter().try_for_each(Source::check_not_replaced)
    }

    /// Every file that it was read from.
    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        let index = self.path().filter(|_| self.format.is_some_and(Format::is_sharded));
        self.sources.iter().filter_map(Source::path).chain(index)
    }

    /// The size in bytes of the files that hold the tensors.
    fn stored_len(&self) -> u64 {
        self.sources.iter().map(Source::len).fold(0, u64::saturating_add)
    }

    /// How many bytes to reserve for a result of `len`. A header may lie about the size of
    /// compressed data, so the figure is limited by the size of the files.
    pub(crate) fn capacity_for(&self, len: u64) -> usize {
        let trusted = len.min(self.stored_len().saturating_mul(4));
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

    /// The entry, if it is this checkpoint's own.
    pub(crate) fn own(&self, entry: &Entry) -> Result<&Entry> {
        let stored = self.entry(entry.key()).filter(|own| std::ptr::eq(*own, entry));
        let decoded =
            || self.find_decoded(entry.key()).ok().filter(|own| std::ptr::eq(*own, entry));
        stored.or_else(decoded).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "the entry is another checkpoint's")
                .in_tensor(entry.key())
        })
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Prepares to read an entry, or a `view` of it, through a cast. `poll` is called if that takes
    /// long, as it does when a checksum of the whole file must be checked first.
    fn elements<'s>(
        &'s self,
        entry: &'s Entry,
        view: Option<&Layout>,
        cast: Cast,
        poll: &mut Poll<'_>,
    ) -> Result<Elements<'s>> {
        let source = &self.sources[entry.source as usize];
        if let Some(storage) = &self.index.checksummed {
            storage.verify(source, poll).map_err(|error| error.in_file(source.path()))?;
        }
        Elements::open(entry, source, view, cast, poll)
    }

    /// As [`elements`](Self::elements), for an entry that may stand for a quantised weight.
    pub(crate) fn values<'s>(
        &'s self,
        entry: &'s Entry,
        view: Option<&Layout>,
        cast: Cast,
        poll: &mut Poll<'_>,
    ) -> Result<Box<dyn Producer + 's>> {
        let blocks = entry.is_decoded().then(|| self.entry(entry.key())?.packed()).flatten();
        Ok(if let Some(packed) = blocks {
            let scale =
                self.quantized().weight(entry.key()).and_then(|weight| weight.keys().nth(1));
            let multipliers = scale.map_or(Ok(Vec::new()), |key| self.read_vec(key))?;
            let source = &self.sources[entry.source as usize];
            Box::new(Unpacked::new(entry, packed, source, multipliers, cast)?)
        } else if entry.is_decoded() {
            Box::new(self.decoded(entry.key(), cast, poll)?)
        } else {
            Box::new(self.elements(entry, view, cast, poll)?)
        })
    }

    fn rules(&self) -> Rules {
        self.options.rules
    }

    /// Prepares to read an entry as `dtype`, or else as it is.
    pub(crate) fn values_as<'s>(
        &'s self,
        entry: &'s Entry,
        dtype: Option<DType>,
    ) -> Result<Box<dyn Producer + 's>> {
        let from = entry.source_dtype().map_err(|error| error.in_file(self.path()))?;
        let cast = Cast::new(from, dtype.or(entry.dtype()).unwrap_or(from), self.rules());
        self.values(
            entry,
            None,
            cast.map_err(|error| error.in_tensor(entry.key()))?,
            &mut || Ok(()),
        )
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
