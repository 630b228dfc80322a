//! Another producer's values, plus the product of two thin matrices.

use std::ops::Range;

use bytemuck::Pod;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, NdFloat};
use ndcast_dtype::DType;
use ndcast_kernels::Losses;

use crate::error::{Error, Result};
use crate::pool::Pool;
use crate::producer::{BLOCK_SIZE, Block, Producer};

/// Each product repacks the right factor, which costs too much for fewer rows than this.
const FEWEST_ROWS: usize = 32;
/// The size in bytes of a block of very long rows.
const LARGEST_BLOCK: usize = 4 << 20;

/// An element's sum is made in one order wherever it lies in a block, so any thread count gives the same bits.
pub(crate) struct Summed<'s, T> {
    /// Both give `T`. The left factor may be as long as a vocabulary, so it is read as it is needed.
    inner: Box<dyn Producer + 's>,
    left: Box<dyn Producer + 's>,
    /// With the scale applied. It is not empty.
    right: Array2<T>,
}

impl<'s, T: NdFloat + Pod> Summed<'s, T> {
    /// `right` has `rank` rows.
    pub(crate) fn new(
        [inner, left]: [Box<dyn Producer + 's>; 2],
        right: &[f64],
        rank: usize,
        scale: f64,
    ) -> Result<Self> {
        let scaled: Vec<_> =
            right.iter().map(|value| T::from(value * scale).unwrap_or(T::nan())).collect();
        check_finite(&scaled)?;
        let right = Array2::from_shape_vec([rank, right.len() / rank], scaled);
        Ok(Self { inner, left, right: right.expect("the rows are of one length") })
    }

    /// Adds the product to the `values` from position `start` on.
    fn add(&self, mut values: &mut [T], mut start: usize, pool: &Pool) -> Result<()> {
        let (rank, width) = self.right.dim();
        while !values.is_empty() {
            // Whole rows, or else a part of one.
            let (row, column) = (start / width, start % width);
            let columns = values.len().min(width - column);
            let rows = if columns == width { values.len() / width } else { 1 };
            let left = self.left.block(row * rank..(row + rows) * rank, pool)?;
            let left: Vec<T> = bytemuck::pod_collect_to_vec(&left.into_native(self.dtype(), pool)?);
            check_finite(&left)?;

            let part = values.split_off_mut(..rows * columns).expect("so many are left");
            general_mat_mul(
                T::one(),
                &ArrayView2::from_shape([rows, rank], &left).expect("so many were read"),
                &self.right.slice_axis(Axis(1), (column..column + columns).into()),
                T::one(),
                &mut ArrayViewMut2::from_shape([rows, columns], part).expect("so many were taken"),
            );
            start += rows * columns;
        }
        Ok(())
    }
}

fn check_finite<T: NdFloat>(factor: &[T]) -> Result<()> {
    if factor.iter().fold(true, |all, value| all & value.is_finite()) {
        return Ok(());
    }
    Err(Error::Contradiction("a matrix whose product is added to it holds NaN or infinity".into()))
}

impl<T: NdFloat + Pod> Producer for Summed<'_, T> {
    fn dtype(&self) -> DType {
        self.inner.dtype()
    }

    fn element_count(&self) -> usize {
        self.inner.element_count()
    }

    fn block_len(&self) -> usize {
        let group = self.right.ncols().saturating_mul(FEWEST_ROWS);
        let groups = (BLOCK_SIZE / size_of::<T>() / group).max(1);
        (groups * group).min(LARGEST_BLOCK / size_of::<T>())
    }

    fn block_size(&self) -> usize {
        self.block_len() * size_of::<T>()
    }

    fn is_sequential(&self) -> bool {
        self.inner.is_sequential()
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let block = self.inner.block(range.clone(), pool)?;
        let mut bytes = block.into_native(self.dtype(), pool)?.into_buffer(pool);
        if let Ok(values) = bytemuck::try_cast_slice_mut(&mut bytes) {
            self.add(values, range.start, pool)?;
        } else {
            // An allocator need not align a buffer of bytes.
            let mut values: Vec<T> = bytemuck::pod_collect_to_vec(&bytes);
            self.add(&mut values, range.start, pool)?;
            bytes.copy_from_slice(bytemuck::cast_slice(&values));
        }
        Ok(Block::native(bytes, Losses::default()))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged().and_then(|()| self.left.check_unchanged())
    }
}
