//! The caller's choices.

use core::fmt;
use core::str::FromStr;

use crate::error::{Cause, Error};

/// What becomes of a value that the target cannot hold once it is rounded.
///
/// Underflow is never out of range: −0.5 is 0 as a `u8`. The first row that fits applies.
///
/// | Case | `Native` | `Saturate` | `Error` |
/// |---|---|---|---|
/// | zero or negative → `f8e8m0` | NaN | its lowest | error |
/// | finite → float | ±∞; without one, NaN; without either, ±max | ±max | error |
/// | ±∞ → `f16`, `bf16`, `f32`, `f64` | ±∞ | ±∞ | ±∞ |
/// | ±∞ → 8- or 4-bit float | as for finite | ±max | ±∞; without one, error |
/// | NaN → `f4e2m1` | +0 | +0 | error |
/// | float → integer | saturate; NaN gives 0 | saturate; NaN gives 0 | error, NaN too |
/// | integer → integer | wrap | saturate | error |
///
/// A cast to the same dtype is a copy under every policy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// What the target type does by itself, as with Rust's `as`.
    #[default]
    Native,
    /// The nearest end of the target's range.
    Saturate,
    /// The cast fails, and names the first such value.
    Error,
}

/// How a value that lies between two of the target's is rounded.
///
/// Unless one is asked for, a float becomes an integer toward zero, anything becomes a float by
/// [`NearestEven`](Self::NearestEven), and `f8e8m0` is the nearest power of two, ties up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Rounding {
    /// Drop the fraction, as C does. Only for integer targets.
    TowardZero,
    /// To the nearest, and in a tie to the even one. For every target but `f8e8m0`.
    NearestEven,
}

macro_rules! names {
    ($type:ident, $what:literal, $expected:literal: $($variant:ident $name:literal),*) => {
        impl $type {
            /// Every choice.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The spelling that `Display` prints.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.name())
            }
        }

        impl FromStr for $type {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let named = Self::ALL.iter().find(|choice| letters(choice.name()).eq(letters(text)));
                named.copied().ok_or(Error(Cause::UnknownName { what: $what, expected: $expected }))
            }
        }
    };
}

names!(Overflow, "overflow policy", "native, saturate or error": Native "native", Saturate "saturate", Error "error");
names!(Rounding, "rounding", "toward-zero or nearest-even": TowardZero "toward-zero", NearestEven "nearest-even");

/// Normalises a name for matching: letter case and separators are ignored.
fn letters(name: &str) -> impl Iterator<Item = char> {
    let kept = name.chars().filter(|c| !(c.is_whitespace() || matches!(c, '-' | '_')));
    kept.map(|c| c.to_ascii_lowercase())
}
