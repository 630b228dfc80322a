//! Quantising a tensor to GGUF's blocks, some rows at a time.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_quant::Distortion;
use ndcast_quant::gguf::{BlockEncoder, TensorType};

use crate::encode::Distortions;
use crate::error::{Error, Result};
use crate::pipeline::{Consumer, Pipeline};
use crate::pool::{Pool, byte_len};
use crate::producer::{Block, Producer, Values};

/// How a stack of matrices is quantised to blocks.
#[derive(Clone, Copy, Debug)]
pub struct BlockEncoding<'i> {
    /// The type of the blocks. A row is a whole number of them.
    pub tensor_type: TensorType,
    /// The number of elements in a row.
    pub row_len: usize,
    /// For each matrix, how much each column matters. It is empty if all matter alike.
    pub importance: &'i [f32],
}

impl Pipeline {
    /// Quantises values of `f16`, `bf16` or `f32`, gives the blocks' bytes to `consumer` with the number
    /// of values that they hold, and says how far they are from those.
    ///
    /// # Errors
    /// If a value cannot be read or is not finite, the encoding does not suit the values, or the consumer fails.
    pub fn encode_blocks(
        &self,
        values: &Values<'_>,
        encoding: BlockEncoding<'_>,
        consumer: &mut Consumer<'_>,
    ) -> Result<Distortion> {
        let (count, BlockEncoding { tensor_type, row_len, importance }) =
            (values.element_count(), encoding);
        if !row_len.is_multiple_of(tensor_type.block_len())
            || !importance.len().is_multiple_of(row_len)
            || !count.is_multiple_of(importance.len().max(row_len))
        {
            return Err(Error::Contradiction(format!(
                "{count} values are not matrices of {tensor_type} with rows of {row_len}"
            )));
        }
        let blocks = Blocks {
            values,
            encoding,
            encoder: BlockEncoder::new(values.dtype(), tensor_type)?,
            distortions: Distortions::default(),
        };
        if count > 0 {
            self.pump(&blocks, ByteOrder::NATIVE, consumer)?;
        }
        Ok(blocks.distortions.sum())
    }
}

/// Its elements are the values, though what it gives for them is their blocks.
struct Blocks<'s> {
    values: &'s Values<'s>,
    encoding: BlockEncoding<'s>,
    encoder: BlockEncoder<'s>,
    distortions: Distortions,
}

impl Producer for Blocks<'_> {
    fn dtype(&self) -> DType {
        DType::U8
    }

    fn element_count(&self) -> usize {
        self.values.element_count()
    }

    fn block_len(&self) -> usize {
        // Smaller blocks than usual share the work out better.
        let unit = if self.encoding.importance.is_empty() {
            self.encoding.tensor_type.block_len()
        } else {
            self.encoding.row_len
        };
        (self.values.block_len() / 4).next_multiple_of(unit).max(unit)
    }

    fn block_size(&self) -> usize {
        self.values.0.block_size() / 2
    }

    fn is_sequential(&self) -> bool {
        self.values.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let BlockEncoding { tensor_type, row_len, importance } = self.encoding;
        let size = |count: usize| count / tensor_type.block_len() * tensor_type.block_size();
        let (values, mut blocks) =
            (self.values.read(range.clone(), pool)?, pool.take(size(range.len())));
        let matrix_len = self.element_count() / (importance.len() / row_len).max(1);
        for matrix in range.start / matrix_len..range.end.div_ceil(matrix_len) {
            let (start, end) = (
                range.start.max(matrix * matrix_len) - range.start,
                range.end.min((matrix + 1) * matrix_len) - range.start,
            );
            let encoder = match importance.chunks(row_len).nth(matrix) {
                Some(columns) => self.encoder.importance(columns)?,
                None => self.encoder,
            };
            let values =
                &values[byte_len(self.values.dtype(), start)..byte_len(self.values.dtype(), end)];
            let distortion = encoder.run_measuring(values, &mut blocks[size(start)..size(end)]);
            self.distortions.add(
                range.start + start,
                distortion.map_err(|error| error.offset_by(range.start + start))?,
            );
        }
        Ok(Block::native(blocks, Losses::default()))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.values.check_unchanged()
    }
}
