//! The values of a tensor that is stored in GGUF's blocks.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_kernels::Losses;
use ndcast_quant::gguf::{BlockDecoder, TensorType};

use crate::error::Result;
use crate::pool::{Bytes, Pool};
use crate::producer::{Block, Producer, copy_view, gather_from_blocks};
use crate::tiles::Runs;

pub(crate) struct Unpacked<'s> {
    /// It gives the blocks' bytes.
    pub(crate) stored: Box<dyn Producer + 's>,
    pub(crate) tensor_type: TensorType,
    /// To `f32`, in which libggml's values are exact.
    pub(crate) decoder: BlockDecoder,
}

impl Producer for Unpacked<'_> {
    fn dtype(&self) -> DType {
        DType::F32
    }

    fn element_count(&self) -> usize {
        self.stored.element_count() / self.tensor_type.block_size() * self.tensor_type.block_len()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let (len, size) = (self.tensor_type.block_len(), self.tensor_type.block_size());
        let blocks = range.start / len..range.end.div_ceil(len);
        let stored = self.stored.block(blocks.start * size..blocks.end * size, pool)?;
        let mut values = pool.take(4 * blocks.len() * len);
        self.decoder.run(&stored.bytes, &mut values)?;
        let values = Bytes::from(values).part(4 * (range.start % len), 4 * range.len(), pool);
        Ok(Block::native(values, Losses::default()))
    }

    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        // Each run is widened to whole blocks, unless that makes far more of it.
        let (len, size) = (self.tensor_type.block_len(), self.tensor_type.block_size());
        let skipped = runs.first % len;
        let whole = Runs {
            first: runs.first - skipped,
            len: (skipped + runs.len).next_multiple_of(len),
            steps: runs.steps.clone(),
        };
        let is_small = whole.element_count() <= 4 * self.block_len();
        let Some(bytes) =
            whole.in_units([1, len]).and_then(|it| it.in_units([size, 1])).filter(|_| is_small)
        else {
            return gather_from_blocks(self, runs, target, pool);
        };
        let mut stored = pool.take(bytes.element_count());
        self.stored.gather(&bytes, &mut stored, pool)?;
        if whole.len == runs.len {
            self.decoder.run(&stored, target)?;
        } else {
            let mut values = pool.take(4 * whole.element_count());
            self.decoder.run(&stored, &mut values)?;
            let wanted = Runs::rows(skipped, runs.len, runs.count(), whole.len);
            copy_view(DType::F32, wanted.layout_from(0), &values, target)?;
        }
        Ok(Losses::default())
    }

    fn check_unchanged(&self) -> Result<()> {
        self.stored.check_unchanged()
    }
}
