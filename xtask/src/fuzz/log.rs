//! Keeping what libFuzzer prints, and reading facts out of it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};

use crate::shell;

pub(super) struct Log(pub(super) PathBuf);

impl Log {
    /// Starts a command that writes to this log.
    pub(super) fn start(&self, command: &mut Command) -> Result<Child> {
        let child = command.stderr(File::create(&self.0)?).spawn();
        child.with_context(|| format!("cannot start {}", command.get_program().display()))
    }

    /// Runs a command that writes to this log, and says whether it succeeded.
    pub(super) fn passes(&self, command: &mut Command) -> Result<bool> {
        Ok(self.start(command)?.wait()?.success())
    }

    /// Runs a command that writes to this log, and that must succeed in order `to` do something.
    pub(super) fn run(&self, command: &mut Command, to: &str) -> Result<()> {
        let passed = self.passes(command)?;
        if !passed {
            self.show_failure()?;
        }
        ensure!(passed, "cannot {to}; see {}", self.path().display());
        Ok(())
    }

    /// The path, as it is shown.
    pub(super) fn path(&self) -> &Path {
        self.0.strip_prefix(shell::root()).unwrap_or(&self.0)
    }

    pub(super) fn text(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(&self.0)?).into_owned())
    }

    /// Prints the log without libFuzzer's routine lines.
    pub(super) fn show_failure(&self) -> Result<()> {
        let routine = ["#", "\t", "\"", "INFO:", "stat::", "WARNING: Failed to find function"];
        let is_routine = |line: &&str| routine.iter().any(|start| line.starts_with(start));
        self.text()?.lines().filter(|line| !is_routine(line)).for_each(|line| eprintln!("{line}"));
        Ok(())
    }
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Progress {
    pub(super) runs: u64,
    pub(super) edges: u64,
}

impl Progress {
    /// A run that is going on, or was killed, has only its status lines and no final count.
    pub(super) fn of(log: &str) -> Self {
        let number = |label| word_after(log, label)?.parse().ok();
        let status = |line: &str| line.strip_prefix('#')?.split_once('\t')?.0.parse().ok();
        let runs = number("stat::number_of_executed_units:");
        Self {
            runs: runs.or_else(|| log.lines().rev().find_map(status)).unwrap_or(0),
            edges: number(" cov:").unwrap_or(0),
        }
    }
}

/// The word that follows the last `label` in a log.
pub(super) fn word_after<'a>(log: &'a str, label: &str) -> Option<&'a str> {
    log.rsplit_once(label)?.1.split_whitespace().next()
}

#[test]
fn progress_is_read_before_and_after_the_final_count() {
    let going = "#2\tINITED cov: 5 ft: 6\n#64\tNEW    cov: 9 ft: 11\n###### End ######\n";
    assert_eq!(Progress::of(""), Progress::default());
    assert_eq!(Progress::of(going), Progress { runs: 64, edges: 9 });
    let ended = format!("{going}stat::number_of_executed_units: 70\n");
    assert_eq!(Progress::of(&ended), Progress { runs: 70, edges: 9 });
}
