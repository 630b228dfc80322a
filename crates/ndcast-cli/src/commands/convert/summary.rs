//! What `convert` prints: the plan of a dry run, or one line on what was done.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use ndcast::io::{Entry, Plan, PlannedFile, PlannedTensor, Report, Scheme};
use ndcast::{Backend, DType};
use serde::Serialize;

use crate::console::Answer;
use crate::table::{self, Table};
use crate::text::{counted, printable, size};

#[derive(Serialize)]
pub(super) struct Summary<'p> {
    output: Cow<'p, str>,
    format: &'static str,
    dry_run: bool,
    bytes: Option<u64>,
    backend: &'static str,
    warnings: Vec<String>,
    dropped: Vec<&'p str>,
    tensors: Vec<Tensor<'p>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    files: Vec<File<'p>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<Cow<'p, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative_rms_error: Option<f64>,
    #[serde(skip)]
    elapsed: Duration,
}

#[derive(Serialize)]
struct Tensor<'p> {
    key: &'p str,
    name: Option<&'p str>,
    shape: &'p [usize],
    from: Option<&'static str>,
    to: &'static str,
    cast: bool,
    bytes: u64,
    overflowed: Option<u64>,
    vanished: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    transposed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<Cow<'p, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    decoded_from: Option<&'p str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scheme: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    relative_rms_error: Option<f64>,
}

#[derive(Serialize)]
struct File<'p> {
    name: Cow<'p, str>,
    kind: &'static str,
    bytes: Option<u64>,
}

impl<'p> Summary<'p> {
    /// `run` is absent for a dry run.
    pub(super) fn new(
        output: &'p Path,
        plan: &'p Plan<'_>,
        run: Option<(&Report, Duration)>,
    ) -> Self {
        let (report, elapsed) = run.unzip();
        let named = |name: &'p Path| Some(name.to_string_lossy()).filter(|name| !name.is_empty());
        let file = |file: PlannedFile<'p>| {
            Some(File {
                name: named(file.name())?,
                kind: file.kind().name(),
                bytes: file.output_len(),
            })
        };
        let tensor = |planned: PlannedTensor<'p>| {
            let source = planned.source();
            let losses = report.map(|report| report.losses_of(&planned));
            Tensor {
                key: source.key(),
                name: planned.name(),
                shape: planned.shape().extents(),
                from: source.dtype().map(DType::name),
                to: planned.dtype().name(),
                cast: planned.is_cast(),
                bytes: planned.storage_len(),
                overflowed: losses.map(|losses| losses.overflowed()),
                vanished: losses.map(|losses| losses.vanished()),
                transposed: planned.is_transposed(),
                file: named(planned.file()),
                decoded_from: planned.is_decoded().then(|| source.type_name()),
                scheme: planned.scheme().map(Scheme::name),
                relative_rms_error: report
                    .and_then(|report| report.relative_rms_error_of(&planned)),
            }
        };
        Self {
            output: output.to_string_lossy(),
            format: plan.format().name(),
            dry_run: report.is_none(),
            bytes: report.map(Report::output_len).or(plan.output_len()),
            backend: report.map_or_else(Backend::best, Report::backend).name(),
            warnings: report
                .map_or(plan.warnings(), Report::warnings)
                .iter()
                .map(ToString::to_string)
                .collect(),
            dropped: plan.dropped().map(Entry::key).collect(),
            tensors: plan.tensors().map(tensor).collect(),
            files: plan.files().filter_map(file).collect(),
            left_out: plan.left_out().map(Path::to_string_lossy).collect(),
            relative_rms_error: report.and_then(Report::relative_rms_error),
            elapsed: elapsed.unwrap_or_default(),
        }
    }
}

impl Tensor<'_> {
    fn row(&self) -> [String; 5] {
        let (from, to) = (self.from.unwrap_or_default(), self.to);
        let action = match self.cast {
            _ if self.scheme.is_some() => {
                format!("quantise {} to {to}", self.decoded_from.unwrap_or(from))
            }
            _ if self.decoded_from.is_some() => {
                format!("decode {} to {to}", self.decoded_from.unwrap_or(from))
            }
            true if from == to => format!("compress {from}"),
            true => format!("cast {from} to {to}"),
            false => format!("keep {from}"),
        };
        let action = if self.transposed { format!("{action}, transpose") } else { action };
        let new_name = self.name.filter(|&name| name != self.key).unwrap_or_default();
        [
            self.key.to_owned(),
            action,
            format!("{:?}", self.shape),
            size(self.bytes),
            new_name.to_owned(),
        ]
    }
}

impl Summary<'_> {
    /// What quantising cost, in all and in the worst weights.
    fn write_errors(&self, out: &mut dyn Write) -> io::Result<()> {
        let Some(total) = self.relative_rms_error else { return Ok(()) };
        let mut errors: Vec<_> = (self.tensors.iter())
            .filter_map(|tensor| Some((tensor.key, tensor.relative_rms_error?)))
            .collect();
        errors.sort_by(|a, b| b.1.total_cmp(&a.1));
        writeln!(
            out,
            "Quantised {}, with a relative RMS error of {total:.4}. The worst:",
            counted(errors.len(), "weight")
        )?;
        errors
            .iter()
            .take(3)
            .try_for_each(|(key, error)| writeln!(out, "  {error:.4}  {}", printable(key)))
    }
}

impl Answer for Summary<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { format, backend, .. } = self;
        let output = printable(&self.output);
        let casts = self.tensors.iter().filter(|tensor| tensor.cast).count();
        let mut tensors = format!("{} ({casts} cast", counted(self.tensors.len(), "tensor"));
        if !self.dropped.is_empty() {
            tensors += &format!(", {} dropped", self.dropped.len());
        }
        tensors.push(')');
        if self.files.len() > 1 {
            tensors += &format!(", {}", counted(self.files.len(), "file"));
        }
        if !self.dry_run {
            let (size, seconds) =
                (size(self.bytes.unwrap_or_default()), self.elapsed.as_secs_f64());
            self.write_errors(out)?;
            return writeln!(
                out,
                "Wrote {output}: {format}, {tensors}, {size}, in {seconds:.2} s on {backend}"
            );
        }

        let dropped = self.dropped.iter().map(|&key| [key, "drop", "", "", ""].map(str::to_owned));
        let rows = self.tensors.iter().map(Tensor::row).chain(dropped);
        let headings = ["NAME", "ACTION", "SHAPE", "SIZE", "NEW NAME"];
        let table = Table { headings, spare: &[3, 2], width: table::terminal_width() };
        table.write(out, rows.map(|row| (row, false)))?;
        if !self.files.is_empty() {
            let written = self.files.iter().map(|File { name, kind, bytes }| {
                [name.to_string(), (*kind).to_owned(), bytes.map(size).unwrap_or_default()]
            });
            let left_out =
                self.left_out.iter().map(|name| [name, "left out", ""].map(str::to_owned));
            writeln!(out)?;
            table::write(out, ["FILE", "CONTENT", "SIZE"], written.chain(left_out))?;
        }
        let size = match self.bytes {
            Some(bytes) => format!("{} ({bytes} bytes)", size(bytes)),
            None => "of a size that depends on how well it compresses".to_owned(),
        };
        writeln!(out, "\nWould write {output}: {format}, {tensors}, {size}")
    }
}
