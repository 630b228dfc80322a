//! The project's automation, one module a command.

mod conformance;
mod fuzz;
mod shell;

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
        Task::Test => shell::run(shell::cargo().args(["test", "--workspace"])),
    }
}
