//! Times ndcast, its rivals and a plain copy in turns, on the same buffers, after checking each.

mod arena;
mod casts;
mod chart;
mod command;
mod inputs;
mod layouts;
mod python;
mod race;
mod report;
mod rivals;
mod small_jobs;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use arena::Arena;
use python::Python;
use report::Report;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench --")]
struct Args {
    /// The parts to run. Without any, all run.
    parts: Vec<Part>,
    /// Race NumPy, ml_dtypes and PyTorch too, in this interpreter.
    #[arg(long)]
    python: Option<PathBuf>,
    /// Time the whole command on this safetensors file.
    #[arg(long)]
    model: Option<PathBuf>,
    /// Only the pairs whose name, such as `f32 → f16`, has all of these words.
    #[arg(long, conflicts_with = "write")]
    pair: Vec<String>,
    /// Put the tables in docs/performance.md, and the chart beside it.
    #[arg(long)]
    write: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The common pairs at 4 Ki elements, on each back end.
    Small,
    /// The common pairs at 128 Ki elements, and the overflow policies.
    Medium,
    /// The common pairs at 64 Mi elements.
    Large,
    /// All 484 pairs at 4 Ki elements.
    AllPairs,
    /// The cost of a call, and of a shape-info view.
    Calls,
    /// ND4J's lossy codecs.
    Codecs,
    /// Transposition.
    Layouts,
    /// Two threads against one.
    Threads,
    /// The whole command against `cp`, with `--model`.
    Command,
    /// Build time and code size.
    Build,
}

/// What every part has to work with.
struct Bench {
    arena: Arena,
    python: Option<Python>,
    report: Report,
}

fn main() -> Result<()> {
    let args = Args::parse();
    ensure!(
        args.model.is_some() || !args.parts.contains(&Part::Command),
        "the command part needs --model"
    );
    #[cfg(feature = "numkong")]
    numkong::configure_thread();

    let arena = Arena::new(args.python.is_some())?;
    let python = args.python.map(|python| Python::start(&python, &arena)).transpose()?;
    let report = Report::new(args.write, python.as_ref().map(Python::versions));
    let bench = &mut Bench { arena, python, report };
    let pairs = &casts::pairs(&args.pair);

    for part in Part::value_variants()
        .iter()
        .filter(|part| args.parts.is_empty() || args.parts.contains(part))
    {
        match (part, &args.model) {
            (Part::Small, _) => casts::small(bench, pairs)?,
            (Part::Medium, _) => casts::medium(bench, pairs)?,
            (Part::Large, _) => casts::large(bench, pairs)?,
            (Part::AllPairs, _) => casts::all_pairs(bench)?,
            (Part::Calls, _) => small_jobs::calls(bench)?,
            (Part::Codecs, _) => small_jobs::codecs(bench)?,
            (Part::Layouts, _) => layouts::transposes(bench)?,
            (Part::Threads, _) => layouts::threads(bench)?,
            (Part::Command, Some(model)) => command::whole_job(bench, model)?,
            (Part::Command, None) => println!("No --model: the whole command is not timed.\n"),
            (Part::Build, _) => command::build_cost(bench)?,
        }
    }
    Ok(())
}
