//! Another producer's values, each scaled by a factor or put through a function.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_kernels::Losses;

use crate::error::Result;
use crate::pool::Pool;
use crate::producer::{Block, Producer};
use crate::tiles::Runs;

/// Which of a list of factors applies to a value, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Factor {
    /// The tensor is cut into as many equal parts as there are factors, and each is multiplied by its own.
    MultipliesPart,
    /// Each column is divided by its own.
    DividesColumn,
}

/// What becomes of each value.
pub(crate) enum Rule<'s> {
    Factors(Vec<f64>, Factor),
    Function(&'s (dyn Fn(f64) -> f64 + Sync)),
}

pub(crate) struct Computed<'s> {
    /// It gives `f64`.
    pub(crate) inner: Box<dyn Producer + 's>,
    pub(crate) rule: Rule<'s>,
}

impl Computed<'_> {
    fn apply(&self, values: &mut [u8], positions: impl Iterator<Item = usize>) {
        let total = self.element_count();
        for (bytes, at) in values.as_chunks_mut().0.iter_mut().zip(positions) {
            let value = f64::from_ne_bytes(*bytes);
            *bytes = f64::to_ne_bytes(match &self.rule {
                Rule::Factors(factors, Factor::MultipliesPart) => {
                    value * factors[at / (total / factors.len())]
                }
                Rule::Factors(factors, Factor::DividesColumn) => {
                    value / factors[at % factors.len()]
                }
                Rule::Function(function) => function(value),
            });
        }
    }
}

impl Producer for Computed<'_> {
    fn dtype(&self) -> DType {
        DType::F64
    }

    fn element_count(&self) -> usize {
        self.inner.element_count()
    }

    fn is_sequential(&self) -> bool {
        self.inner.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let mut values =
            self.inner.block(range.clone(), pool)?.into_native(DType::F64, pool)?.into_buffer(pool);
        self.apply(&mut values, range);
        Ok(Block::native(values, Losses::default()))
    }

    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        self.inner.gather(runs, target, pool)?;
        self.apply(target, runs.layout_from(0).positions());
        Ok(Losses::default())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged()
    }
}
