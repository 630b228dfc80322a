//! Some of the elements of a tensor that can only be made in C order, such as a decoded one.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_shape::Layout;
use ndcast_tensor::TensorView;

use super::strided::{self, Runs};
use super::{Block, Cast, Pool, Producer, byte_len};
use crate::error::{Error, Result};

pub(crate) struct Picked<'s> {
    /// Its elements have 8 bits or more, and it makes them in any order.
    whole: Box<dyn Producer + 's>,
    layout: Layout,
}

impl<'s> Picked<'s> {
    pub(crate) fn new(whole: Box<dyn Producer + 's>, layout: &Layout) -> Self {
        Self { whole, layout: layout.merge_axes() }
    }
}

impl Producer for Picked<'_> {
    fn dtype(&self) -> DType {
        self.whole.dtype()
    }

    fn element_count(&self) -> usize {
        self.layout.shape().element_count()
    }

    fn block_count(&self) -> usize {
        self.whole.block_count()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let dtype = self.dtype();
        let (mut target, mut done) = (pool.take(byte_len(dtype, range.len())), 0);
        for tile in strided::tiles(&self.layout, range) {
            let runs = Runs::of(&tile);
            let run_len = byte_len(dtype, runs.len);
            let mut packed = pool.take(runs.count() * run_len);
            for (run, start) in packed.chunks_exact_mut(run_len).zip(runs.starts.positions()) {
                // Four-bit elements are read from the start of a byte.
                let block = self.whole.block(start - start % 2..start + runs.len, pool)?;
                let bytes = block.in_order(dtype, ByteOrder::NATIVE, pool)?.bytes;
                run.copy_from_slice(&bytes[bytes.len() - run_len..]);
            }
            let view = TensorView::new(dtype, runs.packed, &packed).map_err(Error::reordering)?;
            let len = byte_len(dtype, tile.shape().element_count());
            Cast::copy(dtype).apply_to_view(&view, 0, &mut target[done..][..len])?;
            done += len;
        }
        Ok(Block { bytes: target.into(), byte_order: ByteOrder::NATIVE, losses: Losses::default() })
    }

    fn check_unchanged(&self) -> Result<()> {
        self.whole.check_unchanged()
    }
}
