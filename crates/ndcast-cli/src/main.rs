//! The `ndcast` command: arguments, signals and printing. The work is done by the library.

#![forbid(unsafe_code)]

mod args;
mod commands;
mod console;
mod failure;
mod interrupt;
mod names;
mod progress;
mod table;
mod text;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{compare, completions, convert, dtype, inspect, shape_info, show};
use crate::console::Console;
use crate::interrupt::Interrupt;

/// Moves tensors between frameworks and precisions, bit for bit.
#[derive(Parser)]
#[command(
    name = "ndcast",
    version,
    after_help = "Example:\n  ndcast convert model.safetensors model-bf16.safetensors --to bf16"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Inspect(inspect::Args),
    Show(show::Args),
    Convert(Box<convert::Args>),
    Compare(compare::Args),
    ShapeInfo(shape_info::Args),
    Dtype(dtype::Args),
    Completions(completions::Args),
}

/// A usage error repeats an argument, which may be a file's name with escape codes in it.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        let spelt_out =
            std::env::args_os().map(|word| text::printable(&word.to_string_lossy()).into_owned());
        Cli::try_parse_from(spelt_out).err().unwrap_or(error).exit()
    })
}

fn main() -> ExitCode {
    let interrupt = Interrupt::install();
    let cli = parse();
    let console = Console::new(cli.json);
    let outcome = match cli.command {
        Command::Inspect(args) => args.run(&console),
        Command::Show(args) => args.run(&console),
        Command::Convert(args) => args.run(&console, &interrupt),
        Command::Compare(args) => args.run(&console),
        Command::ShapeInfo(args) => args.run(&console),
        Command::Dtype(args) => args.run(&console),
        Command::Completions(args) => args.run(&console),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(&console),
    }
}
