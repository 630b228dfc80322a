//! The commands that check other feature sets, processors and compilers.

mod emulate;
mod features;
mod toolchain;

use std::fs;

use anyhow::{Result, ensure};

use self::toolchain::Toolchain;
use crate::shell;
use crate::workspace::{self, Package};

#[derive(clap::Subcommand)]
pub(crate) enum Platform {
    /// Check each crate alone with each feature, and link the `no_std` ones without `std`.
    Features,
    /// Run the kernels' tests on emulated processors.
    Emulate(emulate::Emulate),
    /// Build the libraries for WebAssembly, without and with its SIMD.
    Wasm,
    /// Check every shipped crate with the minimum Rust version.
    Msrv,
    /// Check every shipped crate with the lowest versions that it allows of its dependencies.
    MinVersions,
    /// Run the kernels' tests with debug assertions, which the dev profile turns off for them.
    Assertions,
    /// Run the kernels' tests under AddressSanitizer.
    Asan,
    /// Run the kernels' tests of uninitialised memory under Miri, which needs nightly Rust.
    Miri,
}

/// The kernels' tests, without the doctests, which take no runner or flags. Those of the scaled
/// kernels are in `ndcast-quant`.
const KERNEL_TESTS: [&str; 5] =
    ["test", "--package=ndcast-kernels", "--package=ndcast-quant", "--all-features", "--tests"];

impl Platform {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Features => features::run(),
            Self::Emulate(task) => task.run(),
            Self::Wasm => wasm(),
            Self::Msrv => msrv(),
            Self::MinVersions => min_versions(),
            Self::Assertions => assertions(),
            Self::Asan => asan(),
            Self::Miri => miri(),
        }
    }
}

fn wasm() -> Result<()> {
    const TARGET: &str = "wasm32-unknown-unknown";
    let toolchain = Toolchain::with_target(TARGET)?;
    let build = |folder, package| {
        let mut cargo = toolchain.cargo(folder);
        cargo.args(["build", "--target", TARGET, "--package", package]);
        cargo
    };
    shell::run(build("wasm", "ndcast").args(["--features", "io"]))?;
    shell::run(build("wasm-simd", "ndcast-kernels").env("RUSTFLAGS", "-Ctarget-feature=+simd128"))
}

fn msrv() -> Result<()> {
    let mut cargo = Toolchain::of_version(env!("CARGO_PKG_RUST_VERSION"))?.cargo("msrv");
    cargo.args(["check", "--locked", "--all-features"]);
    shell::run(cargo.args(Package::selection(&workspace::shipped()?)))
}

fn min_versions() -> Result<()> {
    // Resolving rewrites the lock file, so it is done in a copy of the workspace.
    let copy = shell::target_dir().join("min-versions/workspace");
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
    let files = shell::output(shell::command("git").args(listing))?;
    for file in files.split('\0').filter(|file| shell::root().join(file).is_file()) {
        let to = copy.join(file);
        fs::create_dir_all(to.parent().unwrap_or(&copy))?;
        fs::copy(shell::root().join(file), to)?;
    }
    let cargo = || {
        let mut cargo = shell::cargo();
        cargo.current_dir(&copy).env("CARGO_TARGET_DIR", copy.with_file_name("target"));
        cargo
    };
    // Stable cargo has the resolver's mode, but keeps it behind this switch.
    let resolve = ["generate-lockfile", "--quiet", "-Zdirect-minimal-versions"];
    shell::run(cargo().env("RUSTC_BOOTSTRAP", "1").args(resolve))?;
    let check = ["check", "--quiet", "--locked", "--all-features"];
    shell::run(cargo().args(check).args(Package::selection(&workspace::shipped()?)))
}

fn assertions() -> Result<()> {
    let setting = "profile.dev.package.ndcast-kernels.debug-assertions=true";
    shell::run(shell::cargo().args(KERNEL_TESTS).args(["--config", setting]))
}

fn asan() -> Result<()> {
    ensure!(!cfg!(windows), "this runs on Linux and macOS");
    let mut cargo = shell::cargo();
    // Stable Rust ships the sanitizer's runtime, but keeps the flag behind this switch.
    cargo.env("RUSTC_BOOTSTRAP", "1").env("RUSTFLAGS", "-Zsanitizer=address");
    cargo.env("CARGO_TARGET_DIR", shell::target_dir().join("asan"));
    // Naming the target keeps the flag away from procedural macros.
    shell::run(cargo.args(KERNEL_TESTS).args(["--target", &shell::host()?]))
}

/// Under Miri no CPU feature is detected, so this runs the portable back end.
fn miri() -> Result<()> {
    let mut cargo = std::process::Command::new("rustup");
    cargo.args([
        "run",
        "nightly",
        "cargo",
        "miri",
        "test",
        "--package=ndcast-kernels",
        "--all-features",
    ]);
    shell::run(cargo.args(["--test=it", "uninit::"]).current_dir(shell::root()))
}
