//! Opening a checkpoint that is several files under a JSON index.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use ndcast_shape::Shape;

use super::Checkpoint;
use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::formats::{Format, ReadOptions, ShardIndex, json, read_head};
use crate::index::{Entry, Index, Metadata};
use crate::limits;

/// How many shards are held open. macOS allows a process 256 files by default.
pub(super) const MOST_OPEN: usize = 32;

/// What a shard index says, besides where each tensor is.
#[derive(Default)]
pub(super) struct Sharding {
    pub(super) shards: Vec<Shard>,
    /// Each value is JSON.
    pub(super) metadata: Metadata,
}

pub(crate) struct Shard {
    /// Relative to the folder of the index.
    pub(crate) name: String,
    pub(crate) metadata: Metadata,
}

/// Opens the shards that the index in `source` names. If it names none, the result has `format`.
pub(super) fn open(
    source: &Source<'_>,
    mut format: Format,
    options: &ReadOptions,
) -> Result<Checkpoint<'static>> {
    let text = Cursor::new(source).bytes(source.len(), limits::HEADER)?;
    let strict = json::strict(&text)?;
    let listing = ShardIndex::parse(&strict, &text)?;
    let Some(folder) = source.path().and_then(Path::parent) else {
        return Err(Error::unsupported(
            "a shard index must be opened by its path, beside its shards",
        ));
    };
    // One file may be named in several ways, such as with `./`.
    let mut files = BTreeMap::new();
    for name in listing.tensors().map(|(_, shard)| shard).collect::<BTreeSet<_>>() {
        files.entry(inside_folder(name)?).or_insert_with(Vec::new).push(name);
        limits::SHARDS.check(files.len() as u64)?;
    }
    let mut files: Vec<_> = files.into_iter().collect();
    files.sort_by_key(|(_, names)| names[0]);

    let (mut joined, mut positions) = (Joined::default(), HashMap::new());
    for (position, (path, names)) in (0..).zip(files) {
        let mut shard = Source::open(&folder.join(path))?;
        format =
            joined.add(&shard, names[0], options).map_err(|error| error.in_file(shard.path()))?;
        if joined.sources.len() >= MOST_OPEN {
            shard.close();
        }
        joined.sources.push(shard);
        positions.extend(names.into_iter().map(|name| (name, position)));
    }
    joined.check_listing(&listing, &positions)?;

    let Joined { index, sources, shards, .. } = joined;
    Ok(Checkpoint {
        path: source.path().map(Path::to_owned),
        sharding: Sharding { shards, metadata: listing.metadata },
        ..Checkpoint::new(Some(format), sources, index)
    })
}

/// A shard's name as a path, if on every system it stays inside the folder of the index.
pub(crate) fn inside_folder(name: &str) -> Result<PathBuf> {
    let path = Path::new(name);
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if path.file_name().is_none()
        || name.contains(['\\', ':', '\0'])
        || !path.components().all(descends)
    {
        return Err(Error::malformed(format_args!(
            "the shard {name:?} is not inside the index's folder"
        )));
    }
    Ok(path.components().filter(|&part| part != Component::CurDir).collect())
}

/// The shards that have been read so far.
#[derive(Default)]
struct Joined {
    index: Index,
    sources: Vec<Source<'static>>,
    shards: Vec<Shard>,
    /// The position of the shard that holds each tensor.
    holders: HashMap<Arc<str>, u32>,
    metadata_len: u64,
}

impl Joined {
    /// Adds a shard's entries, and returns its format.
    fn add(&mut self, shard: &Source<'_>, name: &str, options: &ReadOptions) -> Result<Format> {
        let format = Format::detect(&read_head(shard)?, shard, true)?;
        let Index { entries, metadata, warnings, has_unread_bytes, .. } =
            format.read(shard, options)?;
        let position = self.shards.len() as u32;
        for mut entry in entries {
            let tensor = entry.name.clone().unwrap_or_default();
            if let Some(other) = self.holders.insert(tensor, position) {
                let other = self.shards.get(other as usize).map_or(name, |shard| &shard.name);
                let message = format!("both {other:?} and {name:?} hold it");
                return Err(Error::malformed(message).in_tensor(entry.key()));
            }
            entry.source = position;
            self.index.push(entry)?;
        }
        for (key, value) in &metadata {
            // Each pair costs more memory than its text.
            self.metadata_len += (key.len() + value.len() + 64) as u64;
            limits::HEADER.check(self.metadata_len)?;
            self.index.metadata.entry(key.clone()).or_insert_with(|| value.clone());
        }
        warnings.iter().for_each(|warning| self.index.warn(format_args!("{name:?}: {warning}")));
        self.index.has_unread_bytes |= has_unread_bytes;
        self.shards.push(Shard { name: name.to_owned(), metadata });
        Ok(format)
    }

    /// Holds the index to the shards, whose `positions` are given by name.
    fn check_listing(
        &mut self,
        listing: &ShardIndex<'_>,
        positions: &HashMap<&str, u32>,
    ) -> Result<()> {
        let unlisted = self.holders.keys().filter(|tensor| !listing.lists(tensor));
        if let Some(tensor) = unlisted.clone().min() {
            let count = unlisted.count();
            self.index.warn(format_args!(
                "the index leaves out {count} of the shards' tensors, such as {tensor:?}; they are kept"
            ));
        }
        for (tensor, shard) in listing.tensors() {
            let fault = || format!("the index puts it in {shard:?}, which does not hold it");
            match self.holders.get(tensor) {
                Some(&holder) if holder == positions[shard] => {}
                Some(_) => return Err(Error::malformed(fault()).in_tensor(tensor)),
                // Some writers list a tied weight under each of its names, and store it once.
                None => {
                    let mut entry = Entry::other("missing", Shape::scalar(), fault()).named(tensor);
                    entry.source = positions[shard];
                    self.index.push(entry)?;
                }
            }
        }
        Ok(())
    }
}
