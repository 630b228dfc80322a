//! Opening a checkpoint that is several files under a JSON index.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use ndcast_shape::Shape;

use super::joined::{Joined, Joiner, Shard};
use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::index::Entry;
use crate::shard_index::{ShardIndex, inside_folder};
use crate::warning::{Warning, WarningKind};
use crate::{Format, ReadOptions, json, limits, read_head};

/// Opens the shards that the index in `source` names. If it names none, the result has `format`.
pub(super) fn open(
    source: &Source<'_>,
    mut format: Format,
    options: &ReadOptions,
) -> Result<Joined<'static>> {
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

    let (mut joiner, mut positions) = (Joiner::default(), HashMap::new());
    for (position, (path, names)) in (0..).zip(files) {
        let (path, name) = (folder.join(path), names[0]);
        let mut add = |shard: Source<'static>| {
            format = Format::detect(&read_head(&shard)?, &shard, true)?;
            let read = format.read(&shard, options)?;
            joiner.add(name, shard, read)
        };
        let metadata = add(Source::open(&path)?).map_err(|error| error.in_file(&*path))?;
        joiner.joined.shards.push(Shard { name: name.to_owned(), metadata });
        positions.extend(names.into_iter().map(|name| (name, position)));
    }
    check_listing(&mut joiner, &listing, &positions)?;
    Ok(Joined { format: Some(format), index_metadata: listing.metadata, ..joiner.joined })
}

/// Holds the index to the shards, whose `positions` are given by name.
fn check_listing(
    joiner: &mut Joiner,
    listing: &ShardIndex<'_>,
    positions: &HashMap<&str, u32>,
) -> Result<()> {
    let index = &mut joiner.joined.index;
    let unlisted = joiner.holders.keys().filter(|tensor| !listing.lists(tensor));
    if let Some(tensor) = unlisted.clone().min() {
        let count = unlisted.count();
        let message = format!(
            "the index leaves out {count} of the shards' tensors, such as {tensor:?}; they are kept"
        );
        index.warnings.push(Warning::new(WarningKind::Irregular, message).about(tensor));
    }
    for (tensor, shard) in listing.tensors() {
        let fault = || format!("the index puts it in {shard:?}, which does not hold it");
        match joiner.holders.get(tensor) {
            Some(&holder) if holder == positions[shard] => {}
            Some(_) => return Err(Error::malformed(fault()).in_tensor(tensor)),
            // Some writers list a tied weight under each of its names, and store it once.
            None => {
                let mut entry = Entry::other("missing", Shape::scalar(), fault()).named(tensor);
                entry.source = positions[shard];
                index.push(entry)?;
            }
        }
    }
    Ok(())
}
