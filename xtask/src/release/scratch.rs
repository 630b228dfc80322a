//! A temporary folder in which the released command runs on the sample inputs.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::shell;

pub(super) struct Scratch<'a> {
    ndcast: &'a Path,
    folder: TempDir,
}

impl<'a> Scratch<'a> {
    pub(super) fn new(ndcast: &'a Path) -> Result<Self> {
        Ok(Self { ndcast, folder: tempfile::tempdir()? })
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The command with these arguments. It finds the inputs as they were, beside what earlier
    /// commands wrote, and nothing in the place of its output.
    pub(super) fn command(&self, arguments: &[String]) -> Result<Command> {
        copy(&super::released().join("inputs"), self.folder.path())?;
        copy(&shell::root().join("samples"), &self.path("samples"))?;
        if let Some(output) = output(arguments) {
            let is_inside =
                Path::new(output).components().all(|part| matches!(part, Component::Normal(_)));
            ensure!(is_inside, "the output {output} is not a name within the folder");
            remove(&self.path(output))?;
        }
        let mut command = Command::new(self.ndcast);
        command.args(arguments).current_dir(&self.folder);
        Ok(command)
    }
}

/// What a command writes, if it is a conversion.
pub(super) fn output(arguments: &[String]) -> Option<&str> {
    match arguments {
        [action, _, output, ..] if action == "convert" => Some(output),
        _ => None,
    }
}

/// Copies a file, or a folder with all that is in it.
pub(super) fn copy(from: &Path, to: &Path) -> Result<()> {
    if from.is_file() {
        fs::copy(from, to)?;
        return Ok(());
    }
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        copy(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

fn remove(path: &Path) -> Result<()> {
    if path.is_dir() {
        fs::remove_dir_all(path)?;
    } else if path.exists() {
        fs::remove_file(path)?;
    }
    Ok(())
}
