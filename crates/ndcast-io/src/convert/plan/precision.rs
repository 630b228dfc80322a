//! Which tensors stay in full precision when a model is narrowed.

use ndcast_dtype::DType;

use super::select::is_weight_float;
use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::index::Entry;
use crate::model::{Fragile, ModelType};

pub(super) struct FullPrecision<'a> {
    model_type: ModelType,
    /// Absent where the loader is known, since it alone then decides.
    fragile: Option<Fragile<'a>>,
}

impl<'a> FullPrecision<'a> {
    /// `entries` are the model's, with each quantised weight as it is once decoded.
    pub(super) fn new(
        checkpoint: &Checkpoint<'_>,
        entries: impl Iterator<Item = &'a Entry>,
    ) -> Result<Self> {
        let model_type = ModelType::of(&checkpoint.config()?);
        let floats = entries.filter_map(|entry| {
            let dtype = entry.dtype().filter(|&dtype| is_weight_float(dtype))?;
            Some((entry.key(), dtype, entry.shape().element_count()))
        });
        let is_known = model_type.is_known() && checkpoint.has_usual_name();
        Ok(Self { model_type, fragile: (!is_known).then(|| Fragile::among(floats)) })
    }

    /// Whether the model's own loader is known, and would make the same casts.
    pub(super) fn has_known_loader(&self) -> bool {
        self.fragile.is_none()
    }

    /// The dtype that an entry needs in a model of `dtype`, if that will not do.
    pub(super) fn needed_by(&self, entry: &Entry, dtype: DType) -> Option<DType> {
        let (name, from) = (entry.key(), entry.source_dtype().ok()?);
        if dtype.bits() >= 32 || !is_weight_float(from) || from.casts_exactly_to(dtype) {
            None
        } else if entry.is_decoded() {
            self.model_type.keeps_in_f32(name, dtype).then_some(DType::F32)
        } else {
            let is_fragile = self.fragile.as_ref().is_some_and(|it| it.contains(name, from));
            (is_fragile || self.model_type.keeps_in_f32(name, dtype)).then_some(from)
        }
    }
}
