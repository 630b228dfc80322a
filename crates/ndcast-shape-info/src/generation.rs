//! The three forms that the buffer has had.

use core::fmt;
use core::str::FromStr;

use crate::error::{Error, Reason};

/// Which versions of ND4J a buffer belongs to.
///
/// ```
/// use ndcast_shape_info::Generation;
///
/// assert_eq!("Typed".parse(), Ok(Generation::Typed));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Generation {
    /// 0.4-rc3.9 to 1.0.0-beta: `i32` words, of which the third-last is an offset.
    Int32,
    /// 1.0.0-beta2 and beta3: `i64` words, of which the third-last is 0, or flags for an empty
    /// array.
    Long,
    /// From 1.0.0-beta4: `i64` words, of which the third-last holds the dtype and flags.
    Typed,
}

impl Generation {
    /// Every generation, oldest first.
    pub const ALL: &[Self] = &[Self::Int32, Self::Long, Self::Typed];

    /// `int32`, `long` or `typed`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Int32 => "int32",
            Self::Long => "long",
            Self::Typed => "typed",
        }
    }

    /// The value that this generation stores for "no element-wise stride".
    pub(crate) const fn no_ews(self) -> i64 {
        match self {
            Self::Int32 | Self::Long => -1,
            Self::Typed => 0,
        }
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Generation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = Self::ALL.iter().find(|g| g.name().eq_ignore_ascii_case(text.trim()));
        Ok(*named.ok_or(Reason::Name("the generation `int32`, `long` or `typed`"))?)
    }
}
