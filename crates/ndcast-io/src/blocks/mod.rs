//! A tensor's elements as a run of blocks, and the threads that work on them.

mod cast;
mod elements;
mod picked;
mod pipeline;
mod pool;
pub(crate) mod scaled;
mod sequential;
mod strided;

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;

pub(crate) use self::cast::{Cast, Rules};
pub(crate) use self::elements::Elements;
pub(crate) use self::picked::Picked;
pub(crate) use self::pipeline::{Pipeline, default_threads, lock};
pub(crate) use self::pool::{Bytes, Pool};
use crate::error::{Error, Result};

/// The usual size of a block in bytes. A block and its cast fit in the L2 cache together.
pub(crate) const BLOCK_LEN: usize = 512 << 10;

/// A tensor whose elements are made on demand, in C order, a block at a time.
pub(crate) trait Producer: Sync {
    fn dtype(&self) -> DType;

    fn element_count(&self) -> usize;

    /// How many elements to ask for at a time. It is even.
    fn block_count(&self) -> usize;

    /// About how many bytes a block takes while it is made.
    fn block_len(&self) -> usize {
        BLOCK_LEN
    }

    /// Whether blocks must be asked for one at a time, from first to last.
    fn is_sequential(&self) -> bool {
        false
    }

    /// Makes the elements of `range`, which starts at an even index if they have 4 bits.
    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>>;

    /// Called after the last block. Fails if an input file has changed since it was opened.
    fn check_unchanged(&self) -> Result<()>;
}

/// Consecutive elements of a tensor.
pub(crate) struct Block<'p> {
    pub(crate) bytes: Bytes<'p>,
    pub(crate) byte_order: ByteOrder,
    /// What the cast that made them lost.
    pub(crate) losses: Losses,
}

impl<'p> Block<'p> {
    /// The same elements in `byte_order`.
    pub(crate) fn in_order(
        mut self,
        dtype: DType,
        byte_order: ByteOrder,
        pool: &'p Pool,
    ) -> Result<Self> {
        if self.byte_order != byte_order && dtype.bits() > 8 {
            let mut buffer = self.bytes.into_buffer(pool);
            ndcast_kernels::swap_bytes(dtype, &mut buffer).map_err(Error::casting)?;
            self.bytes = buffer.into();
        }
        Ok(Self { byte_order, ..self })
    }
}

/// How many elements fill `len` bytes as the widest of `dtypes`.
fn count_in(len: usize, dtypes: [DType; 2]) -> usize {
    let bits = dtypes.iter().map(|dtype| dtype.bits()).fold(8, u32::max);
    len / (bits as usize / 8)
}

/// The size in bytes of a number of elements that is known to fit in memory.
pub(crate) fn byte_len(dtype: DType, count: usize) -> usize {
    dtype.storage_len(count).expect("the elements fit in memory")
}
