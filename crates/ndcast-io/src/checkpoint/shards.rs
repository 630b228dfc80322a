//! Opening a checkpoint that is several files under a JSON index.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::Checkpoint;
use crate::bytes::{Cursor, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Format, ReadOptions, ShardIndex, read_head};
use crate::index::{Index, Metadata};
use crate::limits;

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
    let listing = ShardIndex::parse(&text)?;
    let Some(folder) = source.path().and_then(Path::parent) else {
        return Err(Error::unsupported(
            "a shard index must be opened by its path, beside its shards",
        ));
    };
    let names: BTreeSet<&str> = listing.tensors().map(|(_, shard)| shard).collect();
    limits::SHARDS.check(names.len() as u64)?;

    let (mut index, mut sources, mut shards) = (Index::default(), Vec::new(), Vec::new());
    for name in names {
        let shard = Source::open(&folder.join(inside_folder(name)?))?;
        let added = add_shard(&mut index, &shard, sources.len(), options);
        let metadata;
        (format, metadata) = added.map_err(|error| error.in_file(shard.path()))?;
        sources.push(shard);
        shards.push(Shard { name: name.to_owned(), metadata });
    }
    check_listing(&mut index, &shards, &listing)?;

    Ok(Checkpoint {
        path: source.path().map(Path::to_owned),
        sharding: Sharding { shards, metadata: listing.into_metadata() },
        ..Checkpoint::new(Some(format), sources, index)
    })
}

/// A shard's name as a path, if on every system it stays inside the folder of the index.
fn inside_folder(name: &str) -> Result<&Path> {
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
    Ok(path)
}

/// Adds the entries of the shard at `position`, and returns its format and its metadata.
fn add_shard(
    index: &mut Index,
    shard: &Source<'_>,
    position: usize,
    options: &ReadOptions,
) -> Result<(Format, Metadata)> {
    let format = Format::detect(&read_head(shard)?, shard, true)?;
    let Index { entries, metadata, .. } = format.reader().read(shard, options)?;
    for mut entry in entries {
        entry.source = position as u32;
        index.push(entry)?;
    }
    for (key, value) in &metadata {
        index.metadata.entry(key.clone()).or_insert_with(|| value.clone());
    }
    Ok((format, metadata))
}

/// Every tensor that the index lists must be where it says. Those it leaves out are kept.
fn check_listing(index: &mut Index, shards: &[Shard], listing: &ShardIndex<'_>) -> Result<()> {
    let held: BTreeSet<(&str, &str)> = (index.entries.iter())
        .map(|entry| (entry.key(), &*shards[entry.source as usize].name))
        .collect();
    for (tensor, shard) in listing.tensors() {
        if !held.contains(&(tensor, shard)) {
            let message = format!("the index puts it in {shard:?}, which does not hold it");
            return Err(Error::malformed(message).in_tensor(tensor));
        }
    }
    let mut neighbours = held.iter().zip(held.iter().skip(1));
    if let Some(((tensor, first), (_, second))) = neighbours.find(|(a, b)| a.0 == b.0) {
        let message = format!("both {first:?} and {second:?} hold it");
        return Err(Error::malformed(message).in_tensor(tensor));
    }
    if let Some((tensor, _)) = held.iter().find(|(tensor, _)| !listing.lists(tensor)) {
        let count = held.len() - listing.tensors().len();
        let message = format!(
            "the index leaves out {count} of the shards' tensors, such as {tensor:?}; they are kept"
        );
        index.warn(message);
    }
    Ok(())
}

/// The file that a path stands for: itself, or a folder's shard index or only safetensors file.
pub(super) fn find_in_folder(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let names =
        fs::read_dir(path).and_then(|files| files.map(|file| Ok(file?.file_name())).collect());
    let mut names: Vec<_> =
        names.map_err(|error| Error::io("list the folder", error).in_file(path))?;
    names.sort();
    for ending in [".safetensors.index.json", ".index.json", ".safetensors"] {
        let found: Vec<_> = (names.iter())
            .filter(|name| name.to_string_lossy().to_ascii_lowercase().ends_with(ending))
            .filter(|name| {
                !name.to_string_lossy().starts_with('.')
                    && !name.to_string_lossy().ends_with(".bin.index.json")
            })
            .collect();
        match found[..] {
            [] => {}
            [only] => return Ok(path.join(only)),
            [first, second, ..] => {
                let message = format!(
                    "the folder holds both {first:?} and {second:?}; name the file to read"
                );
                return Err(Error::unsupported(message).in_file(path));
            }
        }
    }
    let message = "the folder holds no shard index and no safetensors file";
    Err(Error::new(ErrorKind::UnknownFormat, message).in_file(path))
}
