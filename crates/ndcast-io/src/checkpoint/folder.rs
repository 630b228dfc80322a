//! Finding the checkpoint that a folder stands for.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use super::{Checkpoint, OpenOptions};
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Part, WeightsName};

/// What may stand for a folder, best first.
const CANDIDATES: [fn(WeightsName<'_>) -> bool; 4] = [
    |name| name.part == Part::Index && name.variant.is_none() && name.is_safetensors(),
    |name| name.part == Part::Index && name.variant.is_none() && !name.has_extension("bin"),
    |name| name.is_safetensors() && name.variant.is_none(),
    |name| name.is_safetensors() && !matches!(name.part, Part::Shard(..)),
];

/// What stands for a folder that has no safetensors.
const PICKLED: &[fn(WeightsName<'_>) -> bool] = &[
    #[cfg(feature = "pytorch")]
    |name| name.has_extension("bin") && name.variant.is_none() && name.part == Part::Index,
    #[cfg(feature = "pytorch")]
    |name| name.has_extension("bin") && name.variant.is_none() && name.is_usual(),
];

pub(super) fn open(folder: &Path, options: &OpenOptions) -> Result<Checkpoint<'static>> {
    let names = list(folder)?;
    let chosen = choose(&names).map_err(|error| error.in_file(folder))?;
    let mut checkpoint = options.open_file(&folder.join(chosen))?;
    warn_of_neighbours(&mut checkpoint);

    let mut own: Vec<_> = (checkpoint.files())
        .filter_map(|file| Some(file.strip_prefix(folder).ok()?.iter().next()?.to_owned()))
        .collect();
    own.sort();
    let others = names.iter().filter(|name| own.binary_search(name).is_err());
    let others = others.map(|name| name.to_string_lossy().into_owned());
    checkpoint.neighbours = Some(others.filter(|name| !name.starts_with('.')).collect());
    Ok(checkpoint)
}

/// The names in a folder, sorted.
pub(crate) fn list(folder: &Path) -> Result<Vec<OsString>> {
    let names =
        fs::read_dir(folder).and_then(|files| files.map(|file| Ok(file?.file_name())).collect());
    let mut names: Vec<_> =
        names.map_err(|error| Error::io("list the folder", error).in_file(folder))?;
    names.sort();
    Ok(names)
}

fn choose(names: &[OsString]) -> Result<&OsString> {
    let any_safetensors: fn(WeightsName<'_>) -> bool = |name| name.is_safetensors();
    for is_candidate in
        CANDIDATES.into_iter().chain([any_safetensors]).chain(PICKLED.iter().copied())
    {
        let mut found = names.iter().filter(|name| {
            let name = name.to_string_lossy();
            !name.starts_with('.') && WeightsName::parse(&name).is_some_and(is_candidate)
        });
        match (found.next(), found.next()) {
            (None, _) => {}
            (Some(only), None) => return Ok(only),
            (Some(first), Some(second)) => {
                return Err(Error::unsupported(format_args!(
                    "the folder holds both {first:?} and {second:?}; name the file to read"
                )));
            }
        }
    }
    let message = "the folder holds no shard index and no safetensors file";
    Err(Error::new(ErrorKind::UnknownFormat, message))
}

/// Warns if what was found in a folder is part of a model, or is not what a loader would take.
pub(super) fn warn_of_neighbours(checkpoint: &mut Checkpoint<'_>) {
    let Some(path) = checkpoint.path.clone() else { return };
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(name) = WeightsName::parse(&own) else { return };
    match name.part {
        Part::Shard(_, count @ 2..) => checkpoint.index.warn(format_args!(
            "{own:?} is one of {count} shards, but their index is missing, and perhaps shards too"
        )),
        Part::Index => {
            let whole = name.of(Part::Whole);
            let path = path.with_file_name(&whole);
            if path.is_file() && checkpoint.files().all(|file| file != path) {
                checkpoint.index.warn(format_args!(
                    "the folder also holds {whole:?}, which transformers loads in place of {own:?}"
                ));
            }
        }
        _ => {}
    }
}
