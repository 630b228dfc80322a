//! `cargo xtask semver`: what has changed in the libraries' API, for whoever writes the changelog.

use anyhow::{Context, Result};

use crate::{shell, workspace};

/// Lists what the public API has lost or changed since `revision`, or else the last release.
pub(crate) fn run(revision: Option<String>) -> Result<()> {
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
