//! The `ndcast` command: arguments, signals and printing. The work is done by the library.
//!
//! This is a library so that the Python package can run the same code. It is no stable API.

#![forbid(unsafe_code)]

mod args;
mod caller;
mod commands;
mod console;
mod failure;
mod flags;
mod interrupt;
mod names;
mod progress;
mod table;
mod text;

use std::ffi::OsString;
use std::sync::Arc;

use clap::{Parser, Subcommand};

pub use crate::caller::Caller;
use crate::commands::{compare, completions, convert, dtype, inspect, shape_info, show};
use crate::console::Console;
pub use crate::failure::Failure;
use crate::failure::Outcome;
pub use crate::flags::{Flag, flags};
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

impl Command {
    fn run(self, console: &Console, interrupt: &Interrupt) -> Outcome {
        match self {
            Self::Inspect(args) => args.run(console),
            Self::Show(args) => args.run(console),
            Self::Convert(args) => args.run(console, interrupt),
            Self::Compare(args) => args.run(console),
            Self::ShapeInfo(args) => args.run(console),
            Self::Dtype(args) => args.run(console),
            Self::Completions(args) => args.run(console),
        }
    }
}

/// A usage error repeats an argument, which may be a file's name with escape codes in it.
fn parse(words: &[OsString]) -> Result<Cli, clap::Error> {
    Cli::try_parse_from(words).map_err(|error| {
        let spelt_out =
            words.iter().map(|word| text::printable(&word.to_string_lossy()).into_owned());
        Cli::try_parse_from(spelt_out).err().unwrap_or(error)
    })
}

/// Runs a command line, whose first word is the program's name, and gives the exit code.
///
/// It takes over the process: it handles signals, prints, and exits if the words do not parse.
pub fn run(words: &[OsString]) -> u8 {
    let interrupt = Interrupt::install();
    let cli = parse(words).unwrap_or_else(|error| error.exit());
    let console = Console::new(cli.json);
    cli.command.run(&console, &interrupt).map_or_else(|failure| failure.report(&console), |()| 0)
}

/// Runs a command line for another program. It prints nothing, and leaves signals alone.
///
/// # Errors
/// Wherever [`run`] would give an exit code other than 0.
pub fn call(words: &[OsString], caller: Arc<dyn Caller>) -> Result<(), Failure> {
    let cli = parse(words).map_err(|error| Failure::usage(&error))?;
    cli.command.run(&Console::for_caller(caller), &Interrupt::default())
}
