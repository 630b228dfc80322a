//! The commands that check other feature sets, processors and compilers.

mod emulate;
mod features;
mod toolchain;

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
    /// Check every published crate with the minimum Rust version.
    Msrv,
    /// Run the kernels' tests under AddressSanitizer.
    Asan,
}

/// The kernels' tests, without the doctests, which take no runner or flags.
const KERNEL_TESTS: [&str; 5] =
    ["test", "--package", "ndcast-kernels", "--all-features", "--tests"];

impl Platform {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Features => features::run(),
            Self::Emulate(task) => task.run(),
            Self::Wasm => wasm(),
            Self::Msrv => msrv(),
            Self::Asan => asan(),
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
    shell::run(cargo.args(Package::selection(&workspace::published()?)))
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
