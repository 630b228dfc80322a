//! Which of a checkpoint's tensors make the model that is written.

use std::ops::Range;

use ndcast_formats::Entry;

use crate::checkpoint::Checkpoint;
use crate::convert::options::ConvertOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::warning::{Warning, WarningKind, listed};

/// The part of a checkpoint that is converted.
pub(super) struct Network {
    /// What is taken off its tensors' names.
    pub(super) prefix: String,
    /// The positions of its entries.
    pub(super) entries: Range<usize>,
}

impl Network {
    /// The one network of a training checkpoint, unless the options go by whole paths; or else all
    /// of the checkpoint.
    pub(super) fn of(checkpoint: &Checkpoint<'_>, options: &ConvertOptions) -> Result<Self> {
        let ConvertOptions { filter, prefixes, renames, .. } = options;
        let has_paths = !(filter.is_empty() && prefixes.is_empty() && renames.is_empty());
        let networks = if has_paths { Vec::new() } else { checkpoint.network_spans() };
        match &networks[..] {
            [] => Ok(Self { prefix: String::new(), entries: 0..checkpoint.entries().len() }),
            [(key, span)] => Ok(Self { prefix: format!("{key}."), entries: span.clone() }),
            _ => {
                let message = format!(
                    "the checkpoint holds several networks, and nothing says which to write: {}",
                    listed(&checkpoint.networks(), 8)
                );
                Err(Error::new(ErrorKind::Ambiguous, message).in_file(checkpoint.path()))
            }
        }
    }

    /// A tensor's name within the network.
    pub(super) fn own_name<'n>(&self, key: &'n str) -> &'n str {
        key.strip_prefix(&self.prefix).unwrap_or(key)
    }

    /// Says what was taken and what was left, if it is not all of the checkpoint.
    pub(super) fn note(&self, checkpoint: &Checkpoint<'_>) -> Option<Warning> {
        let (key, entries) = (self.prefix.strip_suffix('.')?, checkpoint.entries());
        let others = entries[..self.entries.start].iter().chain(&entries[self.entries.end..]);
        let mut keys: Vec<_> =
            others.clone().filter_map(|entry| entry.key().split('.').next()).collect();
        keys.dedup();
        let left = match others.count() {
            0 => "what is not a tensor".to_owned(),
            count => {
                format!("{count} tensors under {}, and what is not a tensor", listed(&keys, 6))
            }
        };
        let message =
            format!("the network under {key:?} is written, under its own names; left out: {left}");
        Some(Warning::new(WarningKind::LeftOut, message))
    }
}

/// Under ZeRO-3, each rank keeps a part of every weight elsewhere, and saves an empty tensor for it.
pub(super) fn check_not_partitioned<'e>(entries: impl Iterator<Item = &'e Entry>) -> Result<()> {
    let weights: Vec<_> = entries.filter(|entry| entry.key().ends_with("weight")).collect();
    let empty: Vec<_> = weights.iter().filter(|entry| entry.shape().extents() == [0]).collect();
    // Small weights are saved whole, so only some may be empty.
    if empty.len() <= usize::from(weights.iter().any(|entry| entry.shape().rank() >= 2)) {
        return Ok(());
    }
    let message = format!(
        "it is empty, as are {} other weights: DeepSpeed's ZeRO-3 saves a model so, and its \
         zero_to_fp32.py gathers the weights",
        empty.len() - 1
    );
    Err(Error::new(ErrorKind::Incomplete, message).in_tensor(empty[0].key()))
}
