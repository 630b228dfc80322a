//! Writing to a target that is not contiguous in C order.
//!
//! Both layouts are rearranged alike, so that the target's strides are positive and falling. Its
//! last axes then often make dense *blocks*, such as the part of a cache that one head fills.

use std::cmp::Reverse;

use ndcast_kernels::internal::Unfilled;
use ndcast_kernels::{Error, Losses};
use ndcast_shape::{Layout, Shape};

use crate::pass::Pass;
use crate::runs::{BLOCK, Runs};
use crate::source::{StagingBuffer, byte_range};

/// A block of this many elements repays the cost of planning a dense cast of its own.
const LARGE_BLOCK: usize = 2048;

/// Dense rows shorter than this are cheaper to cast together and then copy, than to cast one by one.
const SHORTEST_DIRECT: usize = 64;

const SAME_AXES: &str = "the source and the target have one shape";

/// A cast between two layouts of one shape. Neither is empty or of a four-bit dtype.
pub(crate) struct Scatter<'a> {
    pass: &'a Pass<'a>,
    src: Layout,
    /// With its axes merged.
    dst: Layout,
    /// How many of the last axes of `src` make one dense block in the target.
    block_rank: usize,
}

impl<'a> Scatter<'a> {
    pub(crate) fn new(pass: &'a Pass<'a>, src: &Layout, dst: &Layout) -> Self {
        let strides = dst.strides();
        let mut axes = Vec::from_iter(0..strides.len().cast_signed());
        axes.sort_by_key(|&axis| Reverse(strides[axis.unsigned_abs()].unsigned_abs()));
        let [src, dst] = [src, dst].map(|layout| {
            let backward = (0..).zip(strides).filter(|&(_, &stride)| stride < 0);
            let forward =
                backward.fold(layout.clone(), |view, (axis, _)| view.flip(axis).expect(SAME_AXES));
            forward.permute(&axes).expect(SAME_AXES)
        });
        let mut block_len = 1;
        let extends_block = |&(&extent, &stride): &(&usize, &isize)| {
            let fits = extent == 1 || stride.unsigned_abs() == block_len;
            block_len *= extent;
            fits
        };
        let block_rank =
            dst.shape().extents().iter().zip(dst.strides()).rev().take_while(extends_block).count();
        Self { pass, src, dst: dst.merge_axes(), block_rank }
    }

    /// Casts every element, with `run_dense` for large blocks. An error is as `Pass::run`'s.
    pub(crate) fn run(
        &self,
        bytes: &mut [u8],
        run_dense: impl Fn(&Layout, Unfilled<'_>) -> Result<Losses, Error>,
    ) -> Result<(), Error> {
        let (src, to) = (&self.src, self.pass.target());
        let part = |axes: std::ops::Range<usize>, offset| {
            let shape = Shape::new(&src.shape()[axes.clone()]);
            shape
                .and_then(|shape| Layout::new(shape, &src.strides()[axes], offset))
                .expect("a part of a valid layout is valid")
        };
        let rank = src.shape().rank();
        let outer = rank - self.block_rank;
        let block_len = src.shape()[outer..].iter().product();
        // Merging has made each block one row, unless blocks are single elements.
        let row_starts =
            self.dst.select(-1, 0).expect("a target that is not contiguous has an axis");
        if block_len < LARGE_BLOCK {
            return self.run_by_row(&row_starts, bytes);
        }
        for (from, start) in part(0..outer, src.offset()).positions().zip(row_starts.positions()) {
            let block = Unfilled::new(to, &mut bytes[byte_range(to, start, block_len)]);
            run_dense(&part(outer..rank, from).merge_axes(), block)?;
        }
        Ok(())
    }

    /// Reads the source in runs, and cuts each where a row of the target ends.
    fn run_by_row(&self, row_starts: &Layout, bytes: &mut [u8]) -> Result<(), Error> {
        let (pass, to, last) = (self.pass, self.pass.target(), row_starts.shape().rank());
        let (row_len, stride) = (self.dst.shape()[last], self.dst.strides()[last].unsigned_abs());
        let is_direct = stride == 1 && row_len >= SHORTEST_DIRECT;
        let size = to.bits() as usize / 8;
        let size_in_run = if is_direct { pass.source.size() } else { size };

        let (mut rows, mut stage) = (row_starts.positions(), StagingBuffer::EMPTY);
        let (mut row_start, mut column) = (0, row_len);
        Runs::new(pass.source, &self.src.merge_axes()).for_each(BLOCK, false, |src, _, count| {
            let mut run = src;
            if !is_direct {
                let staged = stage.take(count * size);
                pass.cast(src, &mut Unfilled::new(to, staged), count)?;
                run = staged;
            }
            let mut left = count;
            while left > 0 {
                if column == row_len {
                    (row_start, column) = (rows.next().expect(SAME_AXES), 0);
                }
                let count = left.min(row_len - column);
                let piece;
                (piece, run) = run.split_at(count * size_in_run);
                let dst = &mut bytes[(row_start + column * stride) * size..];
                if is_direct {
                    pass.cast(piece, &mut Unfilled::new(to, dst), count)?;
                } else {
                    spread(size, piece, dst, stride);
                }
                (column, left) = (column + count, left - count);
            }
            Ok(())
        })
    }
}

/// Copies elements of `size` bytes to every `stride`-th place of `dst`.
fn spread(size: usize, src: &[u8], dst: &mut [u8], stride: usize) {
    fn sized<const N: usize>(src: &[u8], dst: &mut [u8], stride: usize) {
        let places = dst.as_chunks_mut::<N>().0.iter_mut().step_by(stride);
        places.zip(src.as_chunks::<N>().0).for_each(|(place, element)| *place = *element);
    }
    match size {
        _ if stride == 1 => dst[..src.len()].copy_from_slice(src),
        1 => sized::<1>(src, dst, stride),
        2 => sized::<2>(src, dst, stride),
        4 => sized::<4>(src, dst, stride),
        8 => sized::<8>(src, dst, stride),
        16 => sized::<16>(src, dst, stride),
        _ => unreachable!("no strided dtype has {size} bytes"),
    }
}
