//! `cargo xtask semver` and `cargo xtask record-release`: holding today's code to the last release.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{shell, workspace};

const FIXTURES: &str = "crates/ndcast-cli/tests/released";

/// Fails if the public API has lost or changed anything since `revision`, or else the last release.
pub(crate) fn semver(revision: Option<String>) -> Result<()> {
    shell::require("cargo-semver-checks", "it with `cargo install --locked cargo-semver-checks`")?;
    let revision = revision.map_or_else(|| Ok(workspace::last_release()?.commit), anyhow::Ok)?;
    let files =
        shell::output(shell::command("git").args(["ls-tree", "-r", "--name-only", &revision]))
            .context("fetch the repository's whole history")?;

    let mut cargo = shell::cargo();
    // The tool makes a workspace for each crate and version. This way they share their dependencies.
    cargo.env("CARGO_BUILD_BUILD_DIR", shell::target_dir().join("semver-build"));
    cargo.args(["semver-checks", "--all-features", "--release-type=minor"]);
    for package in workspace::published()? {
        let library = format!("crates/{}/src/lib.rs", package.name());
        // A crate that is newer than the revision has nothing to be compared with.
        if files.lines().any(|file| file == library) {
            cargo.args(["--package", package.name()]);
        }
    }
    shell::run(cargo.args(["--baseline-rev", &revision]))
}

/// Has the last release run its list of commands, and keeps the files and the JSON that they give.
pub(crate) fn record() -> Result<()> {
    let release = workspace::last_release()?;
    let ndcast = build_command(&release.commit)?;
    let folder = shell::root().join(FIXTURES).join(&release.version);
    let commands = fs::read_to_string(folder.join("commands.txt")).with_context(|| {
        format!("write the list of commands, {}/commands.txt", folder.display())
    })?;

    let files = folder.join("files");
    ensure!(!files.exists(), "{} is recorded already", release.version);
    fs::create_dir(&files)?;
    fs::copy(shell::root().join("samples/tiny.safetensors"), files.join("tiny.safetensors"))?;
    let mut answers = Vec::new();
    for line in commands.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let mut command = Command::new(&ndcast);
        let output = command.args(line.split(' ')).arg("--json").current_dir(&files).output()?;
        ensure!(!output.stdout.is_empty(), "`{line}`: {}", String::from_utf8_lossy(&output.stderr));
        answers.extend(output.stdout);
    }
    Ok(fs::write(folder.join("answers.jsonl"), answers)?)
}

fn build_command(commit: &str) -> Result<PathBuf> {
    let root = shell::target_dir().join("last-release");
    let mut cargo = shell::cargo();
    cargo.args(["install", "--quiet", "--locked", "--git", &shell::git_url(), "--rev", commit]);
    shell::run(cargo.arg("--root").arg(&root).arg("ndcast-cli"))?;
    Ok(root.join(format!("bin/ndcast{EXE_SUFFIX}")))
}
