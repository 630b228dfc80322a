//! `cargo xtask features`: each crate alone, and the `no_std` ones without `std`.

use std::fs;

use anyhow::Result;

use crate::{shell, workspace};

pub(super) fn run() -> Result<()> {
    for package in workspace::shipped()? {
        let check = |features: &[&str]| {
            let mut cargo = shell::cargo();
            cargo.args(["clippy", "--quiet", "--package", package.name()]).args(features);
            shell::run(cargo.args(["--", "--deny=warnings"]))
        };
        check(&[])?;
        if package.features().next().is_some() {
            check(&["--all-features"])?;
            check(&["--no-default-features"])?;
        }
        for feature in package.features() {
            check(&["--no-default-features", "--features", feature])?;
        }
    }
    without_std()
}

/// The program has its own panic handler, so it does not compile if any dependency brings `std`;
/// and, without its `alloc` feature, no allocator, so it does not compile if one brings `alloc`.
fn without_std() -> Result<()> {
    let root = shell::root();
    fs::copy(root.join("Cargo.lock"), root.join("xtask/no-std/Cargo.lock"))?;
    // Its few calls to the C library are written for Linux.
    let action = if cfg!(target_os = "linux") { "run" } else { "check" };
    for features in ["--no-default-features", "--all-features"] {
        let mut cargo = shell::cargo();
        cargo.args([action, "--quiet", "--manifest-path", "xtask/no-std/Cargo.toml", features]);
        shell::run(cargo.env("CARGO_TARGET_DIR", shell::target_dir().join("no-std")))?;
    }
    Ok(())
}
