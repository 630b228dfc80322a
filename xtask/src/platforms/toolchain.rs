//! Finding a Rust toolchain: through rustup, or in a folder that a variable names.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::shell;

/// The folder that holds a toolchain's `bin/cargo` and `bin/rustc`.
pub(super) struct Toolchain(PathBuf);

impl Toolchain {
    /// A toolchain that has `target`'s standard library: `NDCAST_CROSS_TOOLCHAIN`, or the usual one.
    pub(super) fn with_target(target: &str) -> Result<Self> {
        const VARIABLE: &str = "NDCAST_CROSS_TOOLCHAIN";
        let toolchain = match env::var_os(VARIABLE) {
            Some(folder) => Self(folder.into()),
            None => Self::of(&mut shell::command("rustc"))?,
        };
        ensure!(
            toolchain.0.join("lib/rustlib").join(target).is_dir(),
            "Rust lacks {target}: run `rustup target add {target}`, or name a toolchain's folder in {VARIABLE}"
        );
        Ok(toolchain)
    }

    /// Rust `version`, such as 1.90: `NDCAST_MSRV_TOOLCHAIN`, or rustup's.
    pub(super) fn of_version(version: &str) -> Result<Self> {
        const VARIABLE: &str = "NDCAST_MSRV_TOOLCHAIN";
        let advice = || {
            format!(
                "Rust {version} is missing: run `rustup toolchain install {version}`, or name its folder in {VARIABLE}"
            )
        };
        let rustup = |name: &str| Self::of(shell::command("rustup").args(["run", name, "rustc"]));
        let toolchain = match env::var_os(VARIABLE) {
            Some(folder) => Self(folder.into()),
            None => rustup(version)
                .or_else(|_| rustup(&format!("{version}.0")))
                .ok()
                .with_context(advice)?,
        };
        let found = shell::output(shell::command(toolchain.program("rustc")).arg("--version"))
            .with_context(advice)?;
        ensure!(
            found.starts_with(&format!("rustc {version}.")),
            "{}; this is {}",
            advice(),
            found.trim()
        );
        Ok(toolchain)
    }

    fn of(rustc: &mut Command) -> Result<Self> {
        rustc.args(["--print", "sysroot"]).env("RUSTUP_AUTO_INSTALL", "0");
        Ok(Self(shell::output(rustc)?.trim().into()))
    }

    fn program(&self, name: &str) -> PathBuf {
        self.0.join("bin").join(format!("{name}{EXE_SUFFIX}"))
    }

    /// This toolchain's cargo, building in a folder of its own under `target/`.
    pub(super) fn cargo(&self, folder: &str) -> Command {
        let mut cargo = shell::command(self.program("cargo"));
        cargo.env("RUSTC", self.program("rustc"));
        cargo.env("CARGO_TARGET_DIR", shell::target_dir().join(folder));
        // conda-forge's Rust would look for conda's own linker.
        if self.0.join("conda-meta").is_dir() && cfg!(target_os = "linux") {
            let host = format!("{}-unknown-linux-gnu", env::consts::ARCH);
            cargo.env(target_variable(&host, "LINKER"), "cc");
        }
        cargo
    }
}

/// The variable through which cargo takes a target's `LINKER` or `RUNNER`.
pub(super) fn target_variable(target: &str, key: &str) -> String {
    format!("CARGO_TARGET_{}_{key}", target.to_uppercase().replace('-', "_"))
}
