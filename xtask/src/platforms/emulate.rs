//! `cargo xtask emulate`: the kernels' tests under QEMU.

use std::process::Command;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use super::KERNEL_TESTS;
use super::toolchain::{Toolchain, target_variable};
use crate::shell;

const QEMU: &str = "QEMU's user-mode emulators (`apt install qemu-user`)";

#[derive(clap::Args)]
pub(crate) struct Emulate {
    /// The processors. Without any, all are tried.
    #[arg(value_name = "CPU")]
    cpus: Vec<Cpu>,
    /// Arguments for the test binaries, such as a filter.
    #[arg(last = true)]
    test_args: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Cpu {
    /// x86-64 without AVX.
    Nehalem,
    /// x86-64 with AVX2 and F16C, but without AVX-512.
    Haswell,
    /// 64-bit Arm, with NEON.
    Aarch64,
}

impl Emulate {
    pub(super) fn run(self) -> Result<()> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "this runs on x86-64 Linux"
        );
        let cpus = if self.cpus.is_empty() { Cpu::value_variants() } else { &self.cpus };
        // Whatever is missing is reported before the first long run.
        let runs: Vec<_> = cpus.iter().map(|cpu| cpu.tests()).collect::<Result<_>>()?;
        runs.into_iter().try_for_each(|mut cargo| shell::run(cargo.arg("--").args(&self.test_args)))
    }
}

impl Cpu {
    fn tests(self) -> Result<Command> {
        let (mut cargo, best) = match self {
            Self::Nehalem => (x86_64("Nehalem")?, "portable"),
            Self::Haswell => (x86_64("Haswell")?, "avx2"),
            Self::Aarch64 => (aarch64()?, "neon"),
        };
        // The tests fail unless detection picks this back end.
        cargo.env("RUST_TEST_BACKEND", best);
        Ok(cargo)
    }
}

fn x86_64(model: &str) -> Result<Command> {
    shell::require("qemu-x86_64", QEMU)?;
    let mut cargo = shell::cargo();
    // Without `check=off`, QEMU warns of each system feature that user mode lacks.
    let runner = format!("qemu-x86_64 -cpu {model},check=off");
    cargo.env(target_variable(&shell::host()?, "RUNNER"), runner).args(KERNEL_TESTS);
    Ok(cargo)
}

fn aarch64() -> Result<Command> {
    const TARGET: &str = "aarch64-unknown-linux-gnu";
    const LINKER: &str = "aarch64-linux-gnu-gcc";
    shell::require("qemu-aarch64", QEMU)?;
    shell::require(
        LINKER,
        "a cross linker (`apt install gcc-aarch64-linux-gnu libc6-dev-arm64-cross`)",
    )?;
    let mut cargo = Toolchain::with_target(TARGET)?.cargo("aarch64");
    cargo.env(target_variable(TARGET, "LINKER"), LINKER);
    cargo.env(target_variable(TARGET, "RUNNER"), "qemu-aarch64 -L /usr/aarch64-linux-gnu");
    cargo.args(KERNEL_TESTS).args(["--target", TARGET]);
    Ok(cargo)
}
