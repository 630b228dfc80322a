//! Another producer's bytes, taken as another dtype.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_kernels::Losses;

use crate::error::Result;
use crate::pool::{Pool, byte_len};
use crate::producer::{Block, Producer, gather_from_blocks};
use crate::tiles::Runs;

pub(crate) struct Reinterpreted<'s> {
    pub(crate) inner: Box<dyn Producer + 's>,
    pub(crate) dtype: DType,
    pub(crate) count: usize,
}

impl Reinterpreted<'_> {
    /// Its own elements' width, and the inner ones'.
    fn bits(&self) -> [usize; 2] {
        [self.dtype, self.inner.dtype()].map(|dtype| dtype.bits() as usize)
    }
}

impl Producer for Reinterpreted<'_> {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn element_count(&self) -> usize {
        self.count
    }

    fn is_sequential(&self) -> bool {
        self.inner.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let ([own, theirs], dtype) = (self.bits(), self.inner.dtype());
        let end = (range.end * own).div_ceil(theirs).min(self.inner.element_count());
        let covering = range.start * own / theirs..end;
        let skipped = byte_len(self.dtype, range.start) - byte_len(dtype, covering.start);
        let bytes = self.inner.block(covering, pool)?.into_native(dtype, pool)?;
        Ok(Block::native(
            bytes.part(skipped, byte_len(self.dtype, range.len()), pool),
            Losses::default(),
        ))
    }

    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        match runs.in_units(self.bits()).filter(|_| self.inner.dtype().bits() >= 8) {
            Some(runs) => self.inner.gather(&runs, target, pool),
            None => gather_from_blocks(self, runs, target, pool),
        }
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged()
    }
}
