//! What `convert` prints: the plan of a dry run, or one line on what was done.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use indicatif::HumanCount;
use ndcast::io::{Entry, Plan, PlannedFile, PlannedTensor, Report, Scheme};
use ndcast::{Backend, DType};
use serde::{Serialize, Serializer};

use super::hint;
use crate::console::Answer;
use crate::names;
use crate::table::{self, Table};
use crate::text::{counted, printable, size, some_of};

#[derive(Serialize)]
pub(super) struct Summary<'p, 'a> {
    output: Cow<'p, str>,
    format: &'static str,
    dry_run: bool,
    bytes: Option<u64>,
    backend: &'static str,
    warnings: Vec<String>,
    notes: Vec<String>,
    dropped: Vec<&'p str>,
    tensors: Tensors<'p, 'a>,

    files: Vec<File<'p>>,

    left_out: Vec<Cow<'p, str>>,

    relative_rms_error: Option<f64>,
    #[serde(skip)]
    elapsed: Duration,
}

/// Each is described only as it is printed, since there may be very many.
struct Tensors<'p, 'a> {
    plan: &'p Plan<'a>,
    report: Option<&'p Report>,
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
    full_precision: bool,
    transposed: bool,

    file: Option<Cow<'p, str>>,

    decoded_from: Option<&'p str>,

    scheme: Option<&'static str>,

    relative_rms_error: Option<f64>,
}

#[derive(Serialize)]
struct File<'p> {
    name: Cow<'p, str>,
    kind: &'static str,
    bytes: Option<u64>,
}

impl<'p, 'a> Summary<'p, 'a> {
    /// `run` is absent for a dry run.
    pub(super) fn new(
        output: &'p Path,
        plan: &'p Plan<'a>,
        run: Option<(&'p Report, Duration)>,
    ) -> Self {
        let (report, elapsed) = run.unzip();
        let file = |file: PlannedFile<'p>| {
            Some(File {
                name: named(file.name())?,
                kind: file.kind().name(),
                bytes: file.output_len(),
            })
        };
        Self {
            output: output.to_string_lossy(),
            format: plan.format().name(),
            dry_run: report.is_none(),
            bytes: report.map(Report::output_len).or(plan.output_len()),
            backend: report.map_or_else(Backend::best, Report::backend).name(),
            warnings: plan.warnings().iter().map(hint::with_flag).collect(),
            notes: plan.notes().iter().map(hint::with_flag).collect(),
            dropped: plan.dropped().map(Entry::key).collect(),
            tensors: Tensors { plan, report },
            files: plan.files().filter_map(file).collect(),
            left_out: plan.left_out().map(Path::to_string_lossy).collect(),
            relative_rms_error: report.and_then(Report::quantization_error),
            elapsed: elapsed.unwrap_or_default(),
        }
    }
}

/// The name of a file in the output's folder, if the output is one.
fn named(name: &Path) -> Option<Cow<'_, str>> {
    Some(name.to_string_lossy()).filter(|name| !name.is_empty())
}

impl<'p> Tensors<'p, '_> {
    fn iter(&self) -> impl Iterator<Item = Tensor<'p>> + Clone {
        let report = self.report;
        let tensor = move |(position, planned): (usize, PlannedTensor<'p>)| {
            let source = planned.source();
            let outcome = report.map(|report| report.tensors()[position]);
            let losses = outcome.map(|outcome| outcome.losses());
            Tensor {
                key: source.key(),
                name: planned.name(),
                shape: planned.shape().extents(),
                from: source.dtype().map(DType::name).or(source.block_type().map(|it| it.name())),
                to: planned.block_type().map_or(planned.dtype().name(), |it| it.name()),
                cast: planned.is_cast(),
                bytes: planned.storage_len(),
                overflowed: losses.map(|losses| losses.overflowed()),
                vanished: losses.map(|losses| losses.vanished()),
                full_precision: planned.keeps_full_precision(),
                transposed: planned.is_transposed(),
                file: named(planned.file()),
                decoded_from: planned.is_decoded().then(|| source.type_name()),
                scheme: planned
                    .scheme()
                    .map(Scheme::name)
                    .or(planned.block_type().filter(|_| planned.is_cast()).map(|it| it.name())),
                relative_rms_error: outcome.and_then(|outcome| outcome.quantization_error()),
            }
        };
        self.plan.tensors().enumerate().map(tensor)
    }
}

impl Serialize for Tensors<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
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
            false if self.full_precision => format!("keep {from}, for the model"),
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

impl Summary<'_, '_> {
    /// What the model needs in full precision.
    fn write_kept(&self, out: &mut dyn Write) -> io::Result<()> {
        let kept = self.tensors.iter().filter(|tensor| tensor.full_precision);
        let groups = names::arrange(kept, true, |tensor| tensor.key, |_| ());
        let count: usize = groups.iter().map(Vec::len).sum();
        if count == 0 {
            return Ok(());
        }
        let folded =
            groups.iter().map(|group| names::folded(group.iter().map(|tensor| tensor.key)));
        let (tensors, names) = (counted(count, "tensor"), some_of(folded, 4));
        writeln!(
            out,
            "Kept {tensors} in full precision, which --all-floats would cast: {}",
            printable(&names)
        )
    }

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

impl Answer for Summary<'_, '_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { format, backend, .. } = self;
        let output = printable(&self.output);
        let casts = self.tensors.iter().filter(|tensor| tensor.cast).count();
        let mut tensors =
            format!("{} ({casts} cast", counted(self.tensors.iter().count(), "tensor"));
        if !self.dropped.is_empty() {
            tensors += &format!(", {} dropped", self.dropped.len());
        }
        let vanished: u64 = self.tensors.iter().filter_map(|tensor| tensor.vanished).sum();
        if vanished > 0 {
            let cast = self.tensors.iter().filter(|tensor| tensor.cast);
            let values: u64 =
                cast.map(|tensor| tensor.shape.iter().product::<usize>() as u64).sum();
            tensors +=
                &format!("; {} of {} values became zero", HumanCount(vanished), HumanCount(values));
        }
        tensors.push(')');
        if self.files.len() > 1 {
            tensors += &format!(", {}", counted(self.files.len(), "file"));
        }
        if !self.dry_run {
            let (size, seconds) =
                (size(self.bytes.unwrap_or_default()), self.elapsed.as_secs_f64());
            self.write_kept(out)?;
            self.write_errors(out)?;
            return writeln!(
                out,
                "Wrote {output}: {format}, {tensors}, {size}, in {seconds:.2} s on {backend}"
            );
        }

        let dropped = self.dropped.iter().map(|&key| [key, "drop", "", "", ""].map(str::to_owned));
        let rows = self.tensors.iter().map(|tensor| tensor.row()).chain(dropped);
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
