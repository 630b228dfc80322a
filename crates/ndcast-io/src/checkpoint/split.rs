//! Opening a GGUF model that is split into several files, by the first of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Checkpoint;
use super::shards::MOST_OPEN;
use crate::bytes::Source;
use crate::error::{Error, Result};
use crate::formats::{Format, GgufPart, ReadOptions, read_head};
use crate::index::Index;

/// The checkpoint of a GGUF file that has been read, and of the parts that follow it, if any.
pub(super) fn open<'a>(
    source: Source<'a>,
    mut index: Index,
    options: &ReadOptions,
) -> Result<Checkpoint<'a>> {
    let mut sources = vec![source];
    match GgufPart::of(&index.metadata)? {
        None => {}
        Some(first @ GgufPart { number: 1, .. }) => join(first, &mut sources, &mut index, options)?,
        Some(GgufPart { number, count, .. }) => {
            index.warn(format_args!(
                "this is only part {number} of {count}; name the first to read them all"
            ));
        }
    }
    Ok(Checkpoint::new(Some(Format::Gguf), sources, index))
}

fn join(
    first: GgufPart,
    sources: &mut Vec<Source<'_>>,
    index: &mut Index,
    options: &ReadOptions,
) -> Result<()> {
    for number in 2..=first.count {
        let part = GgufPart { number, ..first };
        let path = sources[0].path().and_then(|path| path_of(part, first, path)).ok_or_else(|| {
            Error::unsupported(format_args!(
                "this is the first of {} parts; to find the rest it must be opened by a name that \
                 ends in {}.gguf",
                first.count,
                first.suffix()
            ))
        })?;
        let mut source = Source::open(&path)?;
        for mut entry in
            read_part(part, &source, options).map_err(|error| error.in_file(&*path))?.entries
        {
            entry.source = sources.len() as u32;
            index.push(entry)?;
        }
        if sources.len() >= MOST_OPEN {
            source.close();
        }
        sources.push(source);
    }

    let mut names = HashSet::new();
    if let Some(repeat) = index.entries.iter().find(|entry| !names.insert(entry.key())) {
        return Err(Error::malformed("two of the parts hold it").in_tensor(repeat.key()));
    }
    let (held, stated) = (index.entries.len(), first.tensor_count);
    if held as u64 != stated {
        return Err(Error::malformed(format_args!("the parts hold {held} tensors, not {stated}")));
    }
    index.metadata.retain(|key, _| !GgufPart::KEYS.contains(&&**key));
    Ok(())
}

/// The path of a `part`, if that of the `first` is named as it should be.
fn path_of(part: GgufPart, first: GgufPart, path: &Path) -> Option<PathBuf> {
    let (stem, extension) = path.file_name()?.to_str()?.rsplit_once(&first.suffix())?;
    Some(path.with_file_name(format!("{stem}{}{extension}", part.suffix())))
}

fn read_part(part: GgufPart, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
    let GgufPart { number, count, .. } = part;
    let other =
        || Error::malformed(format_args!("this is not part {number} of {count} of the model"));
    if Format::detect(&read_head(source)?, source, false)? != Format::Gguf {
        return Err(other());
    }
    let index = Format::Gguf.reader().read(source, options)?;
    if GgufPart::of(&index.metadata)? != Some(part) {
        return Err(other());
    }
    Ok(index)
}
