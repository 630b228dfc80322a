//! Saying which versions of ND4J read a file, where not all of its generation's and later ones do.

use ndcast_dtype::DType;
use ndcast_shape_info::Generation;

/// An array, and how it is to be written.
pub(super) struct Case {
    pub(super) is_stream: bool,
    pub(super) is_compressed: bool,
    pub(super) generation: Generation,
    pub(super) dtype: DType,
    pub(super) rank: usize,
}

impl Case {
    /// What a reader needs in order to get the right values.
    pub(super) fn warnings(&self) -> Vec<String> {
        if self.generation == Generation::Typed {
            return Vec::new();
        }
        [self.about_versions(), self.about_dtype(), self.about_rank()]
            .into_iter()
            .flatten()
            .collect()
    }

    fn about_versions(&self) -> Option<String> {
        let generation = self.generation;
        let (what, readers) = match (generation, self.is_stream) {
            (_, true) if !self.is_compressed => return None,
            (Generation::Int32, true) => ("a compressed stream", "0.6.0 to 1.0.0-beta3"),
            (_, true) => ("a compressed stream", "1.0.0-beta2 and beta3"),
            (Generation::Int32, false) => ("BinarySerde", "0.9.0 to 1.0.0-beta"),
            (_, false) => ("BinarySerde", "1.0.0-beta2 and beta3"),
        };
        Some(format!(
            "only ND4J {readers} can read {what} of the {generation} generation; from 1.0.0-beta4 \
             it would read the typed generation, with GZIP or no compression"
        ))
    }

    fn about_dtype(&self) -> Option<String> {
        let dtype = self.dtype;
        let is_plain_serde = !self.is_stream && !self.is_compressed;
        (matches!(dtype, DType::F16 | DType::F64) && !is_plain_serde).then(|| {
            format!(
                "up to 1.0.0-beta3 ND4J reads {dtype} as its process-wide float type, which is f32 \
                 unless set"
            )
        })
    }

    fn about_rank(&self) -> Option<String> {
        let rank = self.rank;
        (self.generation == Generation::Int32 && rank < 2)
            .then(|| format!("ND4J 0.9.1 cannot read an array of rank {rank}; 1.0.0-beta would"))
    }
}
