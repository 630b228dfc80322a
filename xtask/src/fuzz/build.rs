//! Building the targets, with only the crates that they need.

use anyhow::{Result, ensure};

use super::manifest::{Listed, MANIFEST};
use super::target::Target;
use crate::shell;

/// What makes rustc tell libFuzzer about each edge and comparison.
const EDGES: &str = "-Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Instrumentation {
    /// For fuzzing.
    Edges,
    /// For fuzzing under `AddressSanitizer`.
    Asan,
    /// For counting the lines that run.
    Lines,
}

/// Builds the targets, each of which will be given libFuzzer's `flags`.
pub(super) fn build(
    listed: Vec<Listed>,
    instrumentation: Instrumentation,
    flags: &[String],
) -> Result<Vec<Target>> {
    ensure!(!cfg!(windows), "libFuzzer does not link this way on Windows: run this under WSL");
    let compiler = std::env::var("CXX").unwrap_or_default();
    shell::require(
        compiler.split_whitespace().next().unwrap_or("c++"),
        "a C++ compiler, to build libFuzzer (`apt install g++`, `xcode-select --install`), or name one in CXX",
    )?;
    let mut cargo = shell::cargo();
    let (folder, rustflags) = match instrumentation {
        Instrumentation::Edges => ("fuzz", EDGES.to_owned()),
        Instrumentation::Asan => {
            // Stable Rust ships the sanitizer's runtime, but keeps the flag behind this switch.
            cargo.env("RUSTC_BOOTSTRAP", "1");
            ("fuzz-asan", format!("{EDGES} -Zsanitizer=address"))
        }
        Instrumentation::Lines => ("fuzz-coverage", "-Cinstrument-coverage".to_owned()),
    };
    let (folder, host) = (shell::target_dir().join(folder), shell::host()?);
    cargo.env("CARGO_TARGET_DIR", &folder).env("RUSTFLAGS", rustflags);
    // Naming the target keeps the flags away from build scripts, which have no libFuzzer to call.
    cargo.args(["build", "--release", "--target", &host]).args(MANIFEST);

    let mut features = Vec::from_iter(listed.iter().flat_map(|target| target.features.clone()));
    features.sort();
    features.dedup();
    cargo.args(["--features", &features.join(",")]);
    shell::run(cargo.args(listed.iter().flat_map(|target| ["--bin", &target.name])))?;

    let programs = folder.join(host).join("release");
    let target = |Listed { name, .. }| Target {
        program: programs.join(&name),
        name,
        has_asan: instrumentation == Instrumentation::Asan,
        flags: flags.to_vec(),
    };
    Ok(listed.into_iter().map(target).collect())
}
