//! A target that has been built: its command, and where its files are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::log::Log;
use crate::shell;

/// An input that takes more time or memory counts as a crash. libFuzzer sees single allocations
/// only through a sanitizer.
const LIMITS: [&str; 3] = ["-timeout=20", "-rss_limit_mb=2048", "-malloc_limit_mb=512"];

/// Makes a comparison that comes closer count as progress, which finds magic numbers.
pub(super) const VALUE_PROFILE: &str = "-use_value_profile=1";

pub(super) struct Target {
    pub(super) name: String,
    pub(super) program: PathBuf,
    pub(super) has_asan: bool,
    /// The user's flags for libFuzzer.
    pub(super) flags: Vec<String>,
}

impl Target {
    /// The program with these flags. The user's come last, so that they win.
    pub(super) fn command(&self, flags: &[&str]) -> Command {
        let mut command = shell::command(&self.program);
        command.args(LIMITS).args(flags).args(&self.flags);
        command
    }

    /// The log of one kind of run.
    pub(super) fn log(&self, kind: &str) -> Log {
        Log(self.program.with_extension(format!("{kind}.log")))
    }

    /// This target's folder under `fuzz/<kind>`, relative to the root. It need not exist.
    pub(super) fn folder(&self, kind: &str) -> String {
        format!("fuzz/{kind}/{}", self.name)
    }

    /// As [`folder`](Self::folder), but it is created.
    pub(super) fn create_folder(&self, kind: &str) -> Result<String> {
        let folder = self.folder(kind);
        fs::create_dir_all(shell::root().join(&folder))
            .with_context(|| format!("cannot create {folder}"))?;
        Ok(folder)
    }

    /// The files in [`folder`](Self::folder), sorted and relative to the root.
    pub(super) fn files(&self, kind: &str) -> Result<Vec<PathBuf>> {
        let (folder, mut files) = (self.folder(kind), Vec::new());
        if shell::root().join(&folder).exists() {
            for entry in fs::read_dir(shell::root().join(&folder))? {
                files.push(Path::new(&folder).join(entry?.file_name()));
            }
        }
        files.sort();
        Ok(files)
    }
}
