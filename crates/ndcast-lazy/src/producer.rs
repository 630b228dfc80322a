//! An expression that has been opened, and makes its elements on demand.

use std::fmt;
use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_shape::Layout;
use ndcast_tensor::TensorView;

use crate::cast::Cast;
use crate::error::Result;
use crate::pool::{Bytes, Pool, byte_len};
use crate::tiles::Runs;

/// The usual size of a block in bytes. A block and its cast fit in the L2 cache together.
pub(crate) const BLOCK_SIZE: usize = 512 << 10;

/// A tensor whose elements are made on demand. Each node of an expression has one.
pub(crate) trait Producer: Sync {
    fn dtype(&self) -> DType;

    fn element_count(&self) -> usize;

    /// How many elements to ask for at a time. It is even.
    fn block_len(&self) -> usize {
        BLOCK_SIZE / byte_len(self.dtype(), 1)
    }

    /// About how many bytes a block takes while it is made.
    fn block_size(&self) -> usize {
        BLOCK_SIZE
    }

    /// Whether blocks must be asked for one at a time, from first to last.
    fn is_sequential(&self) -> bool {
        false
    }

    /// Makes the elements of `range`, which starts at an even index if they have 4 bits.
    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>>;

    /// Makes the elements of some runs, end to end and in the host's byte order. They have 8 bits or more.
    fn gather(&self, runs: &Runs, target: &mut [u8], pool: &Pool) -> Result<Losses> {
        gather_from_blocks(self, runs, target, pool)
    }

    /// Whether it is cheaper to make the gap between two runs of `len` elements than to make each apart.
    ///
    /// By default that is so only of short runs. A conversion, whose losses must not count any gap,
    /// has none.
    fn covers(&self, len: usize, gap: usize) -> bool {
        len < 64 && gap <= 2048
    }

    /// All the elements, if they are in memory as they are.
    fn as_slice(&self) -> Option<(&[u8], ByteOrder)> {
        None
    }

    /// Called after the last block. Fails if an input file has changed since it was opened.
    fn check_unchanged(&self) -> Result<()>;
}

/// Gathers runs from a producer's blocks: a block for each, or one for several if they lie close.
pub(crate) fn gather_from_blocks(
    producer: &(impl Producer + ?Sized),
    runs: &Runs,
    target: &mut [u8],
    pool: &Pool,
) -> Result<Losses> {
    let (dtype, span) = (producer.dtype(), runs.span());
    let is_close = producer.covers(runs.len, runs.mean_gap());
    if runs.count() == 1 || (is_close && span.len() <= producer.block_len()) {
        let most = if runs.count() == 1 { producer.block_len() } else { span.len() };
        let mut losses = Losses::default();
        for start in span.clone().step_by(most) {
            let block = producer.block(start..span.end.min(start + most), pool)?;
            losses += block.losses;
            let bytes = block.into_native(dtype, pool)?;
            if runs.count() == 1 {
                target[byte_len(dtype, start - span.start)..][..bytes.len()]
                    .copy_from_slice(&bytes);
            } else {
                copy_view(dtype, runs.layout_from(span.start), &bytes, target)?;
            }
        }
        return Ok(losses);
    }
    let most = if is_close { producer.block_len() } else { 0 };
    runs.split(most).try_fold(Losses::default(), |losses, (first, part)| {
        let target = &mut target[byte_len(dtype, first)..][..byte_len(dtype, part.element_count())];
        Ok(losses + producer.gather(&part, target, pool)?)
    })
}

/// Puts the elements that `layout` picks out of `bytes` in C order, whatever their bits.
pub(crate) fn copy_view(
    dtype: DType,
    layout: Layout,
    bytes: &[u8],
    target: &mut [u8],
) -> Result<()> {
    let dtype = if dtype == DType::Bool { DType::U8 } else { dtype };
    Cast::copy(dtype).apply_to_view(&TensorView::new(dtype, layout, bytes)?, target).map(drop)
}

/// Consecutive elements of a tensor.
pub(crate) struct Block<'p> {
    pub(crate) bytes: Bytes<'p>,
    pub(crate) byte_order: ByteOrder,
    /// What the cast that made them lost.
    pub(crate) losses: Losses,
}

impl<'p> Block<'p> {
    pub(crate) fn native(bytes: impl Into<Bytes<'p>>, losses: Losses) -> Self {
        Self { bytes: bytes.into(), byte_order: ByteOrder::NATIVE, losses }
    }

    /// The same elements in `byte_order`.
    pub(crate) fn in_order(
        mut self,
        dtype: DType,
        byte_order: ByteOrder,
        pool: &'p Pool,
    ) -> Result<Self> {
        if self.byte_order != byte_order && dtype.bits() > 8 {
            let mut buffer = self.bytes.into_buffer(pool);
            ndcast_kernels::swap_bytes(dtype, &mut buffer)?;
            self.bytes = buffer.into();
        }
        Ok(Self { byte_order, ..self })
    }

    pub(crate) fn into_native(self, dtype: DType, pool: &'p Pool) -> Result<Bytes<'p>> {
        Ok(self.in_order(dtype, ByteOrder::NATIVE, pool)?.bytes)
    }
}

/// An [expression](crate::Expr) that has been opened. Several threads may read it at once.
pub struct Values<'e>(pub(crate) Box<dyn Producer + 'e>);

impl Values<'_> {
    /// That of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// How many there are.
    pub fn element_count(&self) -> usize {
        self.0.element_count()
    }

    /// How many are best read at a time. It is even.
    pub fn block_len(&self) -> usize {
        self.0.block_len()
    }

    /// Whether they must be read by one thread at a time, from first to last.
    pub fn is_sequential(&self) -> bool {
        self.0.is_sequential()
    }

    /// Works out a `range` of the elements in C order, in the host's byte order. It starts at an even
    /// index if they have 4 bits.
    ///
    /// # Errors
    /// If a read, a cast or a decoding fails.
    pub fn read<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Bytes<'p>> {
        self.0.block(range, pool)?.into_native(self.dtype(), pool)
    }

    /// Checks that all that was read is from one version of the storage.
    ///
    /// # Errors
    /// If that has changed since it was opened.
    pub fn check_unchanged(&self) -> Result<()> {
        self.0.check_unchanged()
    }
}

impl fmt::Debug for Values<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Values({} × {})", self.element_count(), self.dtype())
    }
}
