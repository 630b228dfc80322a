//! Another producer's values, each scaled by a factor or put through a function.

use std::iter;
use std::ops::{Div, Mul, Range};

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
    /// Each column is multiplied by its own.
    MultipliesColumn,
}

impl Factor {
    /// Cuts a `range` of `total` elements where a part or a row ends. Each run is counted from the start
    /// of the range, and comes with which of the `count` factors its first element takes.
    pub(super) fn runs(
        self,
        range: Range<usize>,
        total: usize,
        count: usize,
    ) -> impl Iterator<Item = (Range<usize>, usize)> {
        let (is_by_part, mut at) = (self == Self::MultipliesPart, range.start);
        iter::from_fn(move || {
            let start = Some(at).filter(|&at| at < range.end)?;
            let len = if is_by_part { total / count } else { count };
            at = range.end.min(start - start % len + len);
            let first = if is_by_part { start / len } else { start % len };
            Some((start - range.start..at - range.start, first))
        })
    }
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
    /// Changes the `values` at a `range` of positions.
    fn apply(&self, values: &mut [[u8; 8]], range: Range<usize>) {
        fn each<F>(
            values: &mut [[u8; 8]],
            with: impl Iterator<Item = F>,
            rule: impl Fn(f64, F) -> f64,
        ) {
            for (bytes, with) in values.iter_mut().zip(with) {
                *bytes = rule(f64::from_ne_bytes(*bytes), with).to_ne_bytes();
            }
        }

        let (factors, factor) = match &self.rule {
            Rule::Factors(factors, factor) => (factors, factor),
            Rule::Function(function) => return each(values, range, |value, _| function(value)),
        };
        for (run, first) in factor.runs(range, self.element_count(), factors.len()) {
            let (run, own) = (&mut values[run], factors[first..].iter());
            match factor {
                Factor::MultipliesPart => each(run, iter::repeat(&factors[first]), Mul::mul),
                Factor::MultipliesColumn => each(run, own, Mul::mul),
                Factor::DividesColumn => each(run, own, Div::div),
            }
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

    fn block_len(&self) -> usize {
        self.inner.block_len()
    }

    fn block_size(&self) -> usize {
        self.inner.block_size()
    }

    fn is_sequential(&self) -> bool {
        self.inner.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let mut values =
            self.inner.block(range.clone(), pool)?.into_native(DType::F64, pool)?.into_buffer(pool);
        self.apply(values.as_chunks_mut().0, range);
        Ok(Block::native(values, Losses::default()))
    }

    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        self.inner.gather(runs, target, pool)?;
        let starts = runs.layout_from(0);
        let starts = starts.positions().step_by(runs.len);
        for (run, start) in target.as_chunks_mut().0.chunks_mut(runs.len).zip(starts) {
            self.apply(run, start..start + runs.len);
        }
        Ok(Losses::default())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged()
    }
}
