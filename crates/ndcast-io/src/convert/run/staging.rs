//! Files that appear whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::swap::Swap;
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
    /// If it is a link, the link is replaced.
    pub(super) path: PathBuf,
    /// Those of the file that is there now.
    old_permissions: Option<Permissions>,
    /// Whether it takes the place of a file, under this name or another.
    pub(super) replaces_data: bool,
}

impl Staging {
    pub(super) fn new(overwrite: bool) -> Self {
        Self { overwrite, files: Vec::new(), new_folders: Vec::new() }
    }

    /// Makes a folder, and those that lead to it.
    pub(super) fn create_folders(&mut self, path: &Path) -> Result<()> {
        let is_missing = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
        let missing: Vec<_> = path.ancestors().take_while(is_missing).collect();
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
            ErrorKind::Io => error.in_file(&*target.path),
            _ => error,
        })?;
        self.files.push((temporary, target));
        Ok(())
    }

    /// Puts the files in place, and removes those that `old_files` gives. If a part of that fails, the
    /// rest is undone. No other run changes an output `folder` from the call of `old_files` on.
    pub(super) fn commit(
        mut self,
        folder: Option<&Path>,
        old_files: impl FnOnce() -> Result<Vec<PathBuf>>,
    ) -> Result<()> {
        let replaced = self.files.iter().filter(|(_, target)| target.replaces_data);
        let to_sync: BTreeSet<_> =
            replaced.map(|(_, target)| Path::new(".").join(target.folder())).collect();
        let settle = || to_sync.iter().try_for_each(|folder| sync_folder(folder));
        match folder {
            Some(folder) => {
                let mut swap = Swap::begin(folder)?;
                let done = old_files()
                    .and_then(|old| self.swap_in(&mut swap, old))
                    .and_then(|()| settle());
                swap.end(done)?;
            }
            // One rename is all or nothing by itself.
            None => old_files().and_then(|_| self.rename_all(|_| ()))?,
        }
        self.new_folders.clear();
        settle()
    }

    fn swap_in(&mut self, swap: &mut Swap, mut old: Vec<PathBuf>) -> Result<()> {
        let paths: Vec<_> = self.files.iter().map(|(_, target)| target.path.clone()).collect();
        let (taken, free): (Vec<_>, Vec<_>) =
            paths.iter().partition(|path| self.overwrite && fs::symlink_metadata(path).is_ok());
        old.extend(taken.into_iter().cloned());
        swap.announce(&paths, &free)?;
        for path in old {
            swap.set_aside(&path).map_err(|error| not_in_place(error, &path))?;
        }
        self.rename_all(|path| swap.added(path))
    }

    fn rename_all(&mut self, mut renamed: impl FnMut(PathBuf)) -> Result<()> {
        let rename = if self.overwrite { replace } else { create };
        for (temporary, Target { path, .. }) in self.files.drain(..) {
            rename(temporary, &path).map_err(|error| not_in_place(error, &path))?;
            renamed(path);
        }
        Ok(())
    }
}

/// Unlike `persist`, this replaces an open file on Windows too, such as the input.
fn replace(mut temporary: TempPath, path: &Path) -> io::Result<()> {
    fs::rename(&temporary, path).map(|()| temporary.disable_cleanup(true))
}

fn create(temporary: TempPath, path: &Path) -> io::Result<()> {
    temporary.persist_noclobber(path).or_else(|failed| {
        // Some file systems have neither hard links nor a rename that refuses to replace.
        match fs::symlink_metadata(path) {
            Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
            Err(_) => replace(failed.path, path),
        }
    })
}

impl Target {
    /// Checks that `path` is free, or holds a file that may be replaced.
    pub(super) fn new(path: &Path, overwrite: bool) -> Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Err(Error::unsupported("the output is not a regular file").in_file(path));
        }
        if !overwrite && fs::symlink_metadata(path).is_ok() {
            return Err(not_in_place(io::ErrorKind::AlreadyExists.into(), path));
        }
        Ok(Self {
            replaces_data: old.is_some(),
            old_permissions: old.filter(|_| !path.is_symlink()).map(|old| old.permissions()),
            ..Self::folder_at(path)
        })
    }

    /// A path where an empty folder is to be.
    pub(super) fn folder_at(path: &Path) -> Self {
        Self { path: path.to_owned(), old_permissions: None, replaces_data: false }
    }

    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    fn fill(&self, write: impl FnOnce(&mut File) -> Result<()>) -> Result<TempPath> {
        // The temporary-file crate would make the file private; a new output is an ordinary file.
        let created = (tempfile::Builder::new().prefix(".ndcast-").suffix(".tmp"))
            .make_in(self.folder(), |path| File::create_new(path));
        let (mut file, temporary) =
            created.map_err(|error| Error::io("create", error))?.into_parts();
        if let Some(permissions) = &self.old_permissions {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(permissions.clone());
        }
        write(&mut file)?;
        // Syncing is slow, and only an old file has anything to lose in a crash.
        if self.replaces_data {
            sync(&file).map_err(Error::writing)?;
        }
        Ok(temporary)
    }
}

/// Makes the renames in a folder last. Windows has no call for that, and some folders cannot be read.
fn sync_folder(folder: &Path) -> Result<()> {
    let synced =
        File::open(folder).ok().filter(|_| cfg!(unix)).map_or(Ok(()), |folder| sync(&folder));
    synced.map_err(|error| Error::io("sync the folder", error).in_file(folder))
}

/// Syncs a file, if its file system can.
fn sync(file: &File) -> io::Result<()> {
    use io::ErrorKind::{InvalidInput, Unsupported};

    // ENOTTY and ENOTSUP on macOS, and ENOTSUPP on Linux, have no kind of their own.
    let codes: &[i32] = if cfg!(target_vendor = "apple") { &[25, 45] } else { &[524] };
    file.sync_all().or_else(|error| {
        let is_listed = error.raw_os_error().is_some_and(|code| codes.contains(&code));
        if is_listed || matches!(error.kind(), InvalidInput | Unsupported) {
            Ok(())
        } else {
            Err(error)
        }
    })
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

fn not_in_place(error: io::Error, path: &Path) -> Error {
    match error.kind() {
        io::ErrorKind::AlreadyExists => Error::new(ErrorKind::Exists, "the output exists already"),
        _ => Error::io("put the output in place", error),
    }
    .in_file(path)
}
