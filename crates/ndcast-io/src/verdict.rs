//! The outcomes of comparing one tensor.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::error::{Error, Result};

/// How a tensor compares.
///
/// ```
/// use ndcast_io::Verdict;
///
/// assert_eq!(" Only-In-A ".parse::<Verdict>()?, Verdict::OnlyInA);
/// # Ok::<(), ndcast_io::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Verdict {
    /// Every value is within the tolerances, whatever the dtypes.
    Equal,
    /// Some value is not.
    ValuesDiffer,
    /// The shapes differ, so the values were not compared.
    ShapesDiffer,
    /// The second checkpoint lacks it.
    OnlyInA,
    /// The first checkpoint lacks it.
    OnlyInB,
    /// One side cannot be read, or only one side is complex.
    Incomparable,
}

impl Verdict {
    /// Every verdict.
    pub const ALL: &[Self] = &[
        Self::Equal,
        Self::ValuesDiffer,
        Self::ShapesDiffer,
        Self::OnlyInA,
        Self::OnlyInB,
        Self::Incomparable,
    ];

    /// The name that [`Display`] prints and [`FromStr`] takes, such as `values-differ`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Equal => "equal",
            Self::ValuesDiffer => "values-differ",
            Self::ShapesDiffer => "shapes-differ",
            Self::OnlyInA => "only-in-a",
            Self::OnlyInB => "only-in-b",
            Self::Incomparable => "incomparable",
        }
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Verdict {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let named = |verdict: &Self| verdict.name().eq_ignore_ascii_case(text.trim());
        let found = Self::ALL.iter().copied().find(named);
        found.ok_or_else(|| Error::options(format_args!("unknown verdict {text:?}")))
    }
}
