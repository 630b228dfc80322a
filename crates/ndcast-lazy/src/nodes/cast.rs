//! Another producer's elements, through a cast.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_kernels::Losses;

use crate::cast::Cast;
use crate::error::Result;
use crate::pool::{Bytes, Pool, byte_len};
use crate::producer::{BLOCK_SIZE, Block, Producer, gather_from_blocks};
use crate::tiles::Runs;

pub(crate) struct Casted<'s> {
    inner: Box<dyn Producer + 's>,
    cast: Cast,
}

impl<'s> Casted<'s> {
    pub(crate) fn new(inner: Box<dyn Producer + 's>, cast: Cast) -> Self {
        Self { inner, cast }
    }

    /// The producer of `inner`'s elements through a `cast`, if there is one.
    pub(crate) fn boxed(inner: impl Producer + 's, cast: Option<Cast>) -> Box<dyn Producer + 's> {
        match cast.filter(|cast| !cast.keeps_bytes()) {
            Some(cast) => Box::new(Self::new(Box::new(inner), cast)),
            None => Box::new(inner),
        }
    }
}

impl Producer for Casted<'_> {
    fn dtype(&self) -> DType {
        self.cast.to()
    }

    fn element_count(&self) -> usize {
        self.inner.element_count()
    }

    fn block_len(&self) -> usize {
        self.inner.block_len().min(self.block_size() / byte_len(self.dtype(), 1))
    }

    fn block_size(&self) -> usize {
        self.inner.block_size()
    }

    fn is_sequential(&self) -> bool {
        self.inner.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let (from, to) = (self.cast.from(), self.cast.to());
        // Four-bit elements are read from the start of a byte.
        let skipped = if from.bits() < 8 { range.start % 2 } else { 0 };
        let (first, count) = (range.start - skipped, range.len() + skipped);
        let block = self.inner.block(first..range.end, pool)?;
        let (earlier, source) = (block.losses, block.into_native(from, pool)?);
        let mut target = pool.take(byte_len(to, count));
        let losses =
            self.cast.apply(&source, &mut target, count).map_err(|error| error.offset_by(first))?;
        let bytes =
            Bytes::from(target).part(byte_len(to, skipped), byte_len(to, range.len()), pool);
        Ok(Block::native(bytes, earlier + losses))
    }

    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        let (from, to) = (self.cast.from(), self.cast.to());
        if from.bits() < 8 || runs.count() == 1 {
            return gather_from_blocks(self, runs, target, pool);
        }
        let (count, size) = (runs.element_count(), byte_len(from, 1));
        if count * size > BLOCK_SIZE {
            return runs.share((count * size).div_ceil(BLOCK_SIZE)).try_fold(
                Losses::default(),
                |losses, (first, part)| {
                    let target =
                        &mut target[byte_len(to, first)..][..byte_len(to, part.element_count())];
                    Ok(losses + self.gather(&part, target, pool)?)
                },
            );
        }
        let mut source = pool.take(count * size);
        let earlier = self.inner.gather(runs, &mut source, pool)?;
        // Blocks give the index of a value that is refused.
        let cast = self.cast.apply(&source, target, count).map(|losses| earlier + losses);
        cast.or_else(|_| gather_from_blocks(self, runs, target, pool))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged()
    }
}
