//! Opening a GGUF model that is split into several files, by any one of them.

use std::path::Path;

use super::joined::{Joined, Joiner};
use crate::bytes::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::gguf::GgufPart;
use crate::index::Index;
use crate::{Format, ReadOptions, read_head};

/// Opens all the parts of a model, given the one that is `named` by `path`.
pub(super) fn open(
    named: GgufPart,
    path: Option<&Path>,
    options: &ReadOptions,
) -> Result<Joined<'static>> {
    let (GgufPart { number, count, tensor_count }, suffix) = (named, named.suffix());
    let name =
        path.and_then(|path| Some((path, path.file_name()?.to_str()?.rsplit_once(&suffix)?)));
    let Some((path, (stem, extension))) = name else {
        let message = format!(
            "this is part {number} of {count}; to find the others it must be opened by a name that \
             ends in {suffix}.gguf"
        );
        return Err(Error::new(ErrorKind::Incomplete, message));
    };

    let mut joiner = Joiner::default();
    for part in (1..=count).map(|number| GgufPart { number, ..named }) {
        let name = format!("{stem}{}{extension}", part.suffix());
        let (path, source) =
            (path.with_file_name(&name), Source::open(&path.with_file_name(&name))?);
        let read = read_part(part, &source, options).map_err(|error| error.in_file(&*path))?;
        joiner.joined.index.version.clone_from(&read.version);
        joiner.add(&name, source, read)?;
    }
    let mut joined = Joined { format: Some(Format::Gguf), ..joiner.joined };
    let held = joined.index.entries.len();
    if held as u64 != tensor_count {
        return Err(Error::malformed(format_args!(
            "the parts hold {held} tensors, not {tensor_count}"
        )));
    }
    joined.index.remove_metadata(|key| GgufPart::KEYS.contains(&key));
    Ok(joined)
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
