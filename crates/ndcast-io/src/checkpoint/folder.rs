//! Finding the checkpoint that a folder stands for.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use ndcast_model::{DISTRIBUTED_METADATA, Part, WeightsName};

use super::opened::{Checkpoint, Opened};
use super::options::OpenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::warning::{Warning, WarningKind};

/// What may stand for a folder, best first.
const CANDIDATES: [fn(WeightsName<'_>) -> bool; 4] = [
    |name| name.part == Part::Index && name.variant.is_none() && name.is_safetensors(),
    |name| name.part == Part::Index && name.variant.is_none() && !name.has_extension("bin"),
    |name| name.is_safetensors() && name.variant.is_none(),
    |name| name.is_safetensors() && !matches!(name.part, Part::Shard(..)),
];

/// What stands for a folder that has no safetensors.
const OTHERS: &[fn(WeightsName<'_>) -> bool] = &[
    #[cfg(feature = "pytorch")]
    |name| name.has_extension("bin") && name.variant.is_none() && name.part == Part::Index,
    #[cfg(feature = "pytorch")]
    |name| name.has_extension("bin") && name.variant.is_none() && name.is_usual(),
    #[cfg(feature = "gguf")]
    |name| name.has_extension("gguf") && !matches!(name.part, Part::Shard(2.., _)),
    #[cfg(feature = "gguf")]
    |name| name.has_extension("gguf"),
];

pub(crate) fn open(folder: &Path, options: &OpenOptions) -> Result<Checkpoint<'static>> {
    let names = list(folder)?;
    let chosen = choose(&names).map_err(|error| error.in_file(folder))?;
    let mut opened = open_as_loaded(&folder.join(chosen), options)?;
    opened.folder = Some(folder.to_owned());
    Ok(opened.share())
}

/// Opens one of a model's checkpoints. It keeps no file open, since a process may have few.
pub(crate) fn open_in_folder(path: &Path, options: &OpenOptions) -> Result<Checkpoint<'static>> {
    let mut opened = open_as_loaded(path, options)?;
    Arc::get_mut(&mut opened.files).expect("nothing shares them yet").close();
    Ok(opened.share())
}

/// Opens a file that was found in a folder, or the one that a loader would take in its place.
fn open_as_loaded(path: &Path, options: &OpenOptions) -> Result<Opened<'static>> {
    let own = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(name) = WeightsName::parse(&own) else { return options.open_file(path) };
    match name.part {
        Part::Shard(_, count @ 2..) if !name.has_extension("gguf") => {
            let index = name.of(Part::Index);
            let message = format!(
                "it is one of {count} shards, but {index:?} is missing, and perhaps shards too"
            );
            Err(Error::new(ErrorKind::Incomplete, message).in_file(path))
        }
        // transformers takes one file before an index, and diffusers the reverse.
        Part::Index if name.is_usual() && name.stem != "diffusion_pytorch_model" => {
            let (whole, sharded) =
                (path.with_file_name(name.of(Part::Whole)), options.open_file(path));
            let lists_it =
                sharded.as_ref().is_ok_and(|it| it.files.paths().any(|file| file == whole));
            if lists_it || !whole.is_file() {
                return sharded;
            }
            let mut opened = options.open_file(&whole)?;
            opened.warnings.push(Warning::new(
                WarningKind::Unread,
                format_args!(
                    "{own:?} is passed over, since transformers loads {:?} in its place",
                    name.of(Part::Whole)
                ),
            ));
            Ok(opened)
        }
        _ => options.open_file(path),
    }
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
        CANDIDATES.into_iter().chain([any_safetensors]).chain(OTHERS.iter().copied())
    {
        let mut found = names.iter().filter(|name| {
            let name = name.to_string_lossy();
            !name.starts_with('.') && WeightsName::parse(&name).is_some_and(is_candidate)
        });
        match (found.next(), found.next()) {
            (None, _) => {}
            (Some(only), None) => return Ok(only),
            // Opening a shard says what is missing.
            (Some(first), Some(_)) if is_shard(first) => return Ok(first),
            (Some(first), Some(second)) => {
                let message = format!(
                    "the folder holds both {first:?} and {second:?}; name the file to read"
                );
                return Err(Error::new(ErrorKind::Ambiguous, message));
            }
        }
    }
    if let Some(metadata) = names.iter().find(|name| *name == DISTRIBUTED_METADATA) {
        return Ok(metadata);
    }
    if names.iter().any(|name| name.to_string_lossy().ends_with(".distcp")) {
        let message = "the folder has .distcp files and no .metadata, which is written last";
        return Err(Error::new(ErrorKind::Incomplete, message));
    }
    let message = "the folder holds no shard index and no safetensors file; if it is a pipeline, name the \
                   subfolder of one of its parts, or take it as a whole model";
    Err(Error::new(ErrorKind::UnknownFormat, message))
}

fn is_shard(name: &OsString) -> bool {
    let name = name.to_string_lossy();
    WeightsName::parse(&name)
        .is_some_and(|it| matches!(it.part, Part::Shard(..)) && !it.has_extension("gguf"))
}
