//! The cast of one tensor, applied block by block.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::{Caster, Losses, Overflow, Rounding};
use ndcast_tensor::{TensorCaster, TensorView};

use super::{Block, Pool, byte_len};
use crate::error::{Error, Result};

/// The rules that a conversion casts by.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    pub(crate) overflow: Overflow,
    pub(crate) rounding: Option<Rounding>,
    pub(crate) exact: bool,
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
        let mut caster = Caster::new(from, to).map_err(Error::casting)?.overflow(rules.overflow);
        if let Some(rounding) = rules.rounding.filter(|_| from != to) {
            caster = caster.rounding(rounding).map_err(Error::casting)?;
        }
        Ok(Self { caster, rules })
    }

    /// The cast that changes no value.
    pub(crate) fn copy(dtype: DType) -> Self {
        Self::new(dtype, dtype, Rules::default()).expect("every dtype casts to itself")
    }

    /// The cast from another dtype, by the same rules.
    pub(super) fn with_source(self, from: DType) -> Result<Self> {
        Self::new(from, self.to(), self.rules)
    }

    pub(crate) fn from(self) -> DType {
        self.caster.source()
    }

    pub(crate) fn to(self) -> DType {
        self.caster.target()
    }

    /// Whether it refuses to change any value.
    pub(super) fn is_exact(self) -> bool {
        self.rules.exact
    }

    /// Whether the bytes can pass through untouched. Even a copy makes each bool 0 or 1, and clears
    /// the unused half of a last 4-bit byte.
    fn keeps_bytes(self) -> bool {
        self.from() == self.to() && self.from() != DType::Bool && self.from().bits() >= 8
    }

    /// Casts the block that holds the elements of `range`.
    pub(crate) fn apply<'p>(
        self,
        block: Block<'p>,
        range: Range<usize>,
        pool: &'p Pool,
    ) -> Result<Block<'p>> {
        if self.keeps_bytes() {
            return Ok(block);
        }
        let source = block.in_order(self.from(), ByteOrder::NATIVE, pool)?;
        let (caster, count) = (self.caster, range.len());
        let mut target = pool.take(byte_len(self.to(), count));
        let losses = if self.rules.exact {
            caster.run_exact(&source.bytes, &mut target, count).map(|()| Losses::default())
        } else {
            caster.run_counting(&source.bytes, &mut target, count)
        };
        let losses = losses.map_err(|error| Error::casting(error.offset_by(range.start)))?;
        Ok(Block { bytes: target.into(), byte_order: ByteOrder::NATIVE, losses })
    }

    /// Reorders and casts a strided view in one pass. It starts at element `first` of its tensor.
    pub(super) fn apply_to_view(
        self,
        view: &TensorView<'_>,
        first: usize,
        target: &mut [u8],
    ) -> Result<Losses> {
        let caster = TensorCaster::new(self.caster);
        let losses = if self.rules.exact {
            caster.run_exact(view, target).map(|()| Losses::default())
        } else {
            caster.run_counting(view, target)
        };
        losses.map_err(|error| match error.cast_error() {
            Some(refusal) => Error::casting(refusal.clone().offset_by(first)),
            None => Error::reordering(error),
        })
    }
}
