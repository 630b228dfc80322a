//! Which entries make one quantised weight, and how it is decoded.

mod conventions;
mod decoding;
mod found;
mod packed;
mod settings;
mod unpacked;

use std::cell::LazyCell;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use ndcast_dtype::DType;
use ndcast_shape::Shape;
use serde_json::Value;

use self::conventions::{ACTIVATIONS, CONVENTIONS, Convention, GGUF, LOOSE};
pub(crate) use self::conventions::{SIDE_FILES, is_companion};
pub(crate) use self::decoding::{Decoding, Global, Matrix, Packing, Zeros};
use self::found::Found;
use self::settings::Settings;
pub(crate) use self::settings::{COMFY_KEY, CONFIG_KEY, TORCHAO_KEY};
use super::{Entry, Metadata};
use crate::error::Result;

/// A weight that is stored as narrow codes, beside the scales that turn them into values.
///
/// [`Checkpoint::quantized_weights`](crate::Checkpoint::quantized_weights) lists them.
pub struct QuantizedWeight {
    /// It stands for the decoded values.
    pub(crate) entry: Entry,
    convention: &'static Convention,
    /// The position and the key of each entry. The codes come first, and the scales second.
    pub(crate) members: Vec<(usize, Arc<str>)>,
    /// Absent for GGUF's blocks, and if it cannot be decoded.
    pub(crate) decoding: Option<Box<Decoding>>,
}

impl QuantizedWeight {
    /// The weight that the entry at `position` is by itself, if its scales are among its codes.
    fn of_blocks((position, stored): (usize, &Entry)) -> Option<Self> {
        let dtype =
            stored.packed()?.decoder().map(|_| DType::F32).map_err(|error| error.to_string());
        let mut entry =
            Entry::decoded(stored.type_name().to_owned(), stored.shape().clone(), dtype)
                .named(stored.key());
        entry.source = stored.source;
        Some(Self {
            entry,
            convention: &GGUF,
            members: vec![(position, stored.key().into())],
            decoding: None,
        })
    }

    /// The name of the decoded weight, which no entry need have.
    pub fn name(&self) -> &str {
        self.entry.key()
    }

    /// Whose way of storing it this is, such as `GPTQ`. It is meant for people.
    pub fn convention(&self) -> &str {
        self.convention.name
    }

    /// What the codes are and what a scale covers, such as `fp8-block`, `int4-group` or `nvfp4`,
    /// or GGUF's name for its type, if it can be decoded.
    pub fn scheme(&self) -> Option<&str> {
        self.entry.is_decoded().then(|| self.entry.type_name())
    }

    /// The decoded extents, if it can be decoded.
    pub fn shape(&self) -> Option<&Shape> {
        self.entry.is_decoded().then(|| self.entry.shape())
    }

    /// How many rows and columns of the decoded weight share a scale, if its scales are a tensor of
    /// their own and it can be decoded. Blocks at the far edges may be short. bitsandbytes' 4-bit weights count as one long row.
    pub fn block(&self) -> Option<[usize; 2]> {
        self.decoding.as_ref().map(|decoding| decoding.block)
    }

    /// The keys of the entries that hold it. The codes come first, and any scales second.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.members.iter().map(|(_, key)| &**key)
    }

    /// Why it cannot be decoded, if that is so.
    pub fn undecodable(&self) -> Option<&str> {
        self.entry.unconvertible()
    }

    /// Whether a loader would take the codes for the weight itself if they had another dtype.
    pub(crate) fn has_plain_name(&self) -> bool {
        self.convention.plain_codes
    }
}

impl fmt::Debug for QuantizedWeight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("QuantizedWeight")
            .field("name", &self.name())
            .field("scheme", &self.scheme())
            .field("keys", &Vec::from_iter(self.keys()))
            .finish_non_exhaustive()
    }
}

/// What recognition needs of a checkpoint.
pub(crate) trait Evidence {
    fn entries(&self) -> &[Entry];

    fn position(&self, key: &str) -> Option<usize>;

    fn metadata(&self) -> &Metadata;

    /// A small entry's elements, as `dtype`.
    fn elements(&self, entry: &Entry, dtype: DType) -> Result<Vec<u8>>;

    /// The JSON of a file beside the checkpoint, or null if there is none.
    fn json_beside(&self, name: &str) -> Result<Value>;
}

/// All that is quantised in a checkpoint.
#[derive(Default)]
pub(crate) struct Quantized {
    /// Sorted by name.
    pub(crate) weights: Vec<QuantizedWeight>,
    /// The positions of the markers and activation scales that belong to no one weight.
    pub(crate) loose: Vec<usize>,
}

impl Quantized {
    pub(crate) fn find(evidence: &dyn Evidence) -> Self {
        let (entries, settings) = (evidence.entries(), LazyCell::new(|| Settings::read(evidence)));
        let (mut weights, mut claimed) = (Vec::new(), HashSet::new());
        for convention in CONVENTIONS {
            for stem in entries.iter().flat_map(|entry| convention.stems_of_scale(entry.key())) {
                let codes = evidence.position(&format!("{stem}{}", convention.codes));
                let is_free = |codes: &usize| !claimed.contains(codes);
                let accepted =
                    |&codes: &usize| entries[codes].dtype().is_some_and(convention.accepts);
                if let Some(codes) = codes.filter(is_free).filter(accepted) {
                    let weight =
                        Found::new(evidence, convention, stem, codes).into_weight(&settings);
                    claimed.extend(weight.members.iter().map(|&(position, _)| position));
                    weights.push(weight);
                }
            }
        }
        weights.extend(entries.iter().enumerate().filter_map(QuantizedWeight::of_blocks));
        weights.sort_by(|a, b| a.name().cmp(b.name()));

        // Some models have vectors of these names among their own parameters.
        let is_loose = |entry: &Entry| {
            let leaf = entry.key().rsplit('.').next().unwrap_or_default();
            let has_cache_scales = || settings.as_ref().is_ok_and(Settings::has_cache_scales);
            leaf == "scaled_fp8"
                || ACTIVATIONS.contains(&leaf) && entry.shape().element_count() <= 1
                || LOOSE.contains(&leaf)
                    && (entry.shape().element_count() <= 1 || has_cache_scales())
        };
        let loose = (0..entries.len())
            .filter(|position| !weights.is_empty() && !claimed.contains(position))
            .filter(|&position| is_loose(&entries[position]));
        Self { loose: loose.collect(), weights }
    }

    pub(crate) fn weight(&self, name: &str) -> Option<&QuantizedWeight> {
        let found = self.weights.binary_search_by_key(&name, QuantizedWeight::name);
        found.ok().map(|position| &self.weights[position])
    }

    /// For each of `count` entries, whether it is part of a weight or is loose.
    pub(crate) fn membership(&self, count: usize) -> Vec<bool> {
        let mut is_member = vec![false; count];
        let members = self.weights.iter().flat_map(|weight| &weight.members);
        for &position in members.map(|(position, _)| position).chain(&self.loose) {
            is_member[position] = true;
        }
        is_member
    }

    /// Whether the checkpoint's config or metadata says that it is quantised.
    pub(crate) fn is_declared(evidence: &dyn Evidence) -> bool {
        Settings::read(evidence).is_ok_and(|settings| !settings.quantization.is_null())
    }
}
