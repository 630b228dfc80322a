//! Files that appear whole or not at all.

use std::fs::{self, File, Permissions};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{TempDir, TempPath};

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
    pub(super) shown: PathBuf,
    /// What is replaced. If it is a link, the link is.
    pub(super) real: PathBuf,
    /// Those of the file that is there now.
    old_permissions: Option<Permissions>,
    /// Whether it takes the place of a file, under this name or another.
    pub(super) replaces_data: bool,
}

/// One change to the output's folder, and the way back.
struct Change {
    path: PathBuf,
    /// A folder that holds what was at `path`, under the same name.
    old: Option<TempDir>,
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
            ErrorKind::Io => error.in_file(&*target.shown),
            _ => error,
        })?;
        self.files.push((temporary, target));
        Ok(())
    }

    /// Puts the files in place, in the order in which they were staged, and removes the
    /// `superseded` ones. If a part of that fails, the rest is undone.
    pub(super) fn commit(mut self, superseded: Vec<PathBuf>) -> Result<()> {
        let mut changes = Vec::new();
        let done = self.apply(superseded, &mut changes);
        if let Err(error) = done {
            let stuck: Vec<_> =
                changes.into_iter().rev().filter_map(|change| change.undo().err()).collect();
            if stuck.is_empty() {
                return Err(error);
            }
            let message = format!(
                "the output is partly changed, and cannot be put back: {}",
                stuck.join("; ")
            );
            return Err(Error::new(ErrorKind::Io, message).caused_by(error));
        }
        self.new_folders.clear();
        Ok(())
    }

    fn apply(&mut self, superseded: Vec<PathBuf>, changes: &mut Vec<Change>) -> Result<()> {
        // One rename is all or nothing by itself.
        let is_alone = self.files.len() == 1 && superseded.is_empty();
        for (temporary, target) in self.files.drain(..) {
            let failed = |error| not_in_place(error, &target.shown);
            let path = target.real.clone();
            let is_taken = self.overwrite && !is_alone && fs::symlink_metadata(&path).is_ok();
            if is_taken {
                changes.push(Change::set_aside(path.clone()).map_err(failed)?);
            }
            let renamed =
                if self.overwrite { replace(temporary, &path) } else { create(temporary, &path) };
            renamed.map_err(failed)?;
            if !is_taken {
                changes.push(Change { path, old: None });
            }
        }
        for path in superseded {
            changes
                .push(Change::set_aside(path.clone()).map_err(|error| not_in_place(error, &path))?);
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

impl Change {
    fn set_aside(path: PathBuf) -> io::Result<Self> {
        if fs::symlink_metadata(&path)?.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let old = (tempfile::Builder::new().prefix(".ndcast-").suffix(".old"))
            .tempdir_in(path.parent().unwrap_or(Path::new("")))?;
        fs::rename(&path, old.path().join(path.file_name().unwrap_or_default()))?;
        Ok(Self { path, old: Some(old) })
    }

    /// Puts back what was there, or else says how things stand.
    fn undo(self) -> Result<(), String> {
        let Self { path, old } = self;
        let Some(folder) = old else {
            return fs::remove_file(&path).map_err(|_| format!("{path:?} is new"));
        };
        let kept = folder.path().join(path.file_name().unwrap_or_default());
        fs::rename(&kept, &path).map_err(|_| {
            let _ = folder.keep();
            format!("what was {path:?} is now {kept:?}")
        })
    }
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
            old_permissions: old.map(|old| old.permissions()),
            ..Self::folder_at(path)
        })
    }

    /// A path where an empty folder is to be.
    pub(super) fn folder_at(path: &Path) -> Self {
        Self {
            shown: path.to_owned(),
            real: path.to_owned(),
            old_permissions: None,
            replaces_data: false,
        }
    }

    pub(super) fn folder(&self) -> &Path {
        self.real.parent().unwrap_or(Path::new(""))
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
