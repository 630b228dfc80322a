//! A checkpoint, and what its headers say.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ndcast_formats::{Entry, FileSet, Format, Value};
use ndcast_lazy::Expr;
use ndcast_model::quantized::Quantized;

use super::options::OpenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::warning::Warning;

/// A list of tensors, in a file, in several shards or in memory.
///
/// Opening one reads only headers. Elements are read when they are asked for, and several threads
/// may do so at once. A clone shares the open files.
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
#[derive(Clone)]
pub struct Checkpoint<'a>(pub(super) Arc<Opened<'a>>);

pub(super) struct Opened<'a> {
    pub(super) files: Arc<FileSet<'a>>,
    /// Tensors that are worked out from the files' own, and stand in their place.
    pub(super) made: Option<Made<'a>>,
    /// The positions of the entries, sorted by key.
    pub(super) by_key: Vec<usize>,
    pub(super) warnings: Vec<Warning>,
    pub(super) options: OpenOptions,
    /// The folder that it was opened by, if it was.
    pub(super) folder: Option<PathBuf>,
    /// The quantised weights, and the entry that stands for each one's values. They are found when
    /// they are first asked for.
    pub(super) weights: OnceLock<(Quantized, Vec<Entry>)>,
}

/// The entries that stand for tensors that are worked out, and the values of each.
#[derive(Default)]
pub(super) struct Made<'a> {
    pub(super) entries: Vec<Entry>,
    pub(super) values: Vec<Expr<'a>>,
    /// Whether they are another format's tensors, so that the files' name and metadata are not theirs.
    pub(super) is_foreign: bool,
    /// One for each entry, if adapters were merged.
    pub(super) histories: Vec<History>,
    /// The folder whose tokenizer takes the place of the one beside the files.
    pub(super) tokenizer: Option<PathBuf>,
}

/// What has been done to a tensor of a checkpoint into which adapters were merged.
#[derive(Clone, Copy, Default)]
pub(crate) struct History {
    pub(crate) is_decoded: bool,
    pub(crate) is_merged: bool,
}

/// One tensor of a checkpoint, by its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Slot {
    /// Among the entries.
    Stored(usize),
    /// Among the quantised weights.
    Decoded(usize),
}

impl<'a> Opened<'a> {
    pub(super) fn new(files: FileSet<'a>, options: &OpenOptions) -> Self {
        let warnings = files.warnings().iter().cloned().map(Warning::from).collect();
        Self {
            by_key: sorted_by_key(files.entries()),
            files: Arc::new(files),
            made: None,
            warnings,
            options: options.clone(),
            folder: None,
            weights: OnceLock::new(),
        }
    }

    pub(super) fn share(self) -> Checkpoint<'a> {
        Checkpoint(Arc::new(self))
    }
}

impl<'a> Checkpoint<'a> {
    /// The format that the content was found to have. Tensors held in memory have none.
    pub fn format(&self) -> Option<Format> {
        self.files().format().filter(|_| !self.is_foreign())
    }

    /// The version or generation of the format, where it has several.
    pub fn version(&self) -> Option<&str> {
        self.files().version()
    }

    /// The entries, in the file's order.
    pub fn entries(&self) -> &[Entry] {
        self.0.made.as_ref().map_or(self.files().entries(), |made| &made.entries)
    }

    /// The entry with this [key](Entry::key), which is its name if no earlier entry has that too.
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.position(key).map(|position| &self.entries()[position])
    }

    /// The name of the shard that holds an entry, if the checkpoint is sharded.
    pub fn shard_of(&self, entry: &Entry) -> Option<&str> {
        Some(&self.files().shards().get(self.files().file_of(entry))?.name)
    }

    /// The text that the file keeps beside its tensors.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        if self.is_foreign() { &NONE } else { self.files().metadata() }
    }

    /// The metadata in the file's order, if the format gives it types. Unlike the text, it has the whole
    /// of each array, such as a GGUF file's vocabulary.
    pub fn typed_metadata(&self) -> &[(String, Value)] {
        self.files().typed_metadata()
    }

    /// The value of a key of the [typed metadata](Self::typed_metadata).
    pub fn metadata_value(&self, key: &str) -> Option<&Value> {
        self.typed_metadata().iter().find(|(other, _)| other == key).map(|(_, value)| value)
    }

    /// What the user should know about how the file was read, such as a dtype that was guessed.
    pub fn warnings(&self) -> &[Warning] {
        &self.0.warnings
    }

    /// The size in bytes of all the tensors that can be read, once decoded.
    pub fn storage_len(&self) -> u64 {
        (self.entries().iter().filter_map(Entry::storage_len)).fold(0, u64::saturating_add)
    }

    /// The format that a conversion of it to `path` has, if none is named. It is that of
    /// [`Format::for_output`], except that a MindSpore checkpoint stays one in a `.ckpt` file.
    pub(crate) fn output_format(&self, path: impl AsRef<Path>) -> Result<Format> {
        let own =
            self.format().filter(|&own| Format::from_path(&path) == Some(own) && !own.is_sharded());
        Ok(Format::for_output(path, own)?)
    }

    pub(crate) fn is_foreign(&self) -> bool {
        self.0.made.as_ref().is_some_and(|made| made.is_foreign)
    }

    pub(super) fn histories(&self) -> &[History] {
        self.0.made.as_ref().map_or(&[], |made| &made.histories)
    }

    /// Whether it was quantised before adapters were merged into it.
    pub(crate) fn was_decoded(&self) -> bool {
        self.histories().iter().any(|it| it.is_decoded)
    }

    /// Whether its tensors are those of a GGUF file.
    pub(crate) fn is_gguf(&self) -> bool {
        self.format().is_some_and(|format| format.name() == "gguf")
    }

    pub(crate) fn files(&self) -> &FileSet<'a> {
        &self.0.files
    }

    /// The file that was opened: the index, if there are shards.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.files().path()
    }

    /// The name of that file, or nothing.
    pub(crate) fn file_name(&self) -> std::borrow::Cow<'_, str> {
        let own = self.path().and_then(Path::file_name).unwrap_or_default();
        if self.is_foreign() { "model.safetensors".into() } else { own.to_string_lossy() }
    }

    /// The folder that it was opened by, if it was.
    pub(crate) fn folder(&self) -> Option<&Path> {
        self.0.folder.as_deref()
    }

    pub(crate) fn options(&self) -> &OpenOptions {
        &self.0.options
    }

    /// How many bytes to reserve for a result of `len`. A header may lie about the size of
    /// compressed data, so the figure is limited by the size of the files.
    pub(crate) fn capacity_for(&self, len: u64) -> usize {
        let trusted = len.min(self.files().size().saturating_mul(4));
        usize::try_from(trusted).unwrap_or(0)
    }

    pub(crate) fn position(&self, key: &str) -> Option<usize> {
        let found =
            self.0.by_key.binary_search_by_key(&key, |&position| self.entries()[position].key());
        found.ok().map(|rank| self.0.by_key[rank])
    }

    pub(crate) fn find(&self, key: &str) -> Result<usize> {
        self.position(key).ok_or_else(|| {
            Error::new(ErrorKind::NotFound, "there is no such tensor")
                .in_file(self.path())
                .in_tensor(key)
        })
    }
}

pub(super) fn sorted_by_key(entries: &[Entry]) -> Vec<usize> {
    let mut positions = Vec::from_iter(0..entries.len());
    positions.sort_unstable_by_key(|&position| entries[position].key());
    positions
}

impl fmt::Debug for Checkpoint<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("format", &self.format())
            .field("entries", &self.entries())
            .field("metadata", self.metadata())
            .finish_non_exhaustive()
    }
}
