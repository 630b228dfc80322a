//! Which entries are written, and which of those are cast.

use ndcast_dtype::{DType, Kind};

use super::network::Network;
use crate::checkpoint::Checkpoint;
use crate::convert::options::ConvertOptions;
use crate::error::{Error, Result};
use crate::index::{Entry, Globs};

/// What the options ask for one entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    Drop,
    Keep,
    Cast(DType),
}

/// The options' globs, each of which matches something.
pub(super) struct Selection<'o> {
    options: &'o ConvertOptions,
    only: Globs<'o>,
    drop: Globs<'o>,
    pub(super) keep: Globs<'o>,
    pub(super) cast: Globs<'o>,
    pub(super) transpose: Globs<'o>,
    /// That of the checkpoint at hand. Globs also match its tensors' own names.
    pub(super) network: Network,
}

impl<'o> Selection<'o> {
    pub(super) fn new(
        options: &'o ConvertOptions,
        checkpoints: &[&Checkpoint<'_>],
    ) -> Result<Self> {
        if options.to.is_none() && options.quantize.is_none() && !options.cast.is_empty() {
            return Err(Error::options(
                "tensors are named for a cast, but no dtype to cast them to",
            ));
        }
        let entries = checkpoints.iter().flat_map(|checkpoint| checkpoint.entries());
        let weights = checkpoints.iter().flat_map(|checkpoint| checkpoint.quantized_weights());
        let names = entries.flat_map(Entry::spellings).chain(weights.map(|weight| weight.name()));
        let networks = checkpoints.iter().map(|checkpoint| Network::of(checkpoint, options));
        let networks = networks.collect::<Result<Vec<_>>>()?;
        let own_names = checkpoints.iter().zip(&networks).flat_map(|(checkpoint, network)| {
            checkpoint.entries().iter().map(|entry| network.own_name(entry.key()))
        });
        let names = names.chain(own_names);
        let globs = |globs| Globs::new(globs, names.clone());
        Ok(Self {
            options,
            only: globs(&options.only)?,
            drop: globs(&options.drop)?,
            keep: globs(&options.keep)?,
            cast: globs(&options.cast)?,
            transpose: globs(&options.transpose)?,
            network: Network { prefix: String::new(), entries: 0..0 },
        })
    }

    pub(super) fn names(&self, globs: &Globs<'_>, entry: &Entry) -> bool {
        globs.matches_entry(entry) || globs.matches(self.network.own_name(entry.key()))
    }

    /// Whether an entry is cast because it was singled out, and not as one of a model's floats.
    pub(super) fn singles_out(&self, checkpoint: &Checkpoint<'_>, entry: &Entry) -> bool {
        checkpoint.is_lone_array()
            || (self.options.quantize.is_none() && self.names(&self.cast, entry))
    }

    /// The choice for an entry, which globs may also know by an `alias`.
    pub(super) fn choose(
        &self,
        checkpoint: &Checkpoint<'_>,
        entry: &Entry,
        alias: Option<&str>,
    ) -> Choice {
        let named = |globs: &Globs<'_>| {
            self.names(globs, entry) || alias.is_some_and(|name| globs.matches(name))
        };
        if named(&self.drop) || !(self.only.is_empty() || named(&self.only)) {
            return Choice::Drop;
        }
        let takes_floats = self.cast.is_empty() || self.options.quantize.is_some();
        let by_default = takes_floats && entry.dtype().is_some_and(is_weight_float);
        let is_cast = by_default || named(&self.cast) || checkpoint.is_lone_array();
        self.options.to.filter(|_| is_cast && !named(&self.keep)).map_or(Choice::Keep, Choice::Cast)
    }
}

/// `f8e8m0` holds only the exponents of scales.
pub(super) fn is_weight_float(dtype: DType) -> bool {
    dtype.kind() == Kind::Float && dtype != DType::F8E8M0
}
