//! `ndcast compare`.

use std::io::{self, Write};
use std::path::PathBuf;

use ndcast::DType;
use ndcast::io::{CompareOptions, ComparedTensor, Entry, Verdict};
use serde::Serialize;

use crate::args::Opening;
use crate::console::{Answer, Console};
use crate::failure::{Failure, Outcome};
use crate::table;
use crate::text::{Number, counted};

/// Compare the values in two files, of any formats and dtypes
///
/// Values a and b are equal if |a - b| <= atol + rtol * max(|a|, |b|). The exit code is 1 if any
/// tensor differs or is missing.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ndcast compare model.params model-bf16.safetensors --rtol 0.004"
)]
pub(crate) struct Args {
    /// The first file
    a: PathBuf,

    /// The second file
    b: PathBuf,

    /// The absolute tolerance
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    atol: f64,

    /// The relative tolerance
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    rtol: f64,

    #[command(flatten)]
    opening: Opening,
}

#[derive(Serialize)]
struct Findings<'c> {
    equal: bool,
    max_absolute_error: Number,
    max_relative_error: Number,
    tensors: Vec<Tensor<'c>>,
}

#[derive(Serialize)]
struct Tensor<'c> {
    key: &'c str,
    verdict: &'static str,
    a: Option<Side<'c>>,
    b: Option<Side<'c>>,
    mismatches: Option<u64>,
    max_absolute_error: Option<Number>,
    max_relative_error: Option<Number>,
}

#[derive(Serialize)]
struct Side<'c> {
    dtype: Option<&'static str>,
    type_name: &'c str,
    shape: &'c [usize],
}

impl Args {
    pub(crate) fn run(self, console: &Console) -> Outcome {
        let (a, b) = (self.opening.open(&self.a, console)?, self.opening.open(&self.b, console)?);
        let options =
            CompareOptions::new().absolute_tolerance(self.atol).relative_tolerance(self.rtol);
        let comparison = options.compare(&a, &b)?;
        console.answer(&Findings {
            equal: comparison.is_equal(),
            max_absolute_error: Number::Real(comparison.max_absolute_error()),
            max_relative_error: Number::Real(comparison.max_relative_error()),
            tensors: comparison.tensors().iter().map(Tensor::new).collect(),
        })?;
        if comparison.is_equal() { Ok(()) } else { Err(Failure::Difference) }
    }
}

impl<'c> Tensor<'c> {
    fn new(tensor: &ComparedTensor<'c>) -> Self {
        let side = |entry: &'c Entry| Side {
            dtype: entry.dtype().map(DType::name),
            type_name: entry.type_name(),
            shape: entry.shape().extents(),
        };
        Self {
            key: tensor.key(),
            verdict: tensor.verdict().name(),
            a: tensor.a().map(side),
            b: tensor.b().map(side),
            mismatches: tensor.mismatch_count(),
            max_absolute_error: tensor.max_absolute_error().map(Number::Real),
            max_relative_error: tensor.max_relative_error().map(Number::Real),
        }
    }

    fn row(&self) -> [String; 7] {
        let side = |side: &Option<Side<'_>>| match side {
            Some(side) => format!("{} {:?}", side.dtype.unwrap_or(side.type_name), side.shape),
            None => "-".to_owned(),
        };
        let number =
            |number: Option<Number>| number.map(|number| number.to_string()).unwrap_or_default();
        [
            self.key.to_owned(),
            self.verdict.to_owned(),
            side(&self.a),
            side(&self.b),
            self.mismatches.map(|count| count.to_string()).unwrap_or_default(),
            number(self.max_absolute_error),
            number(self.max_relative_error),
        ]
    }
}

impl Answer for Findings<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let differing =
            self.tensors.iter().filter(|tensor| tensor.verdict != Verdict::Equal.name());
        let headings = ["NAME", "VERDICT", "A", "B", "MISMATCHES", "ABSOLUTE", "RELATIVE"];
        table::write(out, headings, differing.clone().map(Tensor::row))?;

        let all = counted(self.tensors.len(), "tensor");
        match differing.count() {
            0 => write!(out, "Equal: {all}")?,
            count => write!(out, "\nDifferent: {count} of {all}")?,
        }
        let (absolute, relative) = (self.max_absolute_error, self.max_relative_error);
        writeln!(out, "; largest error {absolute} absolute, {relative} relative")
    }
}
