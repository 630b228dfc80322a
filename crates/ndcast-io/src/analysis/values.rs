//! A tensor's elements as numbers, for arithmetic on them.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType, Kind};
use ndcast_kernels::Caster;

use crate::blocks::{Bytes, Pool, Producer, byte_len};
use crate::error::{Error, Result};

/// How many elements are taken at a time. As `f64`, they fit in the L2 cache.
const CHUNK_COUNT: usize = 16 << 10;

/// Reads a tensor in chunks of one length, in the host's byte order.
pub(super) struct Chunks<'p> {
    producer: &'p dyn Producer,
    pool: &'p Pool,
    /// The block that the chunks are cut from, and the elements that it holds.
    block: Bytes<'p>,
    held: Range<usize>,
    /// The first element of the next chunk.
    next: usize,
}

/// Some consecutive real numbers. A complex element is two of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Reals<'b> {
    pub(super) dtype: DType,
    pub(super) bytes: &'b [u8],
    pub(super) count: usize,
}

impl<'p> Chunks<'p> {
    pub(super) fn new(producer: &'p dyn Producer, pool: &'p Pool) -> Self {
        Self { producer, pool, block: Bytes::Borrowed(&[]), held: 0..0, next: 0 }
    }

    pub(super) fn next(&mut self) -> Result<Option<Reals<'_>>> {
        let (dtype, total) = (self.producer.dtype(), self.producer.element_count());
        let (first, count) = (self.next, CHUNK_COUNT.min(total - self.next));
        if count == 0 {
            return Ok(None);
        }
        if first == self.held.end {
            // Dropping the old block first lets the new one use its buffer.
            self.block = Bytes::Borrowed(&[]);
            let block_count = self.producer.block_count().next_multiple_of(CHUNK_COUNT);
            self.held = first..first + block_count.min(total - first);
            let block = self.producer.block(self.held.clone(), self.pool)?;
            self.block = block.in_order(dtype, ByteOrder::NATIVE, self.pool)?.bytes;
        }
        self.next += count;
        if self.next == total {
            self.producer.check_unchanged()?;
        }
        Ok(Some(Reals {
            dtype: dtype.component(),
            bytes: &self.block[byte_len(dtype, first - self.held.start)..]
                [..byte_len(dtype, count)],
            count: count * if dtype.kind() == Kind::Complex { 2 } else { 1 },
        }))
    }
}

impl Reals<'_> {
    /// The nearest `f64` to each, which is the number itself unless it is a 64-bit integer.
    pub(super) fn widen(self, wide: &mut Vec<f64>) -> Result<&[f64]> {
        wide.resize(self.count, 0.0);
        Caster::new(self.dtype, DType::F64)
            .and_then(|caster| caster.run(self.bytes, bytemuck::cast_slice_mut(wide), self.count))
            .map_err(Error::casting)?;
        Ok(wide)
    }

    /// The numbers themselves if they are 64-bit integers, and otherwise none.
    pub(super) fn long_integers(self) -> impl Iterator<Item = i128> {
        let long = matches!(self.dtype, DType::I64 | DType::U64);
        let (words, _) = if long { self.bytes } else { &[] }.as_chunks();
        words.iter().map(move |&word| match self.dtype {
            DType::I64 => i64::from_ne_bytes(word).into(),
            _ => u64::from_ne_bytes(word).into(),
        })
    }
}
