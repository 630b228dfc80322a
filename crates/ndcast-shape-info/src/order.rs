//! The order code, which is the buffer's last word.

use core::fmt;
use core::str::FromStr;

use ndcast_shape::Order;

use crate::error::{Error, Reason};

const EXPECTED: &str = "the order `c`, `f` or `a`";

/// The order with which a buffer is labelled. It does not imply the strides: ND4J labels permuted
/// arrays `c` too.
///
/// ```
/// use ndcast_shape_info::{Order, OrderCode};
///
/// assert_eq!(OrderCode::from(Order::Fortran).to_string(), "f");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OrderCode {
    /// `c`, the word 99.
    #[default]
    C,
    /// `f`, the word 102.
    Fortran,
    /// `a`, the word 97: either order.
    Any,
}

impl OrderCode {
    /// Every order.
    pub const ALL: &[Self] = &[Self::C, Self::Fortran, Self::Any];

    /// `c`, `f` or `a`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Fortran => "f",
            Self::Any => "a",
        }
    }

    pub(crate) fn word(self) -> i64 {
        self.name().as_bytes()[0].into()
    }

    #[inline]
    pub(crate) fn from_word(word: i64) -> Option<Self> {
        match word {
            99 => Some(Self::C),
            102 => Some(Self::Fortran),
            97 => Some(Self::Any),
            _ => None,
        }
    }

    /// The axes of an array of this rank, from the one that changes fastest.
    pub(crate) fn fastest_first(self, rank: usize) -> impl Iterator<Item = usize> {
        (0..rank).map(move |i| if self == Self::Fortran { i } else { rank - 1 - i })
    }
}

impl From<Order> for OrderCode {
    fn from(order: Order) -> Self {
        match order {
            Order::C => Self::C,
            Order::Fortran => Self::Fortran,
        }
    }
}

impl fmt::Display for OrderCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Takes `a`, and whatever [`Order`] takes.
impl FromStr for OrderCode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.trim().eq_ignore_ascii_case(Self::Any.name()) {
            return Ok(Self::Any);
        }
        let order = text.parse::<Order>();
        Ok(order.map_err(|_| Reason::Name(EXPECTED))?.into())
    }
}

/// Takes `c`, `f` or `a`, in either letter case.
impl TryFrom<char> for OrderCode {
    type Error = Error;

    fn try_from(letter: char) -> Result<Self, Error> {
        let word = u32::from(letter.to_ascii_lowercase()).into();
        Ok(Self::from_word(word).ok_or(Reason::Name(EXPECTED))?)
    }
}
