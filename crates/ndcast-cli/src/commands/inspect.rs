//! `ndcast inspect`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use ndcast::DType;
use ndcast::io::{Checkpoint, Entry, Error, Format, Stats};
use serde::Serialize;

use crate::args::Opening;
use crate::console::{Answer, Console};
use crate::failure::Outcome;
use crate::table;
use crate::text::{Number, counted, joined, printable, size};

/// A metadata value can be a whole model's configuration.
const MAX_VALUE_CHARS: usize = 120;

/// List a file's format, tensors and metadata, from its headers alone
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ndcast inspect model.safetensors --stats")]
pub(crate) struct Args {
    /// A file of any format, or a sharded checkpoint's index or folder
    file: PathBuf,

    /// Also read the values: range, NaNs, infinities, magnitudes, and narrower dtypes that fit
    #[arg(long)]
    stats: bool,

    #[command(flatten)]
    opening: Opening,
}

#[derive(Serialize)]
struct Listing<'c> {
    format: Option<&'static str>,
    version: Option<&'c str>,
    bytes: u64,
    metadata: &'c BTreeMap<String, String>,
    warnings: Vec<String>,
    tensors: Vec<Tensor<'c>>,
}

#[derive(Serialize)]
struct Tensor<'c> {
    key: &'c str,
    name: Option<&'c str>,
    dtype: Option<&'static str>,
    type_name: &'c str,
    shape: &'c [usize],
    bytes: Option<u64>,
    shard: Option<&'c str>,
    compression: Option<&'c str>,
    unconvertible: Option<&'c str>,
    stats: Option<Box<Values>>,
}

#[derive(Serialize)]
struct Values {
    min: Option<Number>,
    max: Option<Number>,
    zeros: u64,
    nans: u64,
    infinities: u64,
    histogram: Vec<Bin>,
    fits: Vec<&'static str>,
    fits_exactly: Vec<&'static str>,
}

#[derive(Serialize)]
struct Bin {
    from: Number,
    to: Number,
    count: u64,
}

impl Args {
    pub(crate) fn run(self, console: &Console) -> Outcome {
        let checkpoint = self.opening.open(&self.file, console)?;
        let tensors = checkpoint.entries().iter().map(|entry| self.describe(&checkpoint, entry));
        let packed = checkpoint.entries().iter().filter_map(Entry::packed_len);
        console.answer(&Listing {
            format: checkpoint.format().map(Format::name),
            version: checkpoint.version(),
            bytes: packed.fold(checkpoint.storage_len(), u64::saturating_add),
            metadata: checkpoint.metadata(),
            warnings: checkpoint.warnings().iter().map(ToString::to_string).collect(),
            tensors: tensors.collect::<Result<_, _>>()?,
        })
    }

    fn describe<'c>(
        &self,
        checkpoint: &'c Checkpoint<'_>,
        entry: &'c Entry,
    ) -> Result<Tensor<'c>, Error> {
        let stats = (self.stats && entry.dtype().is_some()).then(|| checkpoint.stats(entry.key()));
        Ok(Tensor {
            key: entry.key(),
            name: entry.name(),
            dtype: entry.dtype().map(DType::name),
            type_name: entry.type_name(),
            shape: entry.shape().extents(),
            bytes: entry.storage_len().or(entry.packed_len()),
            shard: checkpoint.shard_of(entry),
            compression: entry.compression(),
            unconvertible: entry.unconvertible(),
            stats: stats.transpose()?.map(|stats| Box::new(Values::new(&stats))),
        })
    }
}

impl Values {
    fn new(stats: &Stats) -> Self {
        let integers = stats
            .integer_range()
            .map(|range| (Number::Integer(*range.start()), Number::Integer(*range.end())));
        let reals =
            stats.range().map(|range| (Number::Real(*range.start()), Number::Real(*range.end())));
        let (min, max) = integers.or(reals).unzip();
        let bins = stats.histogram().map(|(range, count)| Bin {
            from: Number::Real(range.start),
            to: Number::Real(range.end),
            count,
        });
        Self {
            min,
            max,
            zeros: stats.zero_count(),
            nans: stats.nan_count(),
            infinities: stats.infinity_count(),
            histogram: bins.collect(),
            fits: stats.fits().map(DType::name).collect(),
            fits_exactly: stats.fits_exactly().map(DType::name).collect(),
        }
    }

    fn row(&self, key: &str) -> [String; 8] {
        let bound =
            |bound: Option<Number>| bound.map_or_else(|| "-".to_owned(), |bound| bound.to_string());
        let mark = |dtype| {
            if self.fits_exactly.contains(dtype) { "=" } else { "" }
        };
        [
            key.to_owned(),
            bound(self.min),
            bound(self.max),
            self.zeros.to_string(),
            self.nans.to_string(),
            self.infinities.to_string(),
            self.bars(),
            joined(self.fits.iter().map(|dtype| format!("{}{dtype}", mark(dtype)))),
        ]
    }

    /// A bar for each bin, scaled to the fullest. Only an empty bin has none.
    fn bars(&self) -> String {
        const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let fullest = self.histogram.iter().map(|bin| bin.count).fold(1, u64::max);
        let height = |bin: &Bin| (8.0 * bin.count as f64 / fullest as f64).ceil() as usize;
        self.histogram.iter().map(|bin| BARS[height(bin)]).collect()
    }
}

impl Tensor<'_> {
    fn row(&self) -> [String; 6] {
        let notes = [
            self.name.filter(|&name| name != self.key).map(|name| format!("named {name}")),
            self.compression.map(|name| format!("compressed with {name}")),
            self.unconvertible.map(|reason| format!("cannot be converted: {reason}")),
        ];
        [
            self.key.to_owned(),
            self.dtype.unwrap_or(self.type_name).to_owned(),
            format!("{:?}", self.shape),
            self.bytes.map_or_else(|| "-".to_owned(), size),
            self.shard.unwrap_or_default().to_owned(),
            joined(notes.into_iter().flatten()),
        ]
    }
}

impl Answer for Listing<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let version =
            self.version.map(|version| format!(" ({})", printable(version))).unwrap_or_default();
        let (format, tensors) =
            (self.format.unwrap_or_default(), counted(self.tensors.len(), "tensor"));
        writeln!(out, "{format}{version}: {tensors}, {}", size(self.bytes))?;
        for (key, value) in self.metadata {
            let shown: String = value.chars().take(MAX_VALUE_CHARS).collect();
            let more = if shown.len() < value.len() { "… (--json has all of it)" } else { "" };
            writeln!(out, "  {} = {}{more}", printable(key), printable(&shown))?;
        }
        if self.tensors.is_empty() {
            return Ok(());
        }
        writeln!(out)?;
        table::write(
            out,
            ["NAME", "DTYPE", "SHAPE", "SIZE", "SHARD", "NOTE"],
            self.tensors.iter().map(Tensor::row),
        )?;
        let is_flat = self.tensors.iter().any(|tensor| tensor.key == "coefficients");
        if self.format == Some(Format::Dl4j.name()) && is_flat {
            writeln!(out, "\n--layers gives each layer's parameters in place of coefficients.")?;
        }

        let rows =
            self.tensors.iter().filter_map(|tensor| Some(tensor.stats.as_ref()?.row(tensor.key)));
        if rows.clone().next().is_some() {
            writeln!(out)?;
            table::write(
                out,
                ["NAME", "MIN", "MAX", "ZERO", "NAN", "INF", "MAGNITUDES", "FITS"],
                rows,
            )?;
            writeln!(
                out,
                "\nMAGNITUDES: under 2^-24, then a bar for each factor of 16, then 2^16 and over."
            )?;
            writeln!(
                out,
                "FITS: narrower dtypes in which no value overflows or becomes zero; with =, none changes."
            )?;
        }
        Ok(())
    }
}
