//! `ndcast show`.

mod digits;
mod grid;
mod slicing;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use console::style;
use ndcast::DType;
use ndcast::dtype::Kind;
use ndcast::io::{Checkpoint, Entry, QuantizedWeight};
use serde::Serialize;

use self::grid::Grid;
use self::slicing::Slicing;
use crate::args::Opening;
use crate::console::{Answer, Console};
use crate::failure::{Failure, Outcome};
use crate::text::{printable, some_of};

/// As in NumPy, more elements than this are summed up by those at the edges.
const MOST_ELEMENTS: usize = 1000;

/// Print a tensor's values, or a slice of them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ndcast show model.safetensors wte.weight --slice '1:4, ::2'")]
pub(crate) struct Args {
    /// A file of any format, or a sharded checkpoint's index or folder
    file: PathBuf,

    /// The tensor's name, if the file has several
    tensor: Option<String>,

    /// The part to print, as in NumPy: `0, 2:8`, `..., -1` or `::2`
    #[arg(long, allow_hyphen_values = true)]
    slice: Option<Slicing>,

    /// Decode a quantised weight
    #[arg(long)]
    dequantize: bool,

    /// Print every value, however many there are
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    opening: Opening,
}

#[derive(Serialize)]
struct Shown<'c> {
    key: &'c str,
    dtype: &'static str,
    shape: Vec<usize>,
    values: Grid,
}

impl Args {
    pub(crate) fn run(self, console: &Console) -> Outcome {
        let checkpoint = self.opening.open(&self.file, console)?;
        let mut entry = self.find(&checkpoint)?;
        let holds = |weight: &&QuantizedWeight| weight.keys().next() == Some(entry.key());
        if let Some(weight) =
            checkpoint.quantized_weights().iter().find(holds).filter(|_| !self.dequantize)
        {
            // Codes are read only as their own dtype. Four bits, or a wide float that holds packed
            // bytes, could only be read as a float, which means the values.
            let is_codes = |dtype: DType| {
                dtype.bits() == 8 || (dtype.bits() > 8 && dtype.kind() != Kind::Float)
            };
            if entry.dtype().is_some_and(is_codes) {
                let name = weight.name();
                console.tell(
                    "hint",
                    format_args!("these are codes; --dequantize shows the values of {name:?}"),
                );
            } else {
                entry = checkpoint
                    .decoded_entries()
                    .into_iter()
                    .find(|it| it.key() == weight.name())
                    .unwrap_or(entry);
            }
        }
        let axes =
            self.slice.clone().unwrap_or_default().resolve(entry.shape()).map_err(Failure::new)?;
        let shape: Vec<_> = axes.iter().filter(|axis| axis.is_kept).map(|axis| axis.len).collect();
        let is_summed_up =
            !(self.all || console.is_json()) && shape.iter().product::<usize>() > MOST_ELEMENTS;
        let values = Grid::read(&checkpoint, entry, &axes, is_summed_up)?;
        console.answer(&Shown { key: entry.key(), dtype: values.dtype.name(), shape, values })
    }

    fn find<'c>(&self, checkpoint: &'c Checkpoint<'_>) -> Result<&'c Entry, Failure> {
        let entries = if self.dequantize {
            checkpoint.decoded_entries()
        } else {
            checkpoint.entries().iter().collect()
        };
        let Some(name) = self.tensor.as_deref() else {
            let names = some_of(entries.iter().map(|entry| format!("{:?}", entry.key())), 5);
            return match entries[..] {
                [only] => Ok(only),
                [] => Err(Failure::new("the file holds no tensor")),
                _ => Err(Failure::new(format_args!("name one of the tensors: {names}"))),
            };
        };
        let found =
            entries.iter().copied().find(|entry| entry.key() == name).or(checkpoint.entry(name));
        found.ok_or_else(|| {
            let similar: Vec<_> = entries
                .iter()
                .map(|entry| entry.key())
                .filter(|key| key.contains(name.trim()))
                .collect();
            let hint = match similar.is_empty() {
                _ if checkpoint.quantized_weights().iter().any(|weight| weight.name() == name) => {
                    "it is quantised; --dequantize decodes it".to_owned()
                }
                true => "`ndcast inspect` lists them".to_owned(),
                false => {
                    format!("there is {}", some_of(similar.iter().map(|key| format!("{key:?}")), 3))
                }
            };
            Failure::new(format_args!("there is no tensor {name:?}")).with_hint(Some(hint))
        })
    }
}

impl Answer for Shown<'_> {
    fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        if io::stdout().is_terminal() {
            writeln!(
                out,
                "{}  {} {:?}",
                style(printable(self.key)).bold(),
                self.dtype,
                self.shape
            )?;
        }
        self.values.write(out)
    }
}
