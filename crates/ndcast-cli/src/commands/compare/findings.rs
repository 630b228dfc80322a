//! What `compare` prints.

use std::io::{self, Write};

use console::style;
use ndcast::DType;
use ndcast::io::{ComparedTensor, Comparison, Entry, Verdict};
use serde::Serialize;

use crate::console::Answer;
use crate::table::{Row, Table, terminal_width};
use crate::text::{Number, counted};

/// With the lines round them, so many rows fit one screen.
const MOST_ROWS: usize = 16;

#[derive(Serialize)]
pub(super) struct Findings<'c> {
    equal: bool,
    max_absolute_error: Number,
    max_relative_error: Number,
    tensors: Vec<Tensor<'c>>,
    #[serde(skip)]
    compared: &'c [ComparedTensor<'c>],
    #[serde(skip)]
    verbose: bool,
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
    relative_rms_error: Option<Number>,
    cosine: Option<Number>,
    worst_index: Option<Vec<usize>>,
}

#[derive(Serialize)]
struct Side<'c> {
    dtype: Option<&'static str>,
    type_name: &'c str,
    shape: &'c [usize],
}

impl<'c> Findings<'c> {
    pub(super) fn new(comparison: &'c Comparison<'c>, verbose: bool) -> Self {
        let side = |entry: &'c Entry| Side {
            dtype: entry.dtype().map(DType::name),
            type_name: entry.type_name(),
            shape: entry.shape().extents(),
        };
        let tensor = |tensor: &'c ComparedTensor<'c>| Tensor {
            key: tensor.name(),
            verdict: tensor.verdict().name(),
            a: tensor.a().map(side),
            b: tensor.b().map(side),
            mismatches: tensor.mismatch_count(),
            max_absolute_error: tensor.max_absolute_error().map(Number::Real),
            max_relative_error: tensor.max_relative_error().map(Number::Real),
            relative_rms_error: tensor.relative_rms_error().map(Number::Real),
            cosine: tensor.cosine().map(Number::Real),
            worst_index: tensor.worst_index(),
        };
        Self {
            equal: comparison.is_equal(),
            max_absolute_error: Number::Real(comparison.max_absolute_error()),
            max_relative_error: Number::Real(comparison.max_relative_error()),
            tensors: comparison.tensors().iter().map(tensor).collect(),
            compared: comparison.tensors(),
            verbose,
        }
    }
}

/// What the numbers suggest went wrong, if they suggest anything.
fn diagnosis(tensor: &ComparedTensor<'_>) -> Option<String> {
    let (a, b) = (tensor.a()?.shape().extents(), tensor.b()?.shape().extents());
    if tensor.verdict() == Verdict::ShapesDiffer {
        let is_swapped = matches!((a, b), ([rest @ .., x, y], [other @ .., v, w]) if (rest, x, y) == (other, w, v));
        return is_swapped.then(|| "transposed".to_owned());
    }
    let (cosine, [norm_a, norm_b]) = (tensor.cosine()?, tensor.norms()?);
    let is_scaled = (norm_b / norm_a - 1.0).abs() > 0.03;
    Some(match tensor.relative_rms_error()? {
        f64::INFINITY => "NaN or infinity".to_owned(),
        0.0 => return None,
        _ if norm_a == 0.0 => "A is all zeros".to_owned(),
        _ if norm_b == 0.0 => "B is all zeros".to_owned(),
        error
            if is_scaled
                && cosine.abs() > 0.98
                && error < 2.0 * (norm_a - norm_b).abs() / norm_a.max(norm_b) =>
        {
            format!("B is {:.3} × A", Number::Real(norm_b / norm_a))
        }
        _ if !is_scaled && cosine.abs() < 0.5 && a.len() >= 2 => "transposed?".to_owned(),
        _ => return None,
    })
}

fn row(tensor: &ComparedTensor<'_>) -> Row<8> {
    let number = |number: Option<f64>| {
        number.map(|it| format!("{:.3}", Number::Real(it))).unwrap_or_default()
    };
    let side = |entry: Option<&Entry>| match entry {
        Some(entry) => format!(
            "{} {:?}",
            entry.dtype().map_or(entry.type_name(), |it| it.name()),
            entry.shape().extents()
        ),
        None => "-".to_owned(),
    };
    let diagnosis = diagnosis(tensor);
    let is_alarming = diagnosis.is_some() || tensor.verdict() != Verdict::ValuesDiffer;
    let cells = [
        tensor.name().to_owned(),
        diagnosis.unwrap_or_else(|| tensor.verdict().to_string()),
        number(tensor.relative_rms_error()),
        tensor.cosine().map(|cosine| format!("{cosine:.4}")).unwrap_or_default(),
        number(tensor.max_absolute_error()),
        tensor.worst_index().map(|index| format!("{index:?}")).unwrap_or_default(),
        side(tensor.a()),
        side(tensor.b()),
    ];
    (cells, is_alarming)
}

impl Answer for Findings<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        // A tensor that one side lacks ranks as one that is all zeros there would.
        let badness = |tensor: &ComparedTensor<'_>| match tensor.verdict() {
            Verdict::OnlyInA | Verdict::OnlyInB => 1.0,
            _ => tensor.relative_rms_error().unwrap_or(f64::MAX),
        };
        let mut differing: Vec<_> =
            self.compared.iter().filter(|it| it.verdict() != Verdict::Equal).collect();
        differing.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
        let shown = if self.verbose { differing.len() } else { differing.len().min(MOST_ROWS) };
        let headings = ["NAME", "FINDING", "RMS", "COSINE", "LARGEST", "AT", "A", "B"];
        let table = Table { headings, spare: &[7, 6, 3, 4], width: terminal_width() };
        table.write(out, differing[..shown].iter().map(|tensor| row(tensor)))?;
        if shown < differing.len() {
            writeln!(out, "and {} more, which --verbose lists", differing.len() - shown)?;
        }

        let all = counted(self.tensors.len(), "tensor");
        match differing.len() {
            0 => write!(out, "{}: {all}", style("Equal").green().bold())?,
            count => write!(out, "\n{}: {count} of {all}", style("Different").red().bold())?,
        }
        let errors = self.compared.iter().filter_map(ComparedTensor::relative_rms_error);
        if errors.clone().next().is_none() {
            return writeln!(out);
        }
        let (rms, absolute) = (Number::Real(errors.fold(0.0, f64::max)), self.max_absolute_error);
        writeln!(out, "; largest error {absolute:.3}, and {rms:.3} relative RMS")
    }
}
