//! C and Fortran order.

use core::fmt;
use core::str::FromStr;

use crate::error::{Error, Reason};

/// The order in which a dense tensor stores its elements. There will never be a third.
///
/// ```
/// use ndcast_shape::Order;
///
/// assert_eq!("Fortran".parse(), Ok(Order::Fortran));
/// assert_eq!(Order::Fortran.to_string(), "f");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Order {
    /// Row-major: the last index changes fastest.
    #[default]
    C,
    /// Column-major: the first index changes fastest.
    Fortran,
}

impl Order {
    /// Both orders.
    pub const ALL: &[Self] = &[Self::C, Self::Fortran];

    /// `c` or `f`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Fortran => "f",
        }
    }

    /// The axes of a tensor of this rank, from the one that changes fastest.
    pub(crate) fn fastest_first(self, rank: usize) -> impl Iterator<Item = usize> {
        (0..rank).map(move |i| match self {
            Self::C => rank - 1 - i,
            Self::Fortran => i,
        })
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Takes `c`, `row-major`, `f`, `fortran` and `column-major`, in any letter case.
impl FromStr for Order {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let is = |name: &str| text.trim().eq_ignore_ascii_case(name);
        if is("c") || is("row-major") {
            Ok(Self::C)
        } else if is("f") || is("fortran") || is("column-major") {
            Ok(Self::Fortran)
        } else {
            Err(Reason::Syntax { offset: 0, expected: "the order `c` or `f`" }.into())
        }
    }
}
