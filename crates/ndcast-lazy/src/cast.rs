//! A pair of dtypes, and the rules for casting between them.

use ndcast_dtype::DType;
use ndcast_kernels::{Caster, Losses, Overflow, Rounding};
use ndcast_tensor::{TensorCaster, TensorView};

use crate::error::Result;
use crate::pool::{Bytes, Pool, byte_len};

/// The rules that a cast follows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rules {
    /// What becomes of a value that does not fit.
    pub overflow: Overflow,
    /// How values are rounded, unless in the pair's usual way.
    pub rounding: Option<Rounding>,
    /// Whether it is an error if a value changes.
    pub exact: bool,
}

impl Default for Rules {
    /// Nobody looks at a file's values one by one, so one that does not fit is an error.
    fn default() -> Self {
        Self { overflow: Overflow::Error, rounding: None, exact: false }
    }
}

/// One pair of dtypes, under some [`Rules`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cast {
    caster: Caster,
    rules: Rules,
}

impl Cast {
    pub(crate) fn new(from: DType, to: DType, rules: Rules) -> Result<Self> {
        let mut caster = Caster::new(from, to)?.overflow(rules.overflow);
        if let Some(rounding) = rules.rounding.filter(|_| from != to) {
            caster = caster.rounding(rounding)?;
        }
        Ok(Self { caster, rules })
    }

    /// The cast that changes no value.
    pub(crate) fn copy(dtype: DType) -> Self {
        Self::new(dtype, dtype, Rules::default()).expect("every dtype casts to itself")
    }

    pub(crate) fn from(self) -> DType {
        self.caster.source()
    }

    pub(crate) fn to(self) -> DType {
        self.caster.target()
    }

    /// Whether it refuses to change any value.
    pub(crate) fn is_exact(self) -> bool {
        self.rules.exact
    }

    /// Whether the bytes can pass through untouched. Even a copy makes each bool 0 or 1, and clears
    /// the unused half of a last 4-bit byte.
    pub(crate) fn keeps_bytes(self) -> bool {
        self.from() == self.to() && self.from() != DType::Bool && self.from().bits() >= 8
    }

    pub(crate) fn apply(self, source: &[u8], target: &mut [u8], count: usize) -> Result<Losses> {
        Ok(if self.rules.exact {
            self.caster.run_exact(source, target, count).map(|()| Losses::default())?
        } else {
            self.caster.run_counting(source, target, count)?
        })
    }

    /// Reorders and casts a strided view in one pass.
    pub(crate) fn apply_to_view(self, view: &TensorView<'_>, target: &mut [u8]) -> Result<Losses> {
        let caster = TensorCaster::new(self.caster);
        Ok(if self.rules.exact {
            caster.run_exact(view, target).map(|()| Losses::default())?
        } else {
            caster.run_counting(view, target)?
        })
    }
}

/// `count` elements as another dtype.
pub(crate) fn recast<'p>(
    bytes: &[u8],
    [from, to]: [DType; 2],
    count: usize,
    pool: &'p Pool,
) -> Result<Bytes<'p>> {
    let mut target = pool.take(byte_len(to, count));
    Caster::new(from, to)?.run(bytes, &mut target, count)?;
    Ok(target.into())
}
