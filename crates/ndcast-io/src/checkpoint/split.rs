//! Opening a GGUF model that is split into several files, by any one of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Checkpoint;
use super::shards::MOST_OPEN;
use crate::bytes::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Format, GgufPart, ReadOptions, read_head};
use crate::index::Index;

/// The checkpoint of a GGUF file that has been read, and of the model's other parts, if any.
pub(super) fn open<'a>(
    source: Source<'a>,
    index: Index,
    options: &ReadOptions,
) -> Result<Checkpoint<'a>> {
    let Some(named) = GgufPart::of(&index.metadata)? else {
        return Ok(Checkpoint::new(Some(Format::Gguf), vec![source], index));
    };
    let (mut sources, mut index) =
        (Vec::new(), Index { version: index.version, ..Index::default() });
    for number in 1..=named.count {
        let part = GgufPart { number, ..named };
        let path = source.path().and_then(|path| path_of(part, named, path)).ok_or_else(|| {
            let (GgufPart { number, count, .. }, suffix) = (named, named.suffix());
            let message = format!(
                "this is part {number} of {count}; to find the others it must be opened by a name that \
                 ends in {suffix}.gguf"
            );
            Error::new(ErrorKind::Incomplete, message)
        })?;
        let mut source = Source::open(&path)?;
        let read = read_part(part, &source, options).map_err(|error| error.in_file(&*path))?;
        if number == 1 {
            (index.metadata, index.warnings) = (read.metadata, read.warnings);
        }
        index.has_unread_bytes |= read.has_unread_bytes;
        let is_new = |warning: &_| !index.conversion_warnings.contains(warning);
        let warnings: Vec<_> = read.conversion_warnings.into_iter().filter(is_new).collect();
        index.conversion_warnings.extend(warnings);
        for mut entry in read.entries {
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
    let (held, stated) = (index.entries.len(), named.tensor_count);
    if held as u64 != stated {
        return Err(Error::malformed(format_args!("the parts hold {held} tensors, not {stated}")));
    }
    index.metadata.retain(|key, _| !GgufPart::KEYS.contains(&&**key));
    Ok(Checkpoint::new(Some(Format::Gguf), sources, index))
}

/// The path of a `part`, if that of the `known` one is named as it should be.
fn path_of(part: GgufPart, known: GgufPart, path: &Path) -> Option<PathBuf> {
    let (stem, extension) = path.file_name()?.to_str()?.rsplit_once(&known.suffix())?;
    Some(path.with_file_name(format!("{stem}{}{extension}", part.suffix())))
}

fn read_part(part: GgufPart, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
    let GgufPart { number, count, .. } = part;
    let other =
        || Error::malformed(format_args!("this is not part {number} of {count} of the model"));
    if Format::detect(&read_head(source)?, source, false)? != Format::Gguf {
        return Err(other());
    }
    let index = Format::Gguf.read(source, options)?;
    if GgufPart::of(&index.metadata)? != Some(part) {
        return Err(other());
    }
    Ok(index)
}
