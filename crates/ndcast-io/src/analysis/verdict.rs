//! The outcomes of comparing one tensor.

use std::fmt::{self, Display};

/// How a tensor compares.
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
    /// The name that [`Display`] prints, such as `values-differ`.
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
