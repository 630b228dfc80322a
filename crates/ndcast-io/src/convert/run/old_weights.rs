//! The files that an output folder holds from an earlier model, and that would hide or belie the new one.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use ndcast_formats::{Format, shards_listed_by};
use ndcast_model::{Part, WeightsName};

use crate::checkpoint::list_folder;

/// The files that hold older weights under the name of `main`, which is an index or a lone file:
/// that one file, that index, the shards that it lists, and any that are named as its shards are.
///
/// What another index lists is not among them.
pub(super) fn of_family(main: &Path) -> BTreeSet<PathBuf> {
    let own = main.file_name().unwrap_or_default().to_string_lossy();
    let family = WeightsName::parse(&own).map(|name| name.of(Part::Whole));
    let (mut found, mut others) = (BTreeSet::new(), HashSet::new());
    for path in files_beside(main) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_kin = WeightsName::parse(&name).map(|name| name.of(Part::Whole)) == family;
        if is_kin {
            found.extend(shards_of(&path).into_iter().chain([path.clone()]));
        } else {
            others.extend(shards_of(&path));
        }
    }
    found.retain(|path| !others.contains(path) && (path.is_file() || path.is_symlink()));
    found
}

pub(super) fn files_beside(path: &Path) -> impl Iterator<Item = PathBuf> {
    let folder = path.parent().unwrap_or(Path::new(""));
    list_folder(&Path::new(".").join(folder))
        .unwrap_or_default()
        .into_iter()
        .map(|name| folder.join(name))
}

/// The safetensors files that the index at `path` lists. There are none if it is not an index.
pub(super) fn shards_of(path: &Path) -> BTreeSet<PathBuf> {
    let is_index = Format::from_path(path).is_some_and(Format::is_sharded);
    let listed = is_index.then(|| shards_listed_by(path).ok()).flatten().unwrap_or_default();
    let is_safetensors = |shard: &PathBuf| {
        WeightsName::parse(&shard.to_string_lossy()).is_some_and(WeightsName::is_safetensors)
    };
    listed.into_iter().filter(is_safetensors).collect()
}
