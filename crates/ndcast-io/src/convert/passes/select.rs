//! What the options' globs ask for each tensor.

use ndcast_dtype::{DType, Kind};
use ndcast_formats::Entry;
use ndcast_model::quantized::QuantizedWeight;

use super::network::Network;
use crate::checkpoint::Checkpoint;
use crate::convert::options::ConvertOptions;
use crate::error::{Error, Result};
use crate::names::{Globs, Picker, spellings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Choice {
    Drop,
    Keep,
    Cast(DType),
}

/// The options' globs, each of which matches something in the input.
pub(crate) struct Selection<'o> {
    options: &'o ConvertOptions,
    picker: Picker<'o>,
    keep: Globs<'o>,
    cast: Globs<'o>,
    transpose: Globs<'o>,
}

/// The globs, as they apply to one checkpoint. They also match its network's own names.
pub(crate) struct Selector<'s> {
    globs: &'s Selection<'s>,
    pub(super) network: Network,
    is_lone_array: bool,
}

impl<'o> Selection<'o> {
    pub(crate) fn new(
        options: &'o ConvertOptions,
        checkpoints: &[&Checkpoint<'_>],
    ) -> Result<Self> {
        if options.to.is_none() && options.quantize.is_none() && !options.cast.is_empty() {
            return Err(Error::options(
                "tensors are named for a cast, but no dtype to cast them to",
            ));
        }
        let networks = checkpoints.iter().map(|checkpoint| Network::of(checkpoint, options));
        let networks = networks.collect::<Result<Vec<_>>>()?;
        let names = checkpoints.iter().zip(&networks).flat_map(|(checkpoint, network)| {
            let weights = checkpoint.quantized_weights().iter().map(QuantizedWeight::name);
            checkpoint
                .entries()
                .iter()
                .flat_map(move |entry| names_of(entry, network))
                .chain(weights)
        });
        let globs = |globs| Globs::new(globs, names.clone());
        Ok(Self {
            options,
            picker: options.filter.compile(names.clone())?,
            keep: globs(&options.keep)?,
            cast: globs(&options.cast)?,
            transpose: globs(&options.transpose)?,
        })
    }

    pub(super) fn within(&'o self, checkpoint: &Checkpoint<'_>) -> Result<Selector<'o>> {
        Ok(Selector {
            globs: self,
            network: Network::of(checkpoint, self.options)?,
            is_lone_array: checkpoint.files().is_lone_array(),
        })
    }
}

fn names_of<'e>(
    entry: &'e Entry,
    network: &Network,
) -> impl Iterator<Item = &'e str> + Clone + use<'e> {
    let own = Some(network.own_name(entry.key())).filter(|own| own.len() < entry.key().len());
    spellings(entry).chain(own)
}

impl Selector<'_> {
    pub(crate) fn keeps(&self, entry: &Entry) -> bool {
        self.globs.keep.match_any(names_of(entry, &self.network))
    }

    pub(super) fn casts(&self, entry: &Entry) -> bool {
        self.globs.cast.match_any(names_of(entry, &self.network))
    }

    pub(super) fn transposes(&self, entry: &Entry) -> bool {
        self.globs.transpose.match_any(names_of(entry, &self.network))
    }

    /// Whether an entry is cast because it was singled out, and not as one of a model's floats.
    pub(super) fn singles_out(&self, entry: &Entry) -> bool {
        self.is_lone_array || (self.globs.options.quantize.is_none() && self.casts(entry))
    }

    /// The choice for an entry, which globs may also know by an `alias`.
    pub(super) fn choose(&self, entry: &Entry, alias: Option<&str>) -> Choice {
        let Selection { options, picker, keep, cast, .. } = self.globs;
        let names = names_of(entry, &self.network).chain(alias);
        if !picker.picks(names.clone()) {
            return Choice::Drop;
        }
        let takes_floats = cast.is_empty() || options.quantize.is_some();
        let by_default = takes_floats && entry.dtype().is_some_and(is_weight_float);
        let is_cast = by_default || cast.match_any(names.clone()) || self.is_lone_array;
        options.to.filter(|_| is_cast && !keep.match_any(names)).map_or(Choice::Keep, Choice::Cast)
    }
}

/// `f8e8m0` holds only the exponents of scales.
pub(crate) fn is_weight_float(dtype: DType) -> bool {
    dtype.kind() == Kind::Float && dtype != DType::F8E8M0
}
