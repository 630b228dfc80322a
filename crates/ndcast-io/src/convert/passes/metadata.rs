//! What metadata and configs say about the tensors: their dtype, a hash of them, or how they are quantised.

use ndcast_dtype::{DType, Kind};
use ndcast_formats::Metadata;
use ndcast_model::quantized::{COMFY_KEY, CONFIG_KEY, TORCHAO_KEY};

use crate::convert::weight::Weight;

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

/// How many values a model has in each of those dtypes, and whether it has any in the one asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Census {
    counts: [u64; MODEL_DTYPES.len()],
    pub(super) has_target: bool,
}

impl Census {
    /// Counts weights that are cast `to` a dtype.
    pub(super) fn of(weights: &[Weight<'_>], to: Option<DType>) -> Self {
        let mut census = Self::default();
        for weight in weights {
            // What stays in full precision does so in a model of the new dtype.
            let dtype = to.filter(|_| weight.keeps_full_precision).or(weight.dense_dtype());
            census.has_target |= to.is_some() && dtype == to;
            if let Some(row) = row_of(dtype) {
                census.counts[row] =
                    census.counts[row].saturating_add(weight.values.shape().element_count() as u64);
            }
        }
        census
    }

    /// The dtype that was asked for, if a model can have it and most of its floats do.
    pub(super) fn model_dtype(self, to: Option<DType>) -> Option<DType> {
        let count = self.counts[row_of(to)?];
        to.filter(|_| self.has_target && self.counts.iter().all(|&other| other <= count))
    }

    pub(super) fn include(&mut self, other: Self) {
        self.counts
            .iter_mut()
            .zip(other.counts)
            .for_each(|(count, more)| *count = count.saturating_add(more));
        self.has_target |= other.has_target;
    }
}

fn row_of(dtype: Option<DType>) -> Option<usize> {
    MODEL_DTYPES.iter().position(|&(other, _)| Some(other) == dtype)
}

/// Takes out what describes weights that have been decoded.
pub(super) fn forget_quantization(metadata: &mut Metadata) {
    let described = metadata.remove(TORCHAO_KEY).and_then(|json| serde_json::from_str(&json).ok());
    let described: Vec<String> = described.unwrap_or_default();
    for key in described.iter().map(String::as_str).chain([CONFIG_KEY, COMFY_KEY]) {
        metadata.remove(key);
    }
}

/// Keys that start with `ss_` describe how a LoRA was trained, and its base model.
pub(super) fn is_digest(key: &str) -> bool {
    let mut words = key.split(|character: char| !character.is_ascii_alphanumeric());
    !key.starts_with("ss_")
        && words.any(|word| DIGESTS.iter().any(|digest| word.eq_ignore_ascii_case(digest)))
}

/// The JSON string that names `dtype`, if `json` is one that names a float.
pub(crate) fn respelled(json: &str, dtype: DType) -> Option<String> {
    let old: String = serde_json::from_str(json).ok()?;
    let (prefix, old) = old.strip_prefix("torch.").map_or(("", &*old), |old| ("torch.", old));
    let is_float = matches!(old, "float" | "half" | "double")
        || old.parse().is_ok_and(|old: DType| old.kind() == Kind::Float);
    let (_, name) = MODEL_DTYPES.iter().find(|&&(other, _)| is_float && other == dtype)?;
    Some(format!("\"{prefix}{name}\""))
}
