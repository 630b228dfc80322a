//! Several producers' elements, one after another.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_kernels::Losses;

use crate::error::Result;
use crate::pool::{Pool, byte_len};
use crate::producer::{Block, Producer, gather_from_blocks};
use crate::tiles::Runs;

pub(crate) struct Joined<'s> {
    /// Each with the position of its first element. There is at least one, and all have one dtype of 8 bits or more.
    parts: Vec<(usize, Box<dyn Producer + 's>)>,
    count: usize,
}

impl<'s> Joined<'s> {
    pub(crate) fn new(parts: Vec<Box<dyn Producer + 's>>) -> Self {
        let mut count = 0;
        let place = |part: Box<dyn Producer + 's>| {
            count += part.element_count();
            (count - part.element_count(), part)
        };
        Self { parts: parts.into_iter().map(place).collect(), count }
    }

    /// The parts that hold some of a `range`.
    fn covering(&self, range: &Range<usize>) -> &[(usize, Box<dyn Producer + 's>)] {
        let first = self.parts.partition_point(|(start, _)| *start <= range.start) - 1;
        &self.parts[first..self.parts.partition_point(|(start, _)| *start < range.end).max(first)]
    }
}

impl Producer for Joined<'_> {
    fn dtype(&self) -> DType {
        self.parts[0].1.dtype()
    }

    fn element_count(&self) -> usize {
        self.count
    }

    fn block_len(&self) -> usize {
        self.parts[0].1.block_len()
    }

    fn block_size(&self) -> usize {
        self.parts[0].1.block_size()
    }

    fn is_sequential(&self) -> bool {
        self.parts.iter().any(|(_, part)| part.is_sequential())
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let block = |(start, part): &'p (usize, Box<dyn Producer + '_>)| {
            let own =
                range.start.saturating_sub(*start)..part.element_count().min(range.end - start);
            part.block(own, pool).map_err(|error| error.offset_by(*start))
        };
        if let [only] = self.covering(&range) {
            return block(only);
        }
        let (mut all, mut done, mut losses) =
            (pool.take(byte_len(self.dtype(), range.len())), 0, Losses::default());
        for part in self.covering(&range) {
            let block = block(part)?;
            losses += block.losses;
            let bytes = block.into_native(self.dtype(), pool)?;
            all[done..][..bytes.len()].copy_from_slice(&bytes);
            done += bytes.len();
        }
        Ok(Block::native(all, losses))
    }

    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        match self.covering(&runs.span()) {
            [(start, part)] => part
                .gather(&Runs { first: runs.first - start, ..runs.clone() }, target, pool)
                .map_err(|error| error.offset_by(*start)),
            _ => gather_from_blocks(self, runs, target, pool),
        }
    }

    fn covers(&self, _: usize, _: usize) -> bool {
        false
    }

    fn check_unchanged(&self) -> Result<()> {
        self.parts.iter().try_for_each(|(_, part)| part.check_unchanged())
    }
}
