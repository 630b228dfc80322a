//! Folders in which a run was killed as it put its files in place, and so may hold two models' files.

use std::path::{self, Path};

use ndcast_formats::Format;

use super::folder;
use crate::error::{Error, ErrorKind, Result};

/// The folder that a run makes within its output, for as long as it renames files there. It holds
/// the old files under their own paths, and its being there keeps other runs out.
pub(crate) const OLD_FILES: &str = ".ndcast-run.old";
/// The file in that folder which lists the new files.
pub(crate) const ADDED_LIST: &str = ".new-files.txt";

/// Fails if `path` is such a folder, or is among the files that the run was changing.
pub(crate) fn check_finished(path: &Path) -> Result<()> {
    let Ok(path) = path::absolute(path) else { return Ok(()) };
    let own = if path.is_dir() { &*path } else { path.parent().unwrap_or(&path) };
    for above in own.ancestors() {
        let old = above.join(OLD_FILES);
        if own.strip_prefix(above).is_ok_and(|relative| old.join(relative).is_dir()) {
            return Err(unfinished(&old));
        }
    }
    // Release 0.2.0 made a folder of a random name for each old file.
    if path.is_dir() || Format::from_path(&path).is_some_and(Format::is_sharded) {
        let is_old = |name: &str| name.starts_with(".ndcast-") && name.ends_with(".old");
        let names = folder::list(own).unwrap_or_default();
        if let Some(name) = names.iter().find(|name| is_old(&name.to_string_lossy())) {
            return Err(unfinished(&own.join(name)));
        }
    }
    Ok(())
}

/// The error for a folder that holds `old`.
pub(crate) fn unfinished(old: &Path) -> Error {
    let (name, list) = (old.file_name().unwrap_or_default(), old.join(ADDED_LIST));
    let delete = if list.is_file() {
        format!("delete the files that {list:?} lists, ")
    } else {
        String::new()
    };
    let message = format!(
        "a conversion is putting its files in place here, or was interrupted as it did so, and the \
         folder may mix old and new ones. If none is running, {delete}move the original files in \
         {name:?} back over those here, and delete {name:?}; that restores the folder"
    );
    Error::new(ErrorKind::Unfinished, message).in_file(old.parent())
}
