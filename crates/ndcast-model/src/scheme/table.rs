//! The table of schemes.

use std::fmt::{self, Display};
use std::str::FromStr;

use ndcast_dtype::DType::{self, F4E2M1, F8E4M3Fn, I4, I8, I32, U8};

use crate::error::{Error, ErrorKind};

/// What a quantised weight's codes are, and what each scale covers.
///
/// All are written in compressed-tensors' layout but [`Fp8Block`](Self::Fp8Block), which is in
/// DeepSeek's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scheme {
    /// `f8e4m3fn`, with one scale.
    Fp8Tensor,
    /// `f8e4m3fn`, with a scale for each row.
    Fp8Channel,
    /// `f8e4m3fn`, with an `f32` scale for each square block.
    Fp8Block,
    /// `i8`, with a scale for each row.
    Int8Channel,
    /// `i4`, with a scale for each group along a row.
    Int4Group,
    /// `i4`, with a scale and a zero point for each group along a row.
    Int4Asymmetric,
    /// `f8e4m3fn`, with a power of two for each 32.
    Mxfp8,
    /// `f4e2m1`, with a power of two for each 32.
    Mxfp4,
    /// `f4e2m1`, with an `f8e4m3fn` scale for each 16, and an `f32` scale for those.
    Nvfp4,
}

/// What one scale covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cover {
    Tensor,
    Row,
    Group(usize),
    Square(usize),
}

/// What the scales are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scales {
    /// They have the model's dtype.
    Symmetric,
    /// The same, each with a zero point.
    Asymmetric,
    /// DeepSeek's, which are `f32`.
    BlockFp8,
    PowersOfTwo,
    /// They are `f8e4m3fn`, under a global scale.
    TwoLevel,
}

/// The experts that transformers loads. It joins a layer's experts into one tensor as it does so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Experts {
    Any,
    Quantized,
    Plain,
    Neither,
}

pub(super) struct Row {
    name: &'static str,
    pub(super) codes: DType,
    /// The dtype that the codes are packed in.
    pub(super) stored: DType,
    /// With the usual size.
    pub(super) cover: Cover,
    pub(super) scales: Scales,
    pub(super) experts: Experts,
    /// compressed-tensors' name for the layout.
    pub(super) format: &'static str,
}

impl Scheme {
    /// Every scheme.
    pub const ALL: &[Self] = &[
        Self::Fp8Tensor,
        Self::Fp8Channel,
        Self::Fp8Block,
        Self::Int8Channel,
        Self::Int4Group,
        Self::Int4Asymmetric,
        Self::Mxfp8,
        Self::Mxfp4,
        Self::Nvfp4,
    ];

    #[rustfmt::skip]
    pub(super) fn row(self) -> Row {
        let (name, codes, stored, cover, scales, experts, format) = match self {
            Self::Fp8Tensor      => ("fp8-tensor",      F8E4M3Fn, F8E4M3Fn, Cover::Tensor,      Scales::Symmetric,   Experts::Any,       "float-quantized"),
            Self::Fp8Channel     => ("fp8-channel",     F8E4M3Fn, F8E4M3Fn, Cover::Row,         Scales::Symmetric,   Experts::Any,       "float-quantized"),
            Self::Fp8Block       => ("fp8-block",       F8E4M3Fn, F8E4M3Fn, Cover::Square(128), Scales::BlockFp8,    Experts::Any,       ""),
            Self::Int8Channel    => ("int8-channel",    I8,       I8,       Cover::Row,         Scales::Symmetric,   Experts::Neither,   "int-quantized"),
            Self::Int4Group      => ("int4-group",      I4,       I32,      Cover::Group(128),  Scales::Symmetric,   Experts::Quantized, "pack-quantized"),
            Self::Int4Asymmetric => ("int4-asymmetric", I4,       I32,      Cover::Group(128),  Scales::Asymmetric,  Experts::Neither,   "pack-quantized"),
            Self::Mxfp8          => ("mxfp8",           F8E4M3Fn, F8E4M3Fn, Cover::Group(32),   Scales::PowersOfTwo, Experts::Plain,     "mxfp8-quantized"),
            Self::Mxfp4          => ("mxfp4",           F4E2M1,   U8,       Cover::Group(32),   Scales::PowersOfTwo, Experts::Quantized, "mxfp4-pack-quantized"),
            Self::Nvfp4          => ("nvfp4",           F4E2M1,   U8,       Cover::Group(16),   Scales::TwoLevel,    Experts::Neither,   "nvfp4-pack-quantized"),
        };
        Row { name, codes, stored, cover, scales, experts, format }
    }

    /// The name that [`Display`] prints and [`FromStr`] takes, such as `fp8-channel`.
    pub fn name(self) -> &'static str {
        self.row().name
    }
}

impl Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Scheme {
    type Err = Error;

    /// `fp8`, `int8` and `int4` are the usual scheme of each.
    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        let name = [("fp8", "fp8-channel"), ("int8", "int8-channel"), ("int4", "int4-group")]
            .iter()
            .find(|it| it.0 == name)
            .map_or(&*name, |it| it.1);
        Self::ALL.iter().copied().find(|scheme| scheme.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|scheme| scheme.name()).collect();
            Error::new(
                ErrorKind::Options,
                format_args!("unknown scheme {text:?}; the schemes are {}", names.join(", ")),
            )
        })
    }
}
