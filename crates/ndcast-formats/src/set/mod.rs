//! The files of one checkpoint, opened.

#[cfg(feature = "pytorch")]
mod distributed;
mod entry_reader;
mod joined;
mod sequential;
mod shards;
#[cfg(feature = "gguf")]
mod split;

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndcast_dtype::{ByteOrder, DType};
use ndcast_shape::Layout;

pub use self::entry_reader::{Access, EntryReader};
use self::joined::Joined;
pub use self::joined::Shard;
use crate::bytes::{Data, Poll, Source};
use crate::error::{Error, Result};
use crate::index::{Container, Entry, Metadata, Value, storage_len};
use crate::limits::{self, Limit};
use crate::{Format, ReadOptions, ShardIndex, Warning, read_head};

/// A list of entries: those of one file, of the shards under an index, of the parts of a split GGUF
/// file, or of arrays in memory. Opening it reads only headers.
pub struct FileSet<'a> {
    joined: Joined<'a>,
    path: Option<PathBuf>,
    is_lone_array: bool,
}

impl FileSet<'static> {
    /// Opens a file of any format, and the other files that it names.
    ///
    /// # Errors
    /// If a file cannot be read, is in no known format, breaks its format's rules or is past a limit.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        Self::read(Source::open(path)?, options).map_err(|error| error.in_file(path))
    }
}

impl<'a> FileSet<'a> {
    /// Opens a file that is in memory.
    ///
    /// # Errors
    /// As for [`open`](FileSet::open).
    pub fn from_bytes(bytes: &'a [u8], options: &ReadOptions) -> Result<Self> {
        Self::read(Source::Bytes(bytes), options)
    }

    /// Lists arrays that are in memory, each given as a name, a dtype, a layout and its bytes.
    ///
    /// # Errors
    /// If a rank, a name or the number of arrays is past its limit.
    pub fn from_arrays<N: AsRef<str>>(
        arrays: impl Iterator<Item = (N, DType, Layout, ByteOrder, &'a [u8])>,
    ) -> Result<Self> {
        let mut joined = Joined::default();
        for (name, dtype, layout, byte_order, bytes) in arrays {
            let entry = array(dtype, layout).map_err(|error| error.in_tensor(name.as_ref()))?;
            let mut entry = entry.byte_order(byte_order).named(name.as_ref());
            entry.source = joined.sources.len() as u32;
            joined.index.push(entry)?;
            joined.sources.push(Source::Bytes(bytes));
        }
        Ok(Self::new(joined, None))
    }

    fn read(source: Source<'a>, options: &ReadOptions) -> Result<Self> {
        let (head, path) = (read_head(&source)?, source.path().map(Path::to_owned));
        let joined = match Format::ALL.iter().rfind(|format| format.is_sharded()) {
            Some(&format) if ShardIndex::recognises(&head) => {
                shards::open(&source, format, options)?
            }
            _ => read_file(Format::detect(&head, &source, false)?, source, options)?,
        };
        let set = Self::new(joined, path);
        let decoded =
            set.entries().iter().filter_map(Entry::storage_len).fold(0, u64::saturating_add);
        Limit::expansion(set.size()).check(decoded).map(|()| set)
    }

    fn new(mut joined: Joined<'a>, path: Option<PathBuf>) -> Self {
        let index = &mut joined.index;
        let is_lone_array = matches!(&index.entries[..], [only] if only.name.is_none());
        if is_lone_array {
            index.entries[0].name = joined.sources[0].stem().map(Into::into);
        }
        index.assign_keys();
        index.entries.shrink_to_fit();
        Self { joined, path, is_lone_array }
    }

    /// The format that the content was found to have. Arrays in memory have none.
    pub fn format(&self) -> Option<Format> {
        self.joined.format
    }

    /// The version or generation of the format, where it has several.
    pub fn version(&self) -> Option<&str> {
        self.joined.index.version.as_deref()
    }

    /// The entries, in the files' order.
    pub fn entries(&self) -> &[Entry] {
        &self.joined.index.entries
    }

    /// Whether the file holds one array and gives it no name.
    pub fn is_lone_array(&self) -> bool {
        self.is_lone_array
    }

    /// How the entries are nested, in a format that saves dicts and objects.
    pub fn nesting(&self) -> &Container {
        &self.joined.index.nesting
    }

    /// The metadata, as text.
    pub fn metadata(&self) -> &Metadata {
        &self.joined.index.metadata
    }

    /// The metadata in the file's order, if the format gives it types.
    pub fn typed_metadata(&self) -> &[(String, Value)] {
        &self.joined.index.typed_metadata
    }

    /// The keys of the metadata whose text only sums up a long array.
    pub fn summed_up_keys(&self) -> &[String] {
        &self.joined.index.summed_up
    }

    /// What the user should know about how the files were read.
    pub fn warnings(&self) -> &[Warning] {
        &self.joined.index.warnings
    }

    /// Whether the files hold data that neither an entry nor the metadata stands for.
    pub fn has_unread_bytes(&self) -> bool {
        self.joined.index.has_unread_bytes
    }

    /// The shards, if there is an index of them.
    pub fn shards(&self) -> &[Shard] {
        &self.joined.shards
    }

    /// The metadata of that index itself, with each value as JSON.
    pub fn index_metadata(&self) -> &Metadata {
        &self.joined.index_metadata
    }

    /// The position among the [shards](Self::shards) of the file that holds an entry.
    pub fn file_of(&self, entry: &Entry) -> usize {
        entry.source as usize
    }

    /// The path that was opened.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The path of the file that holds an entry.
    pub fn path_of(&self, entry: &Entry) -> Option<&Path> {
        self.source_of(entry).path()
    }

    /// The path of every file that was read.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let index = self.path().filter(|_| self.format().is_some_and(Format::is_sharded));
        self.joined.sources.iter().filter_map(Source::path).chain(index)
    }

    /// The size in bytes of the files that hold the tensors.
    pub fn size(&self) -> u64 {
        self.joined.sources.iter().map(Source::len).fold(0, u64::saturating_add)
    }

    /// Replaces the vector at `position` by `parts`, which are names and layouts that fill it in turn.
    ///
    /// # Errors
    /// If it is compressed or strided, or the parts are past a limit.
    pub fn cut(
        &mut self,
        position: usize,
        parts: impl Iterator<Item = (String, Layout)>,
    ) -> Result<()> {
        let index = &mut self.joined.index;
        let later = index.entries.split_off(position + 1);
        let (vector, mut start) = (index.entries.remove(position), 0);
        for (name, layout) in parts {
            let count = layout.shape().element_count();
            index.push(vector.part(start, layout)?.named(&*name))?;
            start += count;
        }
        later.into_iter().try_for_each(|entry| index.push(entry)).map(|()| index.assign_keys())
    }

    /// Gives up the files' handles, of which a process may have few. Each read then opens its file anew.
    pub fn close(&mut self) {
        self.joined.sources.iter_mut().for_each(Source::close);
    }

    /// Checks that each path still leads to the file as it was.
    ///
    /// # Errors
    /// If a file has another length or modification time.
    pub fn check_not_replaced(&self) -> Result<()> {
        self.joined.sources.iter().try_for_each(Source::check_not_replaced)
    }

    /// Prepares to read one of the entries. `poll` is called if that takes long, as it does when a
    /// checksum must be checked first.
    ///
    /// # Errors
    /// If the entry has no bytes that can be read, they are damaged, or `poll` fails.
    pub fn reader<'s>(
        &'s self,
        entry: &'s Entry,
        access: Access,
        poll: &mut Poll<'_>,
    ) -> Result<EntryReader<'s>> {
        let source = self.source_of(entry);
        let checked = self
            .joined
            .index
            .checksummed
            .iter()
            .try_for_each(|storage| storage.verify(source, poll));
        let mut open = || {
            EntryReader::open(entry, source, access, poll)
                .map_err(|error| error.in_tensor(entry.key()))
        };
        checked.and_then(|()| open()).map_err(|error| error.in_file(source.path()))
    }

    /// Where an entry's bytes lie in [its file](Self::path_of).
    ///
    /// # Errors
    /// If they are compressed, or stored in parts or in another form.
    pub fn range_of(&self, entry: &Entry) -> Result<Range<u64>> {
        entry.data()?.range().ok_or_else(|| {
            let message =
                "it is compressed, or stored in parts or in another form, so it must be read";
            Error::unsupported(message).in_tensor(entry.key())
        })
    }

    /// Lends an entry's bytes, once any checksum is checked.
    ///
    /// # Errors
    /// As for [`range_of`](Self::range_of); or if the set was opened by its path, or the checksum is wrong.
    pub fn borrow(&self, entry: &Entry) -> Result<&'a [u8]> {
        let (data, source) = (entry.data()?, self.source_of(entry));
        let &Source::Bytes(bytes) = source else {
            let message = "only a checkpoint that was opened from bytes can lend them; map the file, \
                           or read the tensor";
            return Err(Error::unsupported(message).in_tensor(entry.key()).in_file(source.path()));
        };
        let range = self.range_of(entry)?;
        for storage in self.joined.index.checksummed.iter().chain(data.storage()) {
            storage.verify(source, &mut || Ok(())).map_err(|error| error.in_tensor(entry.key()))?;
        }
        Ok(&bytes[range.start as usize..range.end as usize])
    }

    fn source_of(&self, entry: &Entry) -> &Source<'a> {
        &self.joined.sources[entry.source as usize]
    }
}

fn read_file<'a>(format: Format, source: Source<'a>, options: &ReadOptions) -> Result<Joined<'a>> {
    #[cfg(feature = "pytorch")]
    if format == Format::PyTorchDistributed {
        return distributed::open(source);
    }
    let index = format.read(&source, options)?;
    #[cfg(feature = "gguf")]
    if format == Format::Gguf
        && let Some(part) = crate::gguf::GgufPart::of(&index.metadata)?
    {
        return split::open(part, source.path(), options);
    }
    Ok(Joined { format: Some(format), index, sources: vec![source], ..Joined::default() })
}

/// The entry of an array whose source is its own bytes.
fn array(dtype: DType, layout: Layout) -> Result<Entry> {
    limits::RANK.check(layout.shape().rank() as u64)?;
    let entry =
        |range| Entry::dense(dtype, dtype.name(), layout.shape().clone(), Data::Range(range));
    let span = layout.span();
    let end = storage_len(dtype, span.end)?;
    if layout.is_contiguous(ndcast_shape::Order::C) {
        Ok(entry(storage_len(dtype, span.start)?..end))
    } else {
        entry(0..end).strided(layout, span.end)
    }
}

impl fmt::Debug for FileSet<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileSet")
            .field("format", &self.format())
            .field("entries", &self.entries())
            .finish_non_exhaustive()
    }
}
