//! What ND4J's own readers make of the files that are written here.

use ndcast_compression::Algorithm;
use ndcast_dtype::DType;
use ndcast_shape::Shape;
use ndcast_shape_info::Generation;

/// An array, and how it is to be written.
pub(super) struct Case<'a> {
    pub(super) is_stream: bool,
    pub(super) generation: Generation,
    pub(super) algorithm: Option<Algorithm>,
    pub(super) dtype: DType,
    pub(super) shape: &'a Shape,
}

impl Case<'_> {
    /// Each way in which ND4J would refuse or misread the file, with what it would read.
    pub(super) fn warnings(&self) -> Vec<String> {
        [self.about_codec(), self.about_generation(), self.about_dtype(), self.about_shape()]
            .into_iter()
            .flatten()
            .collect()
    }

    fn is_typed(&self) -> bool {
        self.generation == Generation::Typed
    }

    fn about_codec(&self) -> Option<String> {
        let (algorithm, dtype) = (self.algorithm?, self.dtype);
        Some(match algorithm {
            Algorithm::Noop if self.is_stream => {
                "ND4J refuses a NOOP stream, or reads garbage from it; it would read one with GZIP \
                 or no compression"
                    .to_owned()
            }
            Algorithm::Noop if dtype != DType::F32 => format!(
                "ND4J takes a NOOP payload for its process-wide float type, f32 unless set, so from \
                 {dtype} it reads garbage or aborts the JVM; it would read GZIP"
            ),
            Algorithm::UInt8 if !self.is_stream => {
                "ND4J cannot find its UINT8 codec from BinarySerde; up to 1.0.0-beta3 it would read \
                 a stream of the long or int32 generation"
                    .to_owned()
            }
            _ if self.is_typed() && algorithm.is_lossy() == Some(true) => format!(
                "no ND4J reads {algorithm} in the typed generation, as the lossy codecs ended with \
                 1.0.0-beta3; that version would read the long generation, and 0.9.1 int32"
            ),
            _ => return None,
        })
    }

    fn about_generation(&self) -> Option<String> {
        let generation = self.generation;
        let (what, readers) = match (generation, self.is_stream, self.algorithm) {
            (Generation::Typed, ..) | (_, true, None | Some(Algorithm::Noop)) => return None,
            (Generation::Int32, true, _) => ("a compressed stream", "0.6.0 to 1.0.0-beta3"),
            (_, true, _) => ("a compressed stream", "1.0.0-beta2 and beta3"),
            (Generation::Int32, ..) => ("BinarySerde", "0.9.0 to 1.0.0-beta"),
            _ => ("BinarySerde", "1.0.0-beta2 and beta3"),
        };
        Some(format!(
            "only ND4J {readers} can read {what} of the {generation} generation; from 1.0.0-beta4 \
             it would read the typed generation, with GZIP or no compression"
        ))
    }

    fn about_dtype(&self) -> Option<String> {
        use DType::{BF16, Bool, F16, F64, I64, U16, U32, U64};
        let dtype = self.dtype;
        let plain_serde = !self.is_stream && self.algorithm.is_none();
        let fault = match dtype {
            F16 | F64 if !self.is_typed() && !plain_serde => {
                return Some(format!(
                    "up to 1.0.0-beta3 ND4J reads {dtype} as its process-wide float type, which is \
                     f32 unless set"
                ));
            }
            _ if !plain_serde => return None,
            I64 => "rounds i64 through f64".to_owned(),
            Bool | BF16 | U16 | U32 | U64 => format!("reads garbage for {dtype}"),
            F16 if !self.is_typed() => "cannot read f16, up to 1.0.0-beta3,".to_owned(),
            _ => return None,
        };
        let exact = if self.is_typed() { "a stream, or GZIP" } else { "a stream" };
        Some(format!("ND4J {fault} in plain BinarySerde; it would read {exact}"))
    }

    fn about_shape(&self) -> Option<String> {
        let rank = self.shape.rank();
        let is_bare = matches!(self.algorithm, None | Some(Algorithm::Noop));
        if self.shape.is_empty() && !self.is_stream && is_bare {
            Some(
                "ND4J cannot read an empty array from BinarySerde; it would read a stream, or GZIP"
                    .to_owned(),
            )
        } else if self.generation == Generation::Int32 && rank < 2 {
            Some(format!("ND4J 0.9.1 cannot read an array of rank {rank}; 1.0.0-beta would"))
        } else {
            None
        }
    }
}
