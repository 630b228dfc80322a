//! The `ndcast` command.

#![forbid(unsafe_code)]

use std::process::ExitCode;

fn main() -> ExitCode {
    ndcast_cli::run(&Vec::from_iter(std::env::args_os())).into()
}
