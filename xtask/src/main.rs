//! The project's automation, one module a command.

mod bench;
mod conformance;
mod dtype_tables;
mod fuzz;
#[cfg(test)]
mod layering;
mod lint;
mod model_types;
mod package;
mod platforms;
mod python;
mod release;
mod semver;
mod shell;
mod wheel;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Builds, checks and measures ndcast.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Time ndcast beside its rivals and a plain copy.
    Bench(bench::Bench),
    /// Run the lints, then the tests.
    Ci,
    /// Check against the real frameworks, which it installs under `target/`.
    Conformance(conformance::Conformance),
    /// Write the tables of docs/dtypes.md from the registry.
    DtypeTables,
    /// Run the libFuzzer targets.
    Fuzz(fuzz::Fuzz),
    /// Check formatting, Clippy and rustdoc, and the Python with ruff and mypy.
    Lint,
    /// Write the table of what transformers and diffusers hold in f32 and tie, for each model type.
    ///
    /// The table is `crates/ndcast-model/src/architecture/loading.tsv`.
    ModelTypes,
    #[command(flatten)]
    Platform(platforms::Platform),
    /// Package every published crate, install the command with cargo and with pip, and use it.
    ///
    /// It checks that no dependency compiles C, and that each package has its README, both licences,
    /// keywords and settings for docs.rs. Outside the checkout, it then installs the command from the
    /// unpacked packages and from the last commit, and the Python package from its folder, a source
    /// package and that commit. Each must convert a file to the right bits. Nothing is published.
    ///
    /// It needs git, tar and Python. The licences in each crate's folder are symbolic links, so run it
    /// in a checkout that has them.
    Package,
    /// Build the last release's command, and record its files and its manual for the tests.
    RecordRelease,
    /// List what the public API has lost or changed since the last release.
    ///
    /// It exits with 1 if there is anything. It helps to write the changelog, and is no part of the
    /// gate. It needs `cargo install --locked cargo-semver-checks`.
    Semver {
        /// Another git revision to compare with.
        #[arg(value_name = "REV")]
        revision: Option<String>,
    },
    /// Cast all 2^32 f32 values to each narrower dtype, and hold each to the reference.
    ///
    /// The kernels are given every value. Rounding is monotonic, so to finish in minutes the reference
    /// is asked only for the two ends of a run of inputs, and the run is halved until they agree.
    Sweep,
    /// Build the Python package, and run its tests in a new environment outside the checkout.
    ///
    /// The wheel is unoptimised. The tests check its stubs and the examples of its page too. Those
    /// that need torch are the conformance suite `python-torch`.
    Wheel,
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> anyhow::Result<()> {
    let cargo = |args: &str| shell::run(shell::cargo().args(args.split(' ')));
    match task {
        Task::Bench(task) => task.run(),
        Task::Ci => lint::run().and_then(|()| cargo("test --workspace --all-features")),
        Task::DtypeTables => dtype_tables::run(),
        Task::Lint => lint::run(),
        Task::ModelTypes => model_types::run(),
        Task::Conformance(task) => task.run(),
        Task::Fuzz(task) => task.run(),
        Task::Platform(task) => task.run(),
        Task::Package => package::run(),
        Task::RecordRelease => release::record(),
        Task::Semver { revision } => semver::run(revision),
        Task::Sweep => cargo("run --release --package ndcast-conformance --bin sweep"),
        Task::Wheel => wheel::test(),
    }
}
