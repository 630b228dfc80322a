//! `ndcast compare`.

mod findings;

use std::path::PathBuf;

use ndcast::Overflow;
use ndcast::io::{CompareOptions, Comparison};

use self::findings::Findings;
use crate::args::{Named, Opening, Picking};
use crate::console::Console;
use crate::failure::{Failure, Outcome};
use crate::text::{pattern_for, quoted};

/// Compare the values in two files, of any formats and dtypes
///
/// Values a and b are equal if |a - b| <= atol + rtol * max(|a|, |b|). The exit code is 1 if any
/// tensor differs or is missing.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  ndcast compare model.params model-bf16.safetensors --exact-cast
  ndcast compare llama/ llama-fp8/ --rms 0.04")]
pub(crate) struct Args {
    /// The first file or folder
    a: PathBuf,

    /// The second file or folder
    b: PathBuf,

    /// The absolute tolerance
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    atol: f64,

    /// The relative tolerance
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    rtol: f64,

    /// Also pass a tensor whose relative RMS error is at most this
    #[arg(long, value_name = "X")]
    rms: Option<f64>,

    /// Check that the narrower of each pair is exactly the cast of the wider
    #[arg(long, conflicts_with_all = ["atol", "rtol", "rms"])]
    exact_cast: bool,

    /// The policy that the cast followed [default: native]
    #[arg(long, value_name = "POLICY", requires = "exact_cast")]
    #[arg(value_parser = Named::new(Overflow::ALL, Overflow::name))]
    overflow: Option<Overflow>,

    /// Decode even the weights that both sides hold in one scheme
    #[arg(long)]
    dequantize: bool,

    /// Replace each match in the names of both files; ${1} is the first group
    #[arg(long, num_args = 2, value_names = ["REGEX", "REPLACEMENT"], allow_hyphen_values = true)]
    rename: Vec<String>,

    #[command(flatten)]
    picking: Picking,

    /// List every tensor that differs, and not only the worst
    #[arg(long, short)]
    verbose: bool,

    #[command(flatten)]
    opening: Opening,
}

impl Args {
    pub(crate) fn run(self, console: &Console) -> Outcome {
        // Beside one file, a folder stands for its main checkpoint.
        let open =
            |path| self.opening.open_input(path, self.a.is_dir() && self.b.is_dir(), console);
        let (a, b) = (open(&self.a)?, open(&self.b)?);
        let meter = console.meter();
        let options = self.options().on_progress(move |progress| meter.show(progress));
        let comparison = options.compare(&a, &b)?;
        // That takes the bar away.
        drop(options);
        console.answer(&Findings::new(&comparison, self.verbose))?;
        if comparison.is_equal() {
            return Ok(());
        }
        give_hints(&comparison, console);
        Err(Failure::Difference)
    }

    fn options(&self) -> CompareOptions {
        let mut options =
            (CompareOptions::new().absolute_tolerance(self.atol).relative_tolerance(self.rtol))
                .dequantize(self.dequantize)
                .filter(self.picking.filter());
        options = self.rms.into_iter().fold(options, CompareOptions::rms_tolerance);
        if self.exact_cast {
            options = options.exact_cast(self.overflow.unwrap_or_default());
        }
        let renames = self.rename.as_chunks().0.iter();
        renames
            .fold(options, |options, [pattern, replacement]| options.rename(pattern, replacement))
    }
}

fn give_hints(comparison: &Comparison<'_>, console: &Console) {
    if comparison.tensors().iter().all(|tensor| tensor.a().is_none() || tensor.b().is_none()) {
        let advice = comparison.differing_prefixes().map(|[a, b]| {
            let (old, new) = if a.len() >= b.len() { (a, b) } else { (b, a) };
            let (pattern, new) =
                (quoted(&format!("^{}", pattern_for(old))), quoted(&new.replace('$', "$$")));
            format!("; the prefix {old:?} differs, so try --rename {pattern} {new}")
        });
        console.tell("hint", format_args!("no names match{}", advice.unwrap_or_default()));
    }
}
