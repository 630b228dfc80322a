//! The project's automation, one module a command.

mod conformance;
mod fuzz;
mod platforms;
mod release;
mod shell;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

/// Builds, checks and measures ndcast.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check against the real frameworks, which it installs under `target/`.
    Conformance(conformance::Conformance),
    /// Run the libFuzzer targets.
    Fuzz(fuzz::Fuzz),
    #[command(flatten)]
    Platform(platforms::Platform),
    /// Package every published crate, install the command from the packages and from git, and use it.
    Package,
    /// Check that the public API still offers all that it did at a git revision.
    Semver {
        /// The revision to compare with, such as the last release's tag.
        #[arg(value_name = "REV")]
        revision: String,
    },
    /// Run the tests that need only Rust.
    Test,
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
    match task {
        Task::Conformance(task) => task.run(),
        Task::Fuzz(task) => task.run(),
        Task::Platform(task) => task.run(),
        Task::Package => release::package(),
        Task::Semver { revision } => release::semver(&revision),
        Task::Test => shell::run(shell::cargo().args(["test", "--workspace"])),
    }
}
