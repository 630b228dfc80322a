//! The schemes that weights can be quantised to.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::Error;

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
    /// `f8e4m3fn`, with a power of two for each 32.
    Mxfp8,
    /// `f4e2m1`, with a power of two for each 32.
    Mxfp4,
    /// `f4e2m1`, with an `f8e4m3fn` scale for each 16, and an `f32` scale for those.
    Nvfp4,
}

impl Scheme {
    /// Every scheme.
    pub const ALL: &[Self] = &[
        Self::Fp8Tensor,
        Self::Fp8Channel,
        Self::Fp8Block,
        Self::Int8Channel,
        Self::Int4Group,
        Self::Mxfp8,
        Self::Mxfp4,
        Self::Nvfp4,
    ];

    /// The name that [`Display`] prints and [`FromStr`] takes, such as `fp8-channel`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Fp8Tensor => "fp8-tensor",
            Self::Fp8Channel => "fp8-channel",
            Self::Fp8Block => "fp8-block",
            Self::Int8Channel => "int8-channel",
            Self::Int4Group => "int4-group",
            Self::Mxfp8 => "mxfp8",
            Self::Mxfp4 => "mxfp4",
            Self::Nvfp4 => "nvfp4",
        }
    }
}

impl Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Scheme {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase().replace('_', "-");
        Self::ALL.iter().copied().find(|scheme| scheme.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|scheme| scheme.name()).collect();
            Error::options(format_args!(
                "unknown scheme {text:?}; the schemes are {}",
                names.join(", ")
            ))
        })
    }
}
