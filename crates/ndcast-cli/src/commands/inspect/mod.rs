//! `ndcast inspect`.

mod json;

mod text;

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::ptr;

use ndcast::io::{Checkpoint, Entry, Error, Parts, QuantizedWeight, Stats};
use serde::Serialize;

use crate::args::{Opening, Picking};
use crate::console::Console;
use crate::failure::Outcome;
use crate::progress;

/// List a file's format, tensors and metadata, from its headers alone
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  ndcast inspect model.safetensors --stats --fold --drop '*norm*'"
)]
pub(crate) struct Args {
    /// A file of any format, a sharded checkpoint's index, or a model's folder
    file: PathBuf,

    /// Also read the values: range, NaNs, infinities, magnitudes, and narrower dtypes that fit
    #[arg(long)]
    stats: bool,

    /// Give one line for the tensors whose names differ only in their numbers
    #[arg(long)]
    fold: bool,

    /// List each quantised weight as it is once decoded
    #[arg(long)]
    dequantize: bool,

    #[command(flatten)]
    picking: Picking,

    #[command(flatten)]
    opening: Opening,
}

/// A listing for each checkpoint that has a tensor to list, or else for the first.
struct Listings<'c>(Vec<Listing<'c>>);

struct Listing<'c> {
    /// The checkpoint's name within its model.
    part: String,
    checkpoint: &'c Checkpoint<'c>,
    tensors: Vec<Listed<'c>>,
    /// The weights that some of the tensors hold or stand for.
    weights: Vec<&'c QuantizedWeight>,
    has_stats: bool,
    is_folded: bool,
}

struct Listed<'c> {
    entry: &'c Entry,
    stats: Option<Box<Stats>>,
}

/// What the tensors of one dtype add up to.
#[derive(Default, Serialize)]
struct Total {
    tensors: u64,
    parameters: u64,
    bytes: u64,
}

impl Args {
    pub(crate) fn run(self, console: &Console) -> Outcome {
        let input = self.opening.open_input(&self.file, self.file.is_dir(), console)?;
        let parts = input.parts();
        let all = parts.iter().flat_map(|(_, checkpoint)| self.entries(checkpoint));
        let picked: HashSet<_> =
            self.picking.filter().apply(all)?.into_iter().map(ptr::from_ref).collect();
        let mut listings = Vec::new();
        for (part, checkpoint) in parts {
            let mut entries = self.entries(checkpoint);
            entries.retain(|&entry| picked.contains(&ptr::from_ref(entry)));
            if !entries.is_empty() || (picked.is_empty() && listings.is_empty()) {
                listings.push(self.list(part, checkpoint, &entries)?);
            }
        }
        console.answer(&Listings(listings))
    }

    fn entries<'c>(&self, checkpoint: &'c Checkpoint<'_>) -> Vec<&'c Entry> {
        if self.dequantize {
            checkpoint.decoded_entries()
        } else {
            checkpoint.entries().iter().collect()
        }
    }

    fn list<'c>(
        &self,
        part: String,
        checkpoint: &'c Checkpoint<'c>,
        entries: &[&'c Entry],
    ) -> Result<Listing<'c>, Error> {
        let mut keys: Vec<_> = entries.iter().map(|entry| entry.key()).collect();
        keys.sort_unstable();
        let is_listed = |weight: &&QuantizedWeight| {
            weight.keys().chain([weight.name()]).any(|key| keys.binary_search(&key).is_ok())
        };
        Ok(Listing {
            part,
            checkpoint,
            weights: checkpoint.quantized_weights().iter().filter(is_listed).collect(),
            tensors: self.read(checkpoint, entries)?,
            has_stats: self.stats,
            is_folded: self.fold,
        })
    }

    fn read<'c>(
        &self,
        checkpoint: &Checkpoint<'_>,
        entries: &[&'c Entry],
    ) -> Result<Vec<Listed<'c>>, Error> {
        let (bar, mut done) = (self.stats.then(progress::bar), 0);
        let total = entries.iter().filter_map(|entry| entry.storage_len()).sum();
        let mut tensors = Vec::with_capacity(entries.len());
        // The statistics of codes are those of the values that they stand for.
        let undecodable =
            checkpoint.quantized_weights().iter().filter(|it| it.undecodable().is_some());
        let unreadable: HashSet<_> =
            undecodable.filter_map(|weight| weight.keys().next()).collect();
        let has_values =
            |entry: &Entry| entry.dtype().is_some() && !unreadable.contains(entry.key());
        for &entry in entries {
            let stats = bar.as_ref().filter(|_| has_values(entry)).map(|bar| {
                bar.set_length(total);
                bar.set_position(done);
                checkpoint.stats(entry.key())
            });
            tensors.push(Listed { entry, stats: stats.transpose()?.map(Box::new) });
            done += entry.storage_len().unwrap_or(0);
        }
        Ok(tensors)
    }
}

impl<'c> Listed<'c> {
    fn dtype(&self) -> &'c str {
        self.entry.dtype().map_or(self.entry.type_name(), |dtype| dtype.name())
    }

    fn bytes(&self) -> Option<u64> {
        self.entry.storage_len().or(self.entry.packed_len())
    }
}

fn bytes<'l>(tensors: impl IntoIterator<Item = &'l Listed<'l>>) -> u64 {
    tensors.into_iter().filter_map(Listed::bytes).fold(0, u64::saturating_add)
}

fn totals<'l>(tensors: impl IntoIterator<Item = &'l Listed<'l>>) -> BTreeMap<&'l str, Total> {
    let mut totals = BTreeMap::<_, Total>::new();
    for (tensor, bytes) in tensors.into_iter().filter_map(|tensor| Some((tensor, tensor.bytes()?)))
    {
        let total = totals.entry(tensor.dtype()).or_default();
        total.tensors += 1;
        total.parameters =
            total.parameters.saturating_add(tensor.entry.shape().element_count() as u64);
        total.bytes = total.bytes.saturating_add(bytes);
    }
    totals
}
