//! A folder in which whole commands are checked, and timed in turns.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::{cargo, peak_memory, run};
use crate::report::root;

/// In a command, a word that starts with a capital is a path in the folder: a safetensors file, unless
/// it has a `.` or a `/`. Those that start with `OUT` are what it writes.
pub(crate) struct Workshop {
    folder: TempDir,
    /// The programs that are not on the `PATH`, by name.
    programs: Vec<(&'static str, PathBuf)>,
}

/// What one command took.
pub(crate) struct Timing {
    pub(crate) seconds: f64,
    pub(crate) peak_mib: f64,
    pub(crate) written: u64,
}

impl Workshop {
    pub(crate) fn new(mut programs: Vec<(&'static str, PathBuf)>) -> Result<Self> {
        run(&mut cargo(root(), "build --release --package ndcast-cli"))?;
        programs.push(("ndcast", root().join("target/release/ndcast")));
        Ok(Self { folder: tempfile::tempdir()?, programs })
    }

    pub(crate) fn folder(&self) -> &Path {
        self.folder.path()
    }

    fn command(&self, line: &str) -> Command {
        let (name, args) = line.split_once(' ').expect("every command has arguments");
        let program =
            self.programs.iter().find(|it| it.0 == name).map_or(Path::new(name), |it| &it.1);
        let argument = |word: &str| match word.starts_with(char::is_uppercase) {
            true if word.contains(['.', '/']) => self.folder().join(word),
            true => self.folder().join(format!("{word}.safetensors")),
            false => word.into(),
        };
        let mut command = Command::new(program);
        command.args(args.split(' ').map(argument));
        command
    }

    pub(crate) fn run(&self, line: &str) -> Result<f64> {
        Ok(run(&mut self.command(line))?.0)
    }

    /// Checks each job by a comparison that must pass, then takes its best of some `rounds`.
    pub(crate) fn race(&self, jobs: &[(&str, &str)], rounds: usize) -> Result<Vec<Timing>> {
        let mut timings = Vec::new();
        for &(job, check) in jobs {
            let peak_mib = peak_memory(&self.command(job))?;
            if !check.is_empty() {
                self.run(&format!("ndcast compare {check}"))
                    .with_context(|| format!("`{job}` is wrong"))?;
            }
            timings.push(Timing { seconds: f64::INFINITY, peak_mib, written: self.take_output()? });
        }
        // Otherwise the inputs would be written back to disk during the race.
        run(&mut Command::new("sync"))?;
        for _ in 0..rounds {
            for ((job, _), timing) in jobs.iter().zip(&mut timings) {
                timing.seconds = timing.seconds.min(self.run(job)?);
                self.take_output()?;
            }
        }
        Ok(timings)
    }

    /// Runs a job, lets `judge` read the folder, then takes its best of that and some more `rounds`.
    pub(crate) fn time<T>(
        &self,
        job: &str,
        rounds: usize,
        judge: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<(Timing, T)> {
        let start = Instant::now();
        let peak_mib = peak_memory(&self.command(job))?;
        let (mut seconds, verdict) = (start.elapsed().as_secs_f64(), judge(self.folder())?);
        let written = self.take_output()?;
        for _ in 0..rounds {
            seconds = seconds.min(self.run(job)?);
            self.take_output()?;
        }
        Ok((Timing { seconds, peak_mib, written }, verdict))
    }

    /// Removes what a command wrote, and gives its size.
    fn take_output(&self) -> Result<u64> {
        let mut len = 0;
        for entry in fs::read_dir(self.folder())? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with("OUT") {
                len += remove(&entry.path())?;
            }
        }
        Ok(len)
    }
}

fn remove(path: &Path) -> Result<u64> {
    if path.is_dir() {
        let len = fs::read_dir(path)?.map(|entry| remove(&entry?.path())).sum::<Result<_>>()?;
        return Ok(fs::remove_dir(path).map(|()| len)?);
    }
    let len = fs::metadata(path)?.len();
    Ok(fs::remove_file(path).map(|()| len)?)
}
