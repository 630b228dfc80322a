//! `cargo xtask record-release`: keeping the last release's files and manual for the tests.

mod commands;
mod examples;
mod files;
mod manual;
mod scratch;

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use crate::{shell, workspace};

pub(crate) fn record() -> Result<()> {
    let release = workspace::last_release()?;
    let ndcast = build_command(&release.commit)?;
    files::record(&ndcast, &released().join(&release.version))?;

    let (pages, folder) = (manual::pages(&release.commit)?, released().join("manual"));
    commands::record(&ndcast, &pages, &folder)?;
    examples::record(&pages, &folder)?;
    Ok(fs::write(folder.join("version.txt"), release.version + "\n")?)
}

fn released() -> PathBuf {
    shell::root().join("crates/ndcast-cli/tests/released")
}

fn build_command(commit: &str) -> Result<PathBuf> {
    let root = shell::target_dir().join("last-release");
    let mut cargo = shell::cargo();
    cargo.args(["install", "--quiet", "--locked", "--git", &shell::git_url(), "--rev", commit]);
    shell::run(cargo.arg("--root").arg(&root).arg("ndcast-cli"))?;
    Ok(root.join(format!("bin/ndcast{EXE_SUFFIX}")))
}
