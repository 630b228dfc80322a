//! The project's automation, one module a command.

mod shell;

use clap::Parser;

/// Builds, checks and measures ndcast.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the tests that need only Rust.
    Test,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Test => shell::run(shell::cargo().args(["test", "--workspace"])),
    }
}
