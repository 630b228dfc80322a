//! Running other programs.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// Runs a command that must succeed. Gives its seconds and its output.
pub(crate) fn run(command: &mut Command) -> Result<(f64, Output)> {
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok((seconds, output))
}

/// Cargo, in `folder` and building under it.
pub(crate) fn cargo(folder: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command
        .current_dir(folder)
        .env("CARGO_TARGET_DIR", folder.join("target"))
        .args(args.split(' '));
    command
}

/// Runs a command, and gives its peak resident memory in MiB.
pub(crate) fn peak_memory(command: &Command) -> Result<f64> {
    let mut timed = Command::new("/usr/bin/time");
    timed.args(["--format", "%M"]).arg(command.get_program()).args(command.get_args());
    let report = String::from_utf8(run(&mut timed).context("install GNU time")?.1.stderr)?;
    Ok(report.lines().last().unwrap_or_default().parse::<f64>()? / 1024.0)
}
