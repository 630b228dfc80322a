//! The values of a tensor that is stored in GGUF's blocks.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_quant::gguf::BlockDecoder;

use crate::blocks::{BLOCK_LEN, Block, Bytes, Cast, Pool, Producer, count_in};
use crate::bytes::Source;
use crate::error::Result;
use crate::index::{Entry, Packed};

pub(crate) struct Unpacked<'s> {
    entry: &'s Entry,
    packed: &'s Packed,
    source: &'s Source<'s>,
    decoder: BlockDecoder,
    /// What multiplies the values: nothing, one number, or one for each matrix.
    multipliers: Vec<f32>,
    /// From `f32`; or with multipliers from `f64`, in which their products are exact.
    cast: Cast,
}

impl<'s> Unpacked<'s> {
    pub(crate) fn new(
        entry: &'s Entry,
        packed: &'s Packed,
        source: &'s Source<'s>,
        multipliers: Vec<f32>,
        cast: Cast,
    ) -> Result<Self> {
        Ok(Self {
            entry,
            packed,
            source,
            decoder: packed.decoder()?,
            cast: cast.with_source(if multipliers.is_empty() { DType::F32 } else { DType::F64 })?,
            multipliers,
        })
    }

    fn decode<'p>(&self, range: Range<usize>, pool: &'p Pool) -> Result<Bytes<'p>> {
        let (count, size) = (self.packed.block.block_len(), self.packed.block.block_size());
        let blocks = range.start / count..range.end.div_ceil(count);
        let mut stored = pool.take(blocks.len() * size);
        self.source
            .read_at(self.packed.range.start + blocks.start as u64 * size as u64, &mut stored)?;
        let mut values = pool.take(4 * blocks.len() * count);
        self.decoder.run(&stored, &mut values)?;
        if range.len() == blocks.len() * count {
            return Ok(values.into());
        }
        let mut part = pool.take(4 * range.len());
        part.copy_from_slice(&values[4 * (range.start % count)..][..4 * range.len()]);
        Ok(part.into())
    }

    /// Applies the multipliers to `values`, the first of which is element `first`.
    fn multiply<'p>(&self, values: Bytes<'p>, first: usize, pool: &'p Pool) -> Bytes<'p> {
        let Some(each) = self.element_count().checked_div(self.multipliers.len()) else {
            return values;
        };
        let mut products = pool.take(2 * values.len());
        for ((product, &value), at) in
            products.as_chunks_mut().0.iter_mut().zip(values.as_chunks().0).zip(first..)
        {
            *product = (f64::from(f32::from_ne_bytes(value))
                * f64::from(self.multipliers[at / each]))
            .to_ne_bytes();
        }
        products.into()
    }
}

impl Producer for Unpacked<'_> {
    fn dtype(&self) -> DType {
        self.cast.to()
    }

    fn element_count(&self) -> usize {
        self.entry.shape().element_count()
    }

    fn block_count(&self) -> usize {
        count_in(BLOCK_LEN, [self.cast.from(), self.cast.to()])
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let block =
            |bytes| Block { bytes, byte_order: ByteOrder::NATIVE, losses: Losses::default() };
        (self
            .decode(range.clone(), pool)
            .map(|values| self.multiply(values, range.start, pool))
            .and_then(|values| self.cast.apply(block(values), range, pool)))
        .map_err(|error| error.in_tensor(self.entry.key()).in_file(self.source.path()))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.source.check_unchanged()
    }
}
