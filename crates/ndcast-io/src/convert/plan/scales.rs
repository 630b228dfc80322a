//! Quantised weights and their scales, which mean nothing apart.

use ndcast_dtype::DType;

use super::select::{Choice, is_weight_float};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::index::Entry;
use crate::warning::Warning;

/// What takes the place of `weight` in the name of its scale.
const SUFFIXES: [&str; 4] = ["weight_scale", "weight_scale_inv", "scale_weight", "input_scale"];

/// The positions of an 8- or 4-bit weight and of one of its scales.
struct Pair {
    weight: usize,
    scale: usize,
}

fn find(checkpoint: &Checkpoint<'_>) -> Vec<Pair> {
    let mut pairs = Vec::new();
    for (weight, entry) in checkpoint.entries().iter().enumerate() {
        if let Some(prefix) = quantised_prefix(entry) {
            let scales = SUFFIXES
                .iter()
                .filter_map(|suffix| checkpoint.position(&format!("{prefix}{suffix}")));
            pairs.extend(scales.map(|scale| Pair { weight, scale }));
        }
    }
    pairs
}

/// What comes before `weight` in the name of an 8- or 4-bit weight.
fn quantised_prefix(entry: &Entry) -> Option<&str> {
    let narrow = entry.dtype().is_some_and(|dtype| dtype.bits() <= 8 && dtype != DType::Bool);
    entry.key().strip_suffix("weight").filter(|_| narrow)
}

/// Takes the scales out of the cast, and refuses to write a weight without them or as another dtype.
pub(super) fn protect(checkpoint: &Checkpoint<'_>, choices: &mut [Choice]) -> Result<Vec<Warning>> {
    let (entries, mut spared) = (checkpoint.entries(), Vec::new());
    for Pair { weight, scale } in find(checkpoint) {
        let (dtype, scale_key) = (entries[weight].dtype(), entries[scale].key());
        let fault = match (choices[weight], choices[scale]) {
            (Choice::Cast(to), _) if Some(to) != dtype => {
                format!("cannot become {to}: a cast would not apply its scale {scale_key:?}")
            }
            (Choice::Keep | Choice::Cast(_), Choice::Drop) => {
                format!("cannot be written without its scale {scale_key:?}")
            }
            (_, Choice::Cast(_)) => {
                choices[scale] = Choice::Keep;
                spared.push(scale_key);
                continue;
            }
            _ => continue,
        };
        return Err(Error::new(ErrorKind::Scale, fault).in_tensor(entries[weight].key()));
    }
    let spared = spared.first().map(|first| {
        let count = spared.len();
        Warning::new(format_args!(
            "scales are never cast, so {count} kept the same dtype, such as {first:?}"
        ))
    });
    Ok(spared.into_iter().chain(warn_of_other_shards(checkpoint, choices)).collect())
}

/// One shard, opened alone, cannot show that a weight has no scale in the others.
fn warn_of_other_shards(checkpoint: &Checkpoint<'_>, choices: &[Choice]) -> Option<Warning> {
    let name = checkpoint.path()?.file_name()?.to_string_lossy();
    if !name.contains("-of-") || !checkpoint.shards().is_empty() {
        return None;
    }
    let (entry, _) = checkpoint.entries().iter().zip(choices).find(|&(entry, &choice)| {
        let changes =
            |from| is_weight_float(from) && matches!(choice, Choice::Cast(to) if to != from);
        quantised_prefix(entry).is_some() && entry.dtype().is_some_and(changes)
    })?;
    Some(Warning::new(format_args!(
        "{:?} may have a scale in another shard, which the cast would not apply; \
         convert the whole checkpoint by its index",
        entry.key()
    )))
}
