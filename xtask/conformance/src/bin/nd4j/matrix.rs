//! Every kind of ND4J file, and which of them each version writes and reads.
//!
//! A generation stands for its version here: 0.9.1, 1.0.0-beta3 or 1.0.0-M2.1.

use std::fmt;

use anyhow::{Context, Result};
use ndcast_compression::Algorithm::{self, Custom, Gzip, Noop, UInt8};
use ndcast_dtype::DType::{self, BF16, Bool, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use ndcast_io::Checkpoint;
use ndcast_shape_info::Generation::{self, Int32, Long, Typed};

const SHAPES: [&[usize]; 7] = [&[], &[5], &[1, 6], &[3, 4], &[2, 3, 4], &[2, 0, 3], &[40, 30]];

#[derive(Clone, Copy)]
pub(crate) struct Case {
    pub(crate) generation: Generation,
    pub(crate) is_stream: bool,
    pub(crate) algorithm: Option<Algorithm>,
    pub(crate) dtype: DType,
    pub(crate) extents: &'static [usize],
}

impl Case {
    /// All that a generation has room for, whether or not ND4J reads it.
    pub(crate) fn all(generation: Generation) -> impl Iterator<Item = Self> {
        let dtypes: &[DType] = match generation {
            Int32 => &[F16, F32, F64, I32],
            Long => &[F16, F32, F64, I32, I64],
            _ => &[F16, F32, F64, I32, I64, BF16, Bool, I8, I16, U8, U16, U32, U64],
        };
        let algorithms = Algorithm::ALL.iter().filter(|&&algorithm| algorithm != Custom);
        let mut cases = Vec::new();
        for algorithm in algorithms.copied().map(Some).chain([None]) {
            for (&dtype, extents) in
                dtypes.iter().flat_map(|dtype| SHAPES.map(|shape| (dtype, shape)))
            {
                cases.extend([true, false].map(|is_stream| Self {
                    generation,
                    is_stream,
                    algorithm,
                    dtype,
                    extents,
                }));
            }
        }
        cases.into_iter().filter(|case| {
            (case.stored_dtype().is_none() || matches!(case.dtype, F16 | BF16 | F32 | F64))
                && (case.generation == Typed || !case.is_empty())
        })
    }

    /// What a lossy algorithm casts to.
    pub(crate) fn stored_dtype(&self) -> Option<DType> {
        self.algorithm?.stored_dtype()
    }

    fn is_empty(&self) -> bool {
        self.extents.contains(&0)
    }

    /// Whether a version can hold an array of this shape in a file of this kind.
    fn shape_suits(&self, version: Generation) -> bool {
        let holds_empties =
            self.algorithm == Some(Gzip) || (self.is_stream && self.algorithm.is_none());
        (version != Int32 || self.extents.len() >= 2) && (!self.is_empty() || holds_empties)
    }

    fn codec_suits(&self, version: Generation) -> bool {
        // BinarySerde calls the codec UNIT8, but it is registered as UINT8.
        let misnamed = !self.is_stream && self.algorithm == Some(UInt8);
        !misnamed && (version != Typed || self.stored_dtype().is_none())
    }

    pub(crate) fn is_written_by_its_generation(&self) -> bool {
        let version = self.generation;
        // Their CPU back ends have no f16, and their NOOP records no dtype: integers pass for floats.
        let lost =
            self.dtype == F16 || (self.algorithm == Some(Noop) && matches!(self.dtype, I32 | I64));
        self.shape_suits(version) && self.codec_suits(version) && (version == Typed || !lost)
    }

    /// The case that a file is, when it was written for this one.
    pub(crate) fn as_written(self, file: &Checkpoint<'_>) -> Result<Self> {
        let generation = file.version().context("the file has no generation")?.parse()?;
        let algorithm = file.entries()[0].compression().map(str::parse).transpose()?;
        Ok(Self { generation, algorithm, ..self })
    }

    /// Whether some version reads the file with the right values.
    pub(crate) fn has_a_reader(&self) -> bool {
        // 1.0.0-beta, which is not run here, reads what 0.9.1 does at any rank.
        let matrix = Self { extents: &[3, 4], ..*self };
        let case = if self.generation == Int32 { &matrix } else { self };
        Generation::ALL.iter().any(|&version| case.is_read_by(version))
    }

    /// Whether a version reads the file with the right values.
    pub(crate) fn is_read_by(&self, version: Generation) -> bool {
        let Self { generation, is_stream, algorithm, dtype, .. } = *self;
        let not_newer = generation == version || generation == Int32 || version == Typed;
        let readable = match (is_stream, algorithm) {
            (true, None) => not_newer,
            (true, Some(Noop)) => false,
            (true, Some(_)) => not_newer && (version == Typed) == (generation == Typed),
            (false, Some(Noop)) => generation == version && dtype == F32,
            (false, Some(_)) => generation == version,
            (false, None) => match (generation, version) {
                (Typed, Typed) => matches!(dtype, F16 | F32 | F64 | I8 | U8 | I16 | I32),
                (Typed, Long) => matches!(dtype, F32 | F64) && !self.is_empty(),
                _ => generation == version && matches!(dtype, F32 | F64 | I32),
            },
        };
        readable && self.shape_suits(version) && self.codec_suits(version)
    }
}

/// A file's name. The driver tells the two encodings apart by its extension.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { generation, dtype, extents, .. } = self;
        let algorithm = self.algorithm.map_or("plain", Algorithm::name);
        let extension = if self.is_stream { "bin" } else { "serde" };
        write!(
            f,
            "{generation}-{algorithm}-{dtype}-{}.{extension}",
            ndcast_conformance::commas(extents)
        )
    }
}
