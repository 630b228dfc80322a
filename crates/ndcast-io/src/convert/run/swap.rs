//! Exchanging a folder's old files for new ones, one run at a time, with a way back.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::checkpoint::{ADDED_LIST, OLD_FILES, unfinished};
use crate::error::{Error, ErrorKind, Result};

/// A folder whose files are being exchanged.
///
/// Making [`OLD_FILES`] in it is the lock. If the run is killed, that stays, and tells the next command.
pub(super) struct Swap {
    folder: PathBuf,
    old_files: PathBuf,
    /// Where each old file was, and where it is now.
    moved: Vec<[PathBuf; 2]>,
    added: Vec<PathBuf>,
}

impl Swap {
    pub(super) fn begin(folder: &Path) -> Result<Self> {
        let folder = Path::new(".").join(folder);
        let old_files = folder.join(OLD_FILES);
        fs::create_dir(&old_files).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => unfinished(&old_files),
            _ => Error::io("create the folder", error).in_file(&*old_files),
        })?;
        Ok(Self { folder, old_files, moved: Vec::new(), added: Vec::new() })
    }

    /// Marks the subfolders of all the `paths` that are to be written, and lists those that are `new`.
    pub(super) fn announce(&self, paths: &[PathBuf], new: &[&PathBuf]) -> Result<()> {
        let write = || {
            paths.iter().try_for_each(|path| self.place_for(path).map(drop))?;
            let lines: Vec<_> = new.iter().map(|path| format!("{}\n", path.display())).collect();
            if new.is_empty() {
                Ok(())
            } else {
                fs::write(self.old_files.join(ADDED_LIST), lines.concat())
            }
        };
        write().map_err(|error| Error::writing(error).in_file(&*self.old_files))
    }

    /// Where the old file at `path` is kept. Its folder is made.
    fn place_for(&self, path: &Path) -> io::Result<PathBuf> {
        let real = |folder: &Path| fs::canonicalize(Path::new(".").join(folder));
        let (own, top) = (real(path.parent().unwrap_or(path))?, real(&self.folder)?);
        let folder = self.old_files.join(own.strip_prefix(top).unwrap_or(Path::new("")));
        fs::create_dir_all(&folder)?;
        Ok(folder.join(path.file_name().unwrap_or_default()))
    }

    pub(super) fn set_aside(&mut self, path: &Path) -> io::Result<()> {
        if fs::symlink_metadata(path)?.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let kept = self.place_for(path)?;
        fs::rename(path, &kept)?;
        self.moved.push([path.to_owned(), kept]);
        Ok(())
    }

    pub(super) fn added(&mut self, path: PathBuf) {
        self.added.push(path);
    }

    /// Deletes the old files if all was `done`, and otherwise puts them back.
    pub(super) fn end(self, done: Result<()>) -> Result<()> {
        let Err(error) = done.and_then(|()| self.discard_old_files()) else { return Ok(()) };
        let added = self.added.iter().filter(|path| fs::remove_file(path).is_err());
        let mut stuck: Vec<_> = added.map(|path| format!("{path:?} is new")).collect();
        let moved = self.moved.iter().filter(|[path, kept]| fs::rename(kept, path).is_err());
        stuck.extend(moved.map(|[path, kept]| format!("what was {path:?} is now {kept:?}")));
        if stuck.is_empty() {
            let _ = fs::remove_dir_all(&self.old_files);
            return Err(error);
        }
        let message =
            format!("the output is partly changed, and cannot be put back: {}", stuck.join("; "));
        Err(Error::new(ErrorKind::Io, message).caused_by(error))
    }

    /// One rename ends the exchange, so that a kill cannot leave only some of the old files to restore.
    fn discard_old_files(&self) -> Result<()> {
        let bin =
            tempfile::Builder::new().prefix(".ndcast-").suffix(".tmp").tempdir_in(&self.folder);
        let moved = bin.and_then(|bin| fs::rename(&self.old_files, bin.path().join("old")));
        moved.map_err(|error| Error::io("remove the old files", error).in_file(&*self.old_files))
    }
}
