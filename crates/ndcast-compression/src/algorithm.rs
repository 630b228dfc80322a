//! The members of ND4J's `CompressionAlgorithm`, and their spellings.

use core::fmt;
use core::str::FromStr;

use ndcast_dtype::DType;

use crate::error::{Cause, Error, Quote};

/// One of ND4J's compression algorithms. They sort by [`ordinal`](Self::ordinal).
///
/// # Parsing
///
/// [`FromStr`] takes, in any letter case, all that ND4J's `fromString` does, and `UINT8` besides.
/// That includes two aliases that are **a trap**: `FP16` means [`Float8`](Self::Float8), and
/// `FP32` means [`Float16`](Self::Float16). Each halves the width that it seems to name. For text
/// that a person typed, use [`parse_strict`](Self::parse_strict), which refuses them.
///
/// ```
/// use ndcast_compression::Algorithm;
///
/// assert_eq!("gzip".parse::<Algorithm>()?, Algorithm::Gzip);
/// assert_eq!("FP16".parse::<Algorithm>()?, Algorithm::Float8); // not Float16
/// assert!(Algorithm::parse_strict("FP16").is_err());
/// # Ok::<(), ndcast_compression::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// A cast to `f8e3m4`, whose largest finite value is 15.5.
    Float8,
    /// A cast to `f16`.
    Float16,
    /// A gzip member around an ND4J data record.
    Gzip,
    /// A cast to `i8` that truncates and saturates, without scaling.
    Int8,
    /// A cast to `i16` that truncates and saturates, without scaling.
    Int16,
    /// A copy.
    Noop,
    /// A cast to `u8` that truncates and saturates, without scaling.
    UInt8,
    /// A user's codec, which has a name of its own.
    Custom,
}

/// ND4J's aliases, each with the algorithm that it selects in ND4J and the algorithm that a reader
/// would expect.
const ALIASES: [(&str, Algorithm, Algorithm); 2] = [
    ("FP16", Algorithm::Float8, Algorithm::Float16),
    ("FP32", Algorithm::Float16, Algorithm::Noop),
];

impl Algorithm {
    /// Every algorithm, in ND4J's order.
    pub const ALL: &[Self] = &[
        Self::Float8,
        Self::Float16,
        Self::Gzip,
        Self::Int8,
        Self::Int16,
        Self::Noop,
        Self::UInt8,
        Self::Custom,
    ];

    /// The name that `Display` prints and that streams store, such as `UINT8`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Float8 => "FLOAT8",
            Self::Float16 => "FLOAT16",
            Self::Gzip => "GZIP",
            Self::Int8 => "INT8",
            Self::Int16 => "INT16",
            Self::Noop => "NOOP",
            Self::UInt8 => "UINT8",
            Self::Custom => "CUSTOM",
        }
    }

    /// The Java enum's constant. It is the [`name`](Self::name), except that ND4J misspells
    /// `UINT8` as `UNIT8`.
    pub const fn java_constant(self) -> &'static str {
        match self {
            Self::UInt8 => "UNIT8",
            _ => self.name(),
        }
    }

    /// The Java enum's ordinal, which BinarySerde stores.
    pub const fn ordinal(self) -> i32 {
        match self {
            Self::Float8 => 0,
            Self::Float16 => 1,
            Self::Gzip => 2,
            Self::Int8 => 3,
            Self::Int16 => 4,
            Self::Noop => 5,
            Self::UInt8 => 6,
            Self::Custom => 7,
        }
    }

    /// The algorithm with this [`ordinal`](Self::ordinal), if there is one.
    pub fn from_ordinal(ordinal: i32) -> Option<Self> {
        Self::ALL.iter().copied().find(|a| a.ordinal() == ordinal)
    }

    /// Whether values can change. `None` for [`Custom`](Self::Custom): its codec says.
    pub const fn is_lossy(self) -> Option<bool> {
        match self {
            Self::Custom => None,
            _ => Some(self.stored_dtype().is_some()),
        }
    }

    /// The dtype that a lossy algorithm casts to. Its payload is those elements, little-endian.
    pub const fn stored_dtype(self) -> Option<DType> {
        match self {
            Self::Float8 => Some(DType::F8E3M4),
            Self::Float16 => Some(DType::F16),
            Self::Int8 => Some(DType::I8),
            Self::Int16 => Some(DType::I16),
            Self::UInt8 => Some(DType::U8),
            Self::Gzip | Self::Noop | Self::Custom => None,
        }
    }

    /// Parses as [`FromStr`] does, but refuses the aliases `FP16` and `FP32`.
    ///
    /// # Errors
    ///
    /// [`AmbiguousName`](crate::ErrorKind::AmbiguousName) for an alias, with the two things that it
    /// could mean; [`UnknownName`](crate::ErrorKind::UnknownName) for any other text that is not a
    /// name.
    pub fn parse_strict(text: &str) -> Result<Self, Error> {
        if let Some((alias, in_nd4j, expected)) = find_alias(text) {
            return Err(Cause::Alias { alias, in_nd4j, expected }.into());
        }
        let spells = |name: &str| name.eq_ignore_ascii_case(text.trim());
        let mut all = Self::ALL.iter().copied();
        all.find(|a| spells(a.name()) || spells(a.java_constant()))
            .ok_or_else(|| Cause::UnknownName(Quote::new(text)).into())
    }
}

fn find_alias(text: &str) -> Option<(&'static str, Algorithm, Algorithm)> {
    let mut aliases = ALIASES.into_iter();
    aliases.find(|(alias, ..)| alias.eq_ignore_ascii_case(text.trim()))
}

impl FromStr for Algorithm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match find_alias(text) {
            Some((_, in_nd4j, _)) => Ok(in_nd4j),
            None => Self::parse_strict(text),
        }
    }
}

impl fmt::Display for Algorithm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
