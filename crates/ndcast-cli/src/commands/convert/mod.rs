//! `ndcast convert`.

mod hint;
mod losses;
mod summary;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use ndcast::compression::Algorithm;
use ndcast::io::{ConvertOptions, Error, Format, Progress, Quantize};
use ndcast::shape_info::Generation;
use ndcast::{DType, Overflow, Rounding};

pub(crate) use self::hint::choose_a_network;
use self::summary::Summary;
use crate::args::{Named, Opening};
use crate::console::Console;
use crate::failure::{Failure, Outcome};
use crate::interrupt::Interrupt;

/// Write a checkpoint in another format or precision
///
/// A glob matches the whole of a name as the input has it, and `*` crosses `.` and `/`. Flags that
/// take a glob can be repeated.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("target").args(["to", "quantize"]).multiple(true))]
#[command(after_help = "Examples:
  ndcast convert model/ model-bf16/ --to bf16
  ndcast convert model/ model.gguf --quantize q4_k_m
  ndcast convert base/ tuned/ --lora adapter/
  ndcast convert last.ckpt model.safetensors
  ndcast convert net-0000.params net.safetensors --strip-prefix arg: --strip-prefix aux:
  ndcast convert llama/ llama-f16/ --to f16 --max-shard-size 5GB")]
pub(crate) struct Args {
    /// A file of any format, a sharded checkpoint's index, or a model's folder
    #[arg(value_name = "IN")]
    input: PathBuf,

    /// The file or the folder to write; or, for shards alone, an .index.json
    #[arg(value_name = "OUT")]
    output: PathBuf,

    #[command(flatten)]
    opening: Opening,

    /// Merge a LoRA adapter, from PEFT's folder; repeat it for several
    #[arg(long, value_name = "ADAPTER[:STRENGTH]")]
    lora: Vec<PathBuf>,

    /// The most threads to use [default: one a core; up to four, except for llama.cpp's mixes]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,

    /// Show the plan and the output's size, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Say what each tensor lost, and not only the worst
    #[arg(long, short)]
    verbose: bool,

    /// Replace the output if it exists, and a folder's old weights
    #[arg(long, short)]
    force: bool,

    /// Cast the float tensors, or those that --cast names, to this dtype
    #[arg(long, value_name = "DTYPE", help_heading = "Casting")]
    to: Option<DType>,

    /// Also cast the floats that the model needs in full precision
    #[arg(long, help_heading = "Casting")]
    all_floats: bool,

    /// What becomes of a value that its new dtype cannot hold
    #[arg(long, value_name = "POLICY", default_value = "error", help_heading = "Casting")]
    #[arg(value_parser = Named::new(Overflow::ALL, Overflow::name))]
    overflow: Overflow,

    /// How a float is rounded to an integer [default: toward zero]
    #[arg(long, value_name = "MODE", help_heading = "Casting")]
    #[arg(value_parser = Named::new(Rounding::ALL, Rounding::name))]
    rounding: Option<Rounding>,

    /// Fail if a cast would change any value
    #[arg(long, help_heading = "Casting")]
    exact: bool,

    /// Cast or quantise the tensors that match, whatever their kind, and no others
    #[arg(long, value_name = "GLOB", requires = "target", help_heading = "Casting")]
    cast: Vec<String>,

    /// Keep the dtype of the tensors that match
    #[arg(long, value_name = "GLOB", help_heading = "Casting")]
    keep: Vec<String>,

    /// Decode quantised weights, to --to's dtype, else the config's, else f32
    #[arg(long, help_heading = "Scaled casts")]
    dequantize: bool,

    /// Quantise the weights of linear layers, or those that --cast names; for GGUF, in a mix of llama.cpp's
    #[arg(long, value_name = "SCHEME", help_heading = "Scaled casts")]
    #[arg(value_parser = Named::new(Quantize::ALL, Quantize::name))]
    quantize: Option<Quantize>,

    /// An importance matrix from llama-imatrix, to guide --quantize
    #[arg(long, value_name = "FILE", requires = "quantize", help_heading = "Scaled casts")]
    imatrix: Option<PathBuf>,

    /// Take the recipe's scales for int4 and nvfp4, and do not search for better ones
    #[arg(long, requires = "quantize", help_heading = "Scaled casts")]
    plain_scales: bool,

    /// The group of the int4 schemes, or the block's side of fp8-block [default: 128, or less to fit]
    #[arg(long, value_name = "N", requires = "quantize", help_heading = "Scaled casts")]
    group_size: Option<usize>,

    /// Write only the tensors that match
    #[arg(long, value_name = "GLOB", help_heading = "Output")]
    only: Vec<String>,

    /// Leave out the tensors that match
    #[arg(long, value_name = "GLOB", help_heading = "Output")]
    drop: Vec<String>,

    /// Take this prefix off the names that have it
    #[arg(long, value_name = "PREFIX", help_heading = "Output")]
    strip_prefix: Vec<String>,

    /// Replace each match in each name; ${1} is the first group
    #[arg(long, num_args = 2, value_names = ["REGEX", "REPLACEMENT"], help_heading = "Output")]
    #[arg(allow_hyphen_values = true)]
    rename: Vec<String>,

    /// Swap the last two axes of the tensors that match
    #[arg(long, value_name = "GLOB", help_heading = "Output")]
    transpose: Vec<String>,

    /// Take OUT for a folder, whatever its name
    #[arg(long, help_heading = "Output")]
    whole_model: bool,

    /// Split or merge shards to this size, such as 5GB or 512MiB
    #[arg(long, value_name = "SIZE", value_parser = positive_size, help_heading = "Output")]
    max_shard_size: Option<u64>,

    /// Set a key of the metadata
    #[arg(long, value_name = "K=V", value_parser = key_and_value, help_heading = "Output")]
    metadata: Vec<(String, String)>,

    /// The output's format [default: by its extension]
    #[arg(long, help_heading = "Output")]
    #[arg(value_parser = Named::new(Format::ALL.iter().filter(|format| format.is_writable()), Format::name))]
    format: Option<Format>,

    /// Compress the array. The lossy algorithms are casts, with no scale
    #[arg(long, value_name = "NAME", help_heading = "ND4J output")]
    #[arg(value_parser = Named::new(Algorithm::ALL.iter().filter(|&&it| it != Algorithm::Custom), Algorithm::name)
        .parsed_by(|text| Algorithm::parse_strict(text).map_err(|error| error.to_string())))]
    compress: Option<Algorithm>,

    /// Write for this generation of ND4J; only the older two read the lossy algorithms [default: the newest that does]
    #[arg(long, help_heading = "ND4J output")]
    #[arg(value_parser = Named::new(Generation::ALL, Generation::name))]
    generation: Option<Generation>,
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("expected a key, then =, then its value"),
    }
}

/// A path that exists is taken as it is, however it ends.
fn path_and_strength(given: &Path) -> (&Path, f64) {
    let parts = given.to_str().filter(|_| !given.exists()).and_then(|text| text.rsplit_once(':'));
    parts
        .and_then(|(path, strength)| Some((Path::new(path), strength.parse().ok()?)))
        .unwrap_or((given, 1.0))
}

fn positive_size(text: &str) -> Result<u64, &'static str> {
    let size = parse_size::parse_size(text.trim()).ok().filter(|&size| size > 0);
    size.ok_or("expected a size above zero, such as 5GB or 512MiB")
}

impl Args {
    pub(crate) fn run(&self, console: &Console, interrupt: &Interrupt) -> Outcome {
        let started = Instant::now();
        let conversion = self.options().open(&self.opening.options(), &self.input, &self.output)?;
        let failed = |error: Error| {
            let hint = hint::for_error(&error, &conversion, self);
            Failure::from(error).with_hint(hint)
        };
        let plan = conversion.plan().map_err(failed)?;
        plan.warnings().iter().for_each(|warning| console.warn(hint::with_flag(warning)));
        plan.notes().iter().for_each(|note| console.tell("note", hint::with_flag(note)));
        if self.dry_run {
            return console.answer(&Summary::new(&self.output, &plan, None));
        }

        let meter = console.meter();
        let plan = plan.on_progress(|progress: Progress<'_>| {
            if interrupt.is_raised() { ControlFlow::Break(()) } else { meter.show(progress) }
        });
        interrupt.defer();
        let report = plan.save(conversion.output());
        meter.clear();
        let report = report.map_err(failed)?;
        losses::warn(&plan, &report, self.verbose, console);
        console.answer(&Summary::new(&self.output, &plan, Some((&report, started.elapsed()))))
    }

    fn options(&self) -> ConvertOptions {
        let mut options = ConvertOptions::new()
            .overflow(self.overflow)
            .exact(self.exact)
            .all_floats(self.all_floats)
            .dequantize(self.dequantize)
            .plain_scales(self.plain_scales)
            .threads(self.threads.unwrap_or(0))
            .whole_model(self.whole_model)
            .overwrite(self.force);
        options = self.to.into_iter().fold(options, ConvertOptions::to);
        options = self.quantize.into_iter().fold(options, ConvertOptions::quantize_as);
        options = self.imatrix.iter().fold(options, ConvertOptions::imatrix);
        options = self.group_size.into_iter().fold(options, ConvertOptions::group_size);
        options = self.rounding.into_iter().fold(options, ConvertOptions::rounding);
        options = self.compress.into_iter().fold(options, ConvertOptions::compression);
        options = self.generation.into_iter().fold(options, ConvertOptions::generation);
        options = self.cast.iter().fold(options, ConvertOptions::cast);
        options = self.keep.iter().fold(options, ConvertOptions::keep);
        options = self.only.iter().fold(options, ConvertOptions::only);
        options = self.drop.iter().fold(options, ConvertOptions::drop);
        options = self.transpose.iter().fold(options, ConvertOptions::transpose);
        options = self.max_shard_size.into_iter().fold(options, ConvertOptions::max_shard_size);
        for (path, strength) in self.lora.iter().map(|given| path_and_strength(given)) {
            options = options.lora_scaled(path, strength);
        }
        for [pattern, replacement] in self.rename.as_chunks().0 {
            options = options.rename(pattern, replacement);
        }
        options = self.format.into_iter().fold(options, ConvertOptions::format);
        options = self.strip_prefix.iter().fold(options, ConvertOptions::strip_prefix);
        self.metadata.iter().fold(options, |options, (key, value)| options.metadata(key, value))
    }
}
