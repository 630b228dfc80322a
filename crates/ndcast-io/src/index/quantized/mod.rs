//! Which entries make one quantised weight, and how it is decoded.

mod conventions;
mod decoding;
mod found;
mod gptq;
mod neighbours;
mod overrides;
mod packed;
mod patterns;
mod settings;
mod unpacked;

use std::cell::LazyCell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use ndcast_dtype::DType;
use ndcast_shape::Shape;
use serde_json::Value;

use self::conventions::{ACTIVATIONS, CONVENTIONS, Convention, GGUF, LOOSE, UNKNOWN};
pub(crate) use self::conventions::{SIDE_FILES, is_companion, parts_of};
use self::decoding::as_matrices;
pub(crate) use self::decoding::{Decoding, Global, Matrix, Packing, Zeros};
use self::found::Found;

use self::neighbours::{Neighbours, holds_codes};
use self::settings::Settings;
pub(crate) use self::settings::{COMFY_KEY, COMPRESSION_KEY, CONFIG_KEY, TORCHAO_KEY};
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
    /// The positions of its module's other scalars, which keep their bits and stay once it is decoded.
    pub(crate) extras: Vec<usize>,
    /// The end of its module's name, if the config or the metadata describes it by that.
    pub(crate) name_in_use: Option<Box<str>>,
    /// Absent for GGUF's blocks, and if it cannot be decoded.
    pub(crate) decoding: Option<Box<Decoding>>,
}

impl QuantizedWeight {
    /// A weight whose codes are the entry at `position`, under the weight's own name.
    fn new(
        position: usize,
        codes: &Entry,
        convention: &'static Convention,
        dtype: Result<DType, String>,
    ) -> Self {
        let mut entry = Entry::decoded(codes.type_name().to_owned(), codes.shape().clone(), dtype)
            .named(codes.key());
        entry.source = codes.source;
        let members = vec![(position, codes.key().into())];
        Self { entry, convention, members, extras: Vec::new(), name_in_use: None, decoding: None }
    }

    fn unknown(position: usize, codes: &Entry) -> Self {
        Self::new(position, codes, &UNKNOWN, Ok(DType::F32))
    }

    /// The weight that the entry at `position` is, if it is in GGUF's blocks.
    fn of_blocks(position: usize, evidence: &dyn Evidence) -> Option<Self> {
        let stored = &evidence.entries()[position];
        let packed = stored.packed()?;
        let dtype = packed.decoder().map(|_| DType::F32).map_err(|error| error.to_string());
        let mut weight = Self::new(position, stored, &GGUF, dtype);

        // llama.cpp multiplies the layer's result by `.scale`. Other types of expert have a
        // parameter of that name, which is the model's own.
        let beside = |ending| {
            let position = evidence
                .position(&format!("{}.{ending}", stored.key().strip_suffix(".weight")?))?;
            Some((position, &evidence.entries()[position]))
        };
        let is_nvfp4 = packed.block.name() == "NVFP4";
        let scale = beside("scale").filter(|(_, it)| is_nvfp4 || it.shape().element_count() == 1);
        let Some((_, entry)) = scale else { return Some(weight) };
        let members = scale.into_iter().chain(beside("input_scale"));
        weight.members.extend(members.map(|(position, entry)| (position, entry.key().into())));
        let (count, [matrices, ..]) =
            (entry.shape().element_count(), as_matrices(stored.shape().extents()));
        if entry.dtype().is_none_or(|dtype| dtype.float_format().is_none())
            || ![1, matrices].contains(&count)
        {
            weight.refuse(format!(
                "{:?} is not a float for the whole of it, or for each expert",
                entry.key()
            ));
        }
        Some(weight)
    }

    /// Makes it undecodable, unless it is so already.
    fn refuse(&mut self, fault: String) {
        if self.undecodable().is_none() {
            let mut entry =
                Entry::decoded(self.convention.name.to_owned(), Shape::scalar(), Err(fault))
                    .named(self.name());
            entry.source = self.entry.source;
            (self.entry, self.decoding) = (entry, None);
        }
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

    pub(crate) fn is_in_blocks(&self) -> bool {
        self.convention.name == GGUF.name
    }

    /// Whether it only looks quantised, by the names beside it or by the config.
    pub(crate) fn is_unknown(&self) -> bool {
        self.convention.name == UNKNOWN.name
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
    /// The position of each weight, by that of its codes.
    by_codes: HashMap<usize, usize>,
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
        if !weights.is_empty() || entries.iter().any(holds_codes) {
            let neighbours = Neighbours::new(entries, &claimed);
            let method = || settings.as_ref().ok().and_then(Settings::method).unwrap_or_default();
            let is_closed =
                !weights.is_empty() && ["compressed-tensors", "fp8"].contains(&&*method());
            weights.iter_mut().for_each(|weight| neighbours.attach(weight, is_closed));
            let is_declared = || settings.as_ref().is_ok_and(|it| it.is_declared);
            let free = (0..entries.len()).filter(|position| !claimed.contains(position));
            weights
                .extend(free.filter_map(|position| neighbours.unexplained(position, &is_declared)));
        }
        weights
            .extend((0..entries.len()).filter_map(|at| QuantizedWeight::of_blocks(at, evidence)));
        claimed.extend(
            weights.iter().flat_map(|weight| &weight.members).map(|&(position, _)| position),
        );
        weights.sort_by(|a, b| a.name().cmp(b.name()));
        for namesakes in weights.chunk_by_mut(|a, b| a.name() == b.name()) {
            if namesakes.len() > 1 {
                let fault = "another quantised weight has the same name";
                namesakes.iter_mut().for_each(|weight| weight.refuse(fault.to_owned()));
            }
        }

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
        let by_codes =
            weights.iter().enumerate().map(|(at, weight)| (weight.members[0].0, at)).collect();
        Self { loose: loose.collect(), by_codes, weights }
    }

    pub(crate) fn weight(&self, name: &str) -> Option<&QuantizedWeight> {
        let found = self.weights.binary_search_by_key(&name, QuantizedWeight::name);
        found.ok().map(|position| &self.weights[position])
    }

    /// The weight whose codes are the entry at `position`.
    pub(crate) fn with_codes_at(&self, position: usize) -> Option<&QuantizedWeight> {
        self.by_codes.get(&position).map(|&at| &self.weights[at])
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
        Settings::read(evidence).is_ok_and(|settings| settings.is_declared)
    }
}
