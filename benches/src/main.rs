//! Times ndcast, its rivals and a plain copy in turns, on the same buffers, after checking each.

mod arena;
mod build_cost;
mod casts;
mod chart;
mod charts;
mod command;
mod gguf;
mod gguf_encoding;
mod inputs;
mod layouts;
mod load;
mod loaded;
mod models;
mod page;
mod process;
mod python;
mod race;
mod report;
mod results;
mod rivals;
mod sample_files;
mod scaled;
mod scheme;
mod serving;
mod small_jobs;
mod workshop;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use arena::Arena;
use gguf::Ggml;
use load::Loader;
use loaded::{Native, Release};
use python::Python;
use report::Report;

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench --")]
struct Args {
    /// The parts to run. Without any, all run.
    parts: Vec<Part>,
    /// Race NumPy, ml_dtypes, PyTorch and torchao too, in this interpreter.
    #[arg(long)]
    python: Option<PathBuf>,
    /// Time the command and the loaders on this safetensors file of `f32`.
    #[arg(long)]
    model: Option<PathBuf>,
    /// Race libggml too: the path of its library `ggml-base`.
    #[arg(long)]
    ggml: Option<PathBuf>,
    /// Race llama.cpp's tools too: the folder of its programs.
    #[arg(long)]
    llama_cpp: Option<PathBuf>,
    /// Time the encoders of GGUF's blocks on this model: a GGUF file of `f32`, `f16` or `bf16`.
    #[arg(long, requires_all = ["ggml", "imatrix"])]
    weights: Option<PathBuf>,
    /// That model's importance matrix, as `llama-imatrix` writes it.
    #[arg(long, requires = "weights")]
    imatrix: Option<PathBuf>,
    /// Time quantising this folder, whose weights are in one `model.safetensors`.
    #[arg(long, requires = "llm_compressor")]
    folder: Option<PathBuf>,
    /// Race llm-compressor on that folder: an interpreter that has it.
    #[arg(long, requires = "folder")]
    llm_compressor: Option<PathBuf>,
    /// Race anamnesis's command too: the path of `amn`.
    #[arg(long)]
    anamnesis: Option<PathBuf>,
    /// Load the model and exit. The benchmark runs itself so, to measure a loader's memory.
    #[arg(long, hide = true, requires = "model")]
    only_load: Option<Loader>,
    /// Only the pairs whose name, such as `f32 → f16`, has all of these words.
    #[arg(long, conflicts_with = "write")]
    pair: Vec<String>,
    /// Save the tables in benches/results.md, and draw docs/performance.md and its charts from it.
    #[arg(long)]
    write: bool,
    /// Only draw the page and its charts from benches/results.md.
    #[arg(long, exclusive = true)]
    draw: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The common pairs at 4 Ki elements, on each back end.
    Small,
    /// The common pairs at 128 Ki elements, and the overflow policies.
    Medium,
    /// The common pairs at 64 Mi elements.
    Large,
    /// The last release's casts at 4 Ki elements, on the best back end and on `avx2`.
    ReleaseSmall,
    /// The same at 64 Mi elements.
    ReleaseLarge,
    /// All 484 pairs at 4 Ki elements.
    AllPairs,
    /// The 90 pairs that `as` offers, against that loop compiled for this CPU.
    Primitives,
    /// Scaled casts, both ways.
    Scaled,
    /// GGUF's blocks, with `--ggml`.
    Gguf,
    /// Encoding GGUF's blocks, with `--ggml`, `--weights` and `--imatrix`.
    GgufEncoding,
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
    /// The command on quantised weights and other formats, and its analyses.
    Files,
    /// The command on a whole model in llama.cpp's mixes, with `--llama-cpp`.
    Mixes,
    /// The command on a real model beside llm-compressor, with `--folder`.
    Serving,
    /// Loading a model as `Vec<f16>`, with `--model`.
    Load,
    /// The CPU time and size of the kernels' release and dev builds, against the last release.
    KernelBuild,
    /// The default facade's build time and code size.
    Build,
}

/// What every part has to work with.
struct Bench {
    arena: Arena,
    python: Option<Python>,
    native: Native,
    release: Release,
    report: Report,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let (Some(loader), Some(model)) = (args.only_load, &args.model) {
        return loader.load(model).map(std::mem::forget);
    }
    if args.draw {
        return page::draw(&results::Results::read()?);
    }
    let named = |part| args.parts.contains(&part);
    ensure!(
        args.model.is_some() || !(named(Part::Command) || named(Part::Load)),
        "that part needs --model"
    );
    ensure!(args.ggml.is_some() || !named(Part::Gguf), "that part needs --ggml");
    ensure!(args.llama_cpp.is_some() || !named(Part::Mixes), "that part needs --llama-cpp");
    ensure!(args.weights.is_some() || !named(Part::GgufEncoding), "that part needs --weights");
    ensure!(args.folder.is_some() || !named(Part::Serving), "that part needs --folder");
    #[cfg(feature = "numkong")]
    numkong::configure_thread();

    let arena = Arena::new(args.python.is_some())?;
    let python = args.python.map(|python| Python::start(&python, &arena)).transpose()?;
    let report = Report::new(args.write, python.as_ref().map(Python::versions))?;
    let bench =
        &mut Bench { arena, python, native: Native::build()?, release: Release::build()?, report };
    let ggml = args.ggml.as_deref().map(loaded::load).transpose()?.map(Ggml);
    let pairs = &casts::pairs(&args.pair);

    for part in Part::value_variants()
        .iter()
        .filter(|part| args.parts.is_empty() || args.parts.contains(part))
    {
        match (part, &args.model) {
            (Part::Small, _) => casts::small(bench, pairs)?,
            (Part::Medium, _) => casts::medium(bench, pairs)?,
            (Part::Large, _) => casts::large(bench, pairs)?,
            (Part::ReleaseSmall, _) => {
                casts::against_release(bench, "release-small", &args.pair, casts::SMALL)?
            }
            (Part::ReleaseLarge, _) => {
                casts::against_release(bench, "release-large", &args.pair, casts::LARGE)?
            }
            (Part::AllPairs, _) => casts::all_pairs(bench)?,
            (Part::Calls, _) => small_jobs::calls(bench)?,
            (Part::Codecs, _) => small_jobs::codecs(bench)?,
            (Part::Layouts, _) => layouts::transposes(bench)?,
            (Part::Threads, _) => layouts::threads(bench)?,
            (Part::Primitives, _) => casts::primitive_pairs(bench)?,
            (Part::Scaled, _) => scaled::both_ways(bench)?,
            (Part::Gguf, _) => match ggml {
                Some(ggml) => gguf::blocks(bench, ggml)?,
                None => println!("No --ggml: GGUF's blocks are not timed.\n"),
            },
            (Part::GgufEncoding, _) => match (ggml, &args.weights, &args.imatrix) {
                (Some(ggml), Some(weights), Some(imatrix)) => {
                    gguf_encoding::blocks(bench, ggml, weights, imatrix)?;
                }
                _ => println!("No --weights: the encoders of GGUF's blocks are not timed.\n"),
            },
            (Part::Files, _) => command::files(bench, ggml, args.anamnesis.as_deref())?,
            (Part::Mixes, _) => match &args.llama_cpp {
                Some(folder) => models::quantize(bench, folder)?,
                None => println!("No --llama-cpp: the mixes are not timed.\n"),
            },
            (Part::Serving, _) => match (&args.folder, &args.llm_compressor) {
                (Some(folder), Some(python)) => serving::quantize(bench, folder, python)?,
                _ => println!("No --folder: llm-compressor is not raced.\n"),
            },
            (Part::Command, Some(model)) => command::model(bench, model)?,
            (Part::Load, Some(model)) => load::model(bench, model)?,
            (Part::Command | Part::Load, None) => println!("No --model: a part is left out.\n"),
            (Part::KernelBuild, _) => build_cost::kernels(bench)?,
            (Part::Build, _) => build_cost::facade(bench)?,
        }
    }
    Ok(())
}
