//! Files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::error::{Error, ErrorKind, Result};

/// Files that are written under temporary names, and renamed only once all are complete.
///
/// Dropped before that, it removes them, and any folder that it made.
pub(super) struct Staging {
    overwrite: bool,
    files: Vec<(TempPath, Target)>,
    /// Outermost first.
    new_folders: Vec<PathBuf>,
}

/// A path that may be written.
pub(super) struct Target {
    /// As the caller gave it, for messages.
    shown: PathBuf,
    /// With links followed, so that a link stays one.
    real: PathBuf,
    /// Those of the file that is there now.
    old_permissions: Option<Permissions>,
}

impl Staging {
    pub(super) fn new(overwrite: bool) -> Self {
        Self { overwrite, files: Vec::new(), new_folders: Vec::new() }
    }

    /// Checks that `path` is free, or holds a file that may be replaced.
    pub(super) fn target(&self, path: &Path) -> Result<Target> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(Error::unsupported("the output is not a regular file").in_file(path));
        }
        if !self.overwrite && fs::symlink_metadata(path).is_ok() {
            return Err(exists().in_file(path));
        }
        Ok(Target {
            shown: path.to_owned(),
            real: fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()),
            old_permissions: old.map(|old| old.permissions()),
        })
    }

    /// Makes the folders that lead to `path`.
    pub(super) fn create_folders(&mut self, path: &Path) -> Result<()> {
        let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
        let missing: Vec<_> = path.ancestors().skip(1).take_while(is_missing).collect();
        for folder in missing.into_iter().rev().filter(is_missing) {
            fs::create_dir(folder)
                .map_err(|error| Error::io("create the folder", error).in_file(folder))?;
            self.new_folders.push(folder.to_owned());
        }
        Ok(())
    }

    /// Has `write` fill the file that will become `target`.
    pub(super) fn stage(
        &mut self,
        target: Target,
        write: impl FnOnce(&mut File) -> Result<()>,
    ) -> Result<()> {
        let temporary = target.fill(write).map_err(|error| match error.kind() {
            ErrorKind::Io => error.in_file(&*target.shown),
            _ => error,
        })?;
        self.files.push((temporary, target));
        Ok(())
    }

    /// Puts the files in place, in the order in which they were staged.
    pub(super) fn commit(mut self) -> Result<()> {
        for (mut temporary, target) in self.files.drain(..) {
            let renamed = if self.overwrite {
                // Unlike `persist`, this replaces an open file on Windows too, such as the input.
                fs::rename(&temporary, &target.real).map(|()| temporary.disable_cleanup(true))
            } else {
                temporary.persist_noclobber(&target.real).map_err(io::Error::from)
            };
            let failed = |error: io::Error| match error.kind() {
                io::ErrorKind::AlreadyExists => exists(),
                _ => Error::io("put the output in place", error),
            };
            renamed.map_err(|error| failed(error).in_file(&*target.shown))?;
        }
        self.new_folders.clear();
        Ok(())
    }
}

impl Target {
    fn fill(&self, write: impl FnOnce(&mut File) -> Result<()>) -> Result<TempPath> {
        let folder = self.real.parent().unwrap_or(Path::new(""));
        // The temporary-file crate would make the file private; a new output is an ordinary file.
        let created = (tempfile::Builder::new().prefix(".ndcast-").suffix(".tmp"))
            .make_in(folder, |path| File::create_new(path));
        let (mut file, temporary) =
            created.map_err(|error| Error::io("create", error))?.into_parts();
        if let Some(permissions) = &self.old_permissions {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(permissions.clone());
        }
        write(&mut file)?;
        // Syncing is slow, and only an old file has anything to lose in a crash.
        if self.old_permissions.is_some() {
            file.sync_all().map_err(Error::writing)?;
        }
        Ok(temporary)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.files.clear();
        for folder in self.new_folders.iter().rev() {
            // A folder that is not empty holds something that is not ours to remove.
            let _ = fs::remove_dir(folder);
        }
    }
}

fn exists() -> Error {
    Error::new(ErrorKind::Exists, "the output exists already")
}
