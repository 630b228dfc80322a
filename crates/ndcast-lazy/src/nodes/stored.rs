//! Elements as they are stored.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;

use crate::error::Result;
use crate::pool::{Bytes, Pool, byte_len};
use crate::producer::{Block, Producer, copy_view, gather_from_blocks};
use crate::storage::ReadAt;
use crate::tiles::Runs;

/// Reading this many bytes more costs about as much as another system call.
const CHEAP_GAP: usize = 4 << 10;

pub(crate) struct Stored<'s> {
    pub(crate) bytes: Box<dyn ReadAt + 's>,
    pub(crate) dtype: DType,
    pub(crate) byte_order: ByteOrder,
    pub(crate) count: usize,
}

impl Stored<'_> {
    /// The offset in bytes of an element.
    fn offset_of(&self, position: usize) -> u64 {
        self.dtype.storage_len_u64(position as u64).expect("the element is stored")
    }
}

impl Producer for Stored<'_> {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn element_count(&self) -> usize {
        self.count
    }

    fn is_sequential(&self) -> bool {
        self.bytes.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let (offset, len) = (self.offset_of(range.start), byte_len(self.dtype, range.len()));
        let bytes = match self.bytes.as_slice() {
            Some(bytes) => Bytes::borrowed(&bytes[offset as usize..][..len]),
            None => {
                let mut buffer = pool.take(len);
                self.bytes.read_at(offset, &mut buffer).map(|()| buffer.into())?
            }
        };
        Ok(Block { bytes, byte_order: self.byte_order, losses: Losses::default() })
    }

    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        let run_size = byte_len(self.dtype, runs.len);
        match self.bytes.as_slice() {
            Some(bytes) => copy_view(self.dtype, runs.layout_from(0), bytes, target)?,
            None if runs.steps.len() > 1
                || (runs.count() > 1 && self.covers(runs.len, runs.mean_gap())) =>
            {
                return gather_from_blocks(self, runs, target, pool);
            }
            None => {
                let pitch = runs.steps.first().map_or(0, |&[_, pitch]| pitch);
                for (row, run) in target.chunks_exact_mut(run_size).enumerate() {
                    self.bytes.read_at(self.offset_of(runs.first + row * pitch), run)?;
                }
            }
        }
        if self.byte_order != ByteOrder::NATIVE && self.dtype.bits() > 8 {
            ndcast_kernels::swap_bytes(self.dtype, target)?;
        }
        Ok(Losses::default())
    }

    fn covers(&self, len: usize, gap: usize) -> bool {
        // What is read with its gaps must be copied once more.
        (gap + len).saturating_mul(byte_len(self.dtype, 1)) <= CHEAP_GAP
    }

    fn as_slice(&self) -> Option<(&[u8], ByteOrder)> {
        Some((self.bytes.as_slice()?, self.byte_order))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.bytes.check_unchanged()
    }
}
