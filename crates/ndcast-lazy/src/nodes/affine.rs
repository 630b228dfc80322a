//! Another producer's values, each multiplied or divided by a factor.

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

pub(crate) struct Scaled<'s> {
    /// It gives `f64`.
    pub(crate) inner: Box<dyn Producer + 's>,
    pub(crate) factors: Vec<f64>,
    pub(crate) factor: Factor,
}

impl Scaled<'_> {
    fn apply(&self, values: &mut [u8], positions: impl Iterator<Item = usize>) {
        let (count, part) = (self.factors.len(), self.element_count() / self.factors.len().max(1));
        for (bytes, at) in values.as_chunks_mut().0.iter_mut().zip(positions) {
            let value = f64::from_ne_bytes(*bytes);
            *bytes = f64::to_ne_bytes(match self.factor {
                Factor::MultipliesPart => value * self.factors[at / part],
                Factor::DividesColumn => value / self.factors[at % count],
            });
        }
    }
}

impl Producer for Scaled<'_> {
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
