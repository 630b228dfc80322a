//! `cargo xtask record-release`: keeping the last release's files and manual for the tests.
//!
//! The command is built from the release's commit, and the manual is taken from there too: the README,
//! `docs/*.md` and each crate's README. The tests then need no git history and no Python. They run a
//! page's commands in order in one folder, each on fresh inputs and with nothing in the place of its
//! output, and pin neither the bytes of an output nor the values in a JSON answer.
//!
//! | Path under `crates/ndcast-cli/tests/released` | Holds | Written by |
//! |---|---|---|
//! | `VERSION/commands.txt` | The conversions whose outputs are kept | hand |
//! | `VERSION/files/` | Those outputs, which are never written again | the release |
//! | `VERSION/contents.json` | What the release reads from each, with each tensor's SHA-256 | this command |
//! | `manual/stand-ins.txt` | What runs in place of a command that has placeholders or needs a shell | hand |
//! | the rest of `manual/` | The last release's commands, JSON keys and Rust examples | this command |
//! | `inputs/net-0000.params` | A network from MXNet | `xtask/conformance/mxnet_network.py` |
//! | `inputs/net.zip`, `model.zip` | A network from DL4J | `xtask/conformance/Dl4jNetwork.java` |
//! | the rest of `inputs/` | Small files under the manual's other names | `xtask/conformance/manual_inputs.py` |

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
