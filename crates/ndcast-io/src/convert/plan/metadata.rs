//! What becomes of metadata, and of what it says about the tensors.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ndcast_dtype::{DType, Kind};

use serde_json::Value;

use super::files::Content;
use super::planner::Planner;
use super::step::{Operation, step_of};
use crate::checkpoint::Checkpoint;
use crate::formats::Item;
use crate::index::Metadata;
use crate::index::quantized::{COMFY_KEY, CONFIG_KEY, TORCHAO_KEY};

/// The keys under which configs and indexes state a model's dtype.
pub(super) const DTYPE_KEYS: [&str; 2] = ["dtype", "torch_dtype"];

/// The dtypes that a model can be loaded as, and PyTorch's names for them.
const MODEL_DTYPES: [(DType, &str); 4] = [
    (DType::F16, "float16"),
    (DType::BF16, "bfloat16"),
    (DType::F32, "float32"),
    (DType::F64, "float64"),
];

/// Words that mark a key as holding a digest of the file.
const DIGESTS: [&str; 6] = ["hash", "checksum", "crc", "crc32", "md5", "sha256"];

impl Planner<'_, '_> {
    /// The metadata of a file that holds all of a checkpoint.
    pub(super) fn merged_metadata(&mut self, checkpoint: &Checkpoint<'_>) -> Metadata {
        let merged = checkpoint.metadata();
        let mut pairs = checkpoint.shards().iter().flat_map(|shard| &shard.metadata);
        if let Some((key, _)) = pairs.find(|&(key, value)| merged.get(key) != Some(value)) {
            self.warn(format_args!(
                "the shards disagree on the metadata key {key:?}; the first value is kept"
            ));
        }
        merged.clone()
    }

    /// Takes out what describes weights that are decoded, and describes those that are quantised.
    pub(super) fn update_quantization(&self, metadata: &mut Metadata) {
        let decodes =
            || self.input.checkpoints().iter().any(|it| !it.quantized_weights().is_empty());
        if self.options.dequantize && self.still_quantized.is_empty() && decodes() {
            let described =
                metadata.remove(TORCHAO_KEY).and_then(|json| serde_json::from_str(&json).ok());
            let described: Vec<String> = described.unwrap_or_default();
            for key in described.iter().map(String::as_str).chain([CONFIG_KEY, COMFY_KEY]) {
                metadata.remove(key);
            }
        }
        if let Some(quantization) = &self.quantization {
            metadata.insert(CONFIG_KEY.to_owned(), quantization.to_string());
        }
    }

    pub(super) fn warn_of_lost_index(&mut self, checkpoint: &Checkpoint<'_>) {
        // The totals only describe the shards.
        let keys: Vec<_> =
            checkpoint.index_metadata().keys().filter(|key| !key.starts_with("total_")).collect();
        if !keys.is_empty() {
            self.note(format_args!(
                "one file has no shard index, so that index's metadata is left out: {keys:?}"
            ));
        }
    }

    /// The metadata of the index of `items`, with each value as JSON.
    pub(super) fn index_metadata(&self, checkpoint: &Checkpoint<'_>, items: &[Item]) -> Metadata {
        let mut metadata = checkpoint.index_metadata().clone();
        if self.changes_tensors(checkpoint, items) {
            metadata.retain(|key, _| !is_digest(key));
        }
        if let Some(dtype) = self.new_model_dtype(items.iter()) {
            for (_, json) in
                metadata.iter_mut().filter(|(key, _)| DTYPE_KEYS.contains(&key.as_str()))
            {
                *json = respelled(json, dtype).unwrap_or_else(|| json.clone());
            }
        }
        metadata
    }

    /// The dtype that was asked for, if a model can have it and most of the floats of `items` do.
    pub(super) fn new_model_dtype<'i>(
        &self,
        items: impl Iterator<Item = &'i Item>,
    ) -> Option<DType> {
        let mut counts = BTreeMap::<usize, u64>::new();
        for item in items {
            // What stays in full precision does so in a model of the new dtype.
            let is_kept = step_of(&self.steps, item).keeps_full_precision;
            let counts_as = self.options.to.filter(|_| is_kept).unwrap_or(item.dtype);
            if let Some(row) = MODEL_DTYPES.iter().position(|&(dtype, _)| dtype == counts_as) {
                let count = counts.entry(row).or_default();
                *count = count.saturating_add(item.shape.element_count() as u64);
            }
        }
        let most = counts.values().max();
        let row = MODEL_DTYPES.iter().position(|&(dtype, _)| Some(dtype) == self.options.to)?;
        self.options.to.filter(|_| most.is_some() && counts.get(&row) == most)
    }

    /// Whether `items`, which are all that is written of a checkpoint, differ from its tensors.
    pub(super) fn changes_tensors(&self, checkpoint: &Checkpoint<'_>, items: &[Item]) -> bool {
        let is_changed = |item: &Item| {
            let step = step_of(&self.steps, item);
            !matches!(step.operation, Operation::Cast(cast) if cast.from() == cast.to())
                || item.name() != step.source().key()
        };
        items.len() != checkpoint.entries().len() || items.iter().any(is_changed)
    }

    /// Mends the metadata of the files from `first` on, which hold `items`: a hash of the old tensors
    /// is dropped, and a dtype follows the cast.
    pub(super) fn mend_metadata(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        items: Range<usize>,
        first: usize,
    ) {
        let items = &self.items[items];
        if !self.changes_tensors(checkpoint, items) {
            return;
        }
        let (dtype, mut hashes) = (self.new_model_dtype(items.iter()), BTreeSet::new());
        for file in &mut self.files[first..] {
            let Content::Tensors { metadata, .. } = &mut file.content else { continue };
            let is_inherited = |key: &String| !self.options.metadata.contains_key(key);
            let is_hash = |key: &String| is_inherited(key) && is_digest(key);
            hashes.extend(metadata.keys().filter(|key| is_hash(key)).cloned());
            metadata.retain(|key, _| !is_hash(key));
            for (_, value) in metadata
                .iter_mut()
                .filter(|(key, _)| is_inherited(key) && DTYPE_KEYS.contains(&key.as_str()))
            {
                if let Some(json) =
                    dtype.and_then(|dtype| respelled(&Value::from(&**value).to_string(), dtype))
                {
                    json.trim_matches('"').clone_into(value);
                }
            }
        }
        if !hashes.is_empty() {
            let keys = Vec::from_iter(hashes);
            self.note(format_args!(
                "the metadata under {keys:?} is a hash of the old tensors, and is left out"
            ));
        }
    }
}

/// Keys that start with `ss_` describe how a LoRA was trained, and its base model.
fn is_digest(key: &str) -> bool {
    let mut words = key.split(|character: char| !character.is_ascii_alphanumeric());
    !key.starts_with("ss_")
        && words.any(|word| DIGESTS.iter().any(|digest| word.eq_ignore_ascii_case(digest)))
}

/// The JSON string that names `dtype`, if `json` is one that names a float.
pub(super) fn respelled(json: &str, dtype: DType) -> Option<String> {
    let old: String = serde_json::from_str(json).ok()?;
    let (prefix, old) = old.strip_prefix("torch.").map_or(("", &*old), |old| ("torch.", old));
    let is_float = matches!(old, "float" | "half" | "double")
        || old.parse().is_ok_and(|old: DType| old.kind() == Kind::Float);
    let (_, name) = MODEL_DTYPES.iter().find(|&&(other, _)| is_float && other == dtype)?;
    Some(format!("\"{prefix}{name}\""))
}
