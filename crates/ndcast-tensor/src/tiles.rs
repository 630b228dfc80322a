//! Reading a walk tile by tile, when the source and the target run along different axes.
//!
//! A tile's *rows* run along the target's last axis, and its *columns* along the axis on which the
//! source has the smallest stride. Each tile is transposed into a staging buffer that stays in
//! cache, and cast from there, so that both sides are read or written in runs.

use ndcast_kernels::{Error, Losses, prefetch, transpose};
use ndcast_shape::{Layout, Order};

use crate::pass::Pass;
use crate::source::{CACHE_LINE, StagingBuffer, byte_range};
use crate::view::is_packed;

/// The size in bytes of a tile of full height.
const TILE_BYTES: usize = 256 << 10;
/// The length in bytes of a tile's column, which is one sequential read from the source.
const COLUMN_BYTES: usize = 1024;
/// The size in bytes of a tile of a short or narrow matrix, which touches few memory regions at
/// once.
const THIN_TILE_BYTES: usize = 8 << 10;

/// A walk as a stack of matrices, each cut into tiles.
pub(crate) struct Tiles<'a> {
    pass: &'a Pass<'a>,
    /// Where each matrix starts in the source, and in the target.
    src_starts: Layout,
    dst_starts: Layout,
    rows: usize,
    columns: usize,
    /// Strides in elements: to the next row and the next column in the source, and to the next row
    /// in the target.
    down: isize,
    across: isize,
    dst_down: usize,
}

/// The axis with the smallest non-zero stride in the source, unless that is the last axis.
pub(crate) fn column_axis(walk: &Layout) -> Option<usize> {
    let (last, others) = walk.strides().split_last()?;
    let steps = others.iter().map(|stride| stride.unsigned_abs()).enumerate();
    let denser = steps.filter(|&(_, step)| step != 0 && step < last.unsigned_abs());
    denser.min_by_key(|&(_, step)| step).map(|(axis, _)| axis)
}

impl<'a> Tiles<'a> {
    /// The tiling of a walk, if it gains from one.
    pub(crate) fn of(walk: &Layout, pass: &'a Pass<'a>) -> Option<Self> {
        let axis = column_axis(walk)?;
        let (extents, last) = (walk.shape().extents(), walk.shape().rank() - 1);
        // Rows of odd length would start inside a byte.
        if is_packed(pass.target()) && !extents[last].is_multiple_of(2) {
            return None;
        }
        let target = Layout::contiguous(walk.shape().clone(), Order::C);
        let starts =
            |layout: &Layout| layout.select(-1, 0).ok()?.select(axis.cast_signed(), 0).ok();
        Some(Self {
            pass,
            src_starts: starts(walk)?,
            dst_starts: starts(&target)?,
            rows: extents[axis],
            columns: extents[last],
            down: walk.strides()[axis],
            across: walk.strides()[last],
            dst_down: target.strides()[axis].unsigned_abs(),
        })
    }

    /// The height and the width of a tile. The width is even, unless it is the matrix's own.
    fn tile_extents(&self) -> (usize, usize) {
        let size = self.pass.source.size();
        let (tallest, widest) = (COLUMN_BYTES / size, TILE_BYTES / COLUMN_BYTES);
        let thin_area = THIN_TILE_BYTES / size;
        let height = tallest.max(thin_area / self.columns).min(self.rows);
        let width = widest.max(thin_area / height / CACHE_LINE * CACHE_LINE).min(self.columns);
        (height, width)
    }

    pub(crate) fn run(&self, dst: &mut [u8]) -> Result<Losses, Error> {
        let (height, width) = self.tile_extents();
        let (mut losses, mut stage) = (Losses::default(), StagingBuffer::EMPTY);
        for (src_start, dst_start) in self.src_starts.positions().zip(self.dst_starts.positions()) {
            for row in (0..self.rows).step_by(height) {
                for column in (0..self.columns).step_by(width) {
                    let into_matrix =
                        row.cast_signed() * self.down + column.cast_signed() * self.across;
                    let tile = Tile {
                        position: src_start.wrapping_add_signed(into_matrix),
                        first: dst_start + row * self.dst_down + column,
                        height: height.min(self.rows - row),
                        width: width.min(self.columns - column),
                    };
                    losses += self.cast(&tile, &mut stage, dst)?;
                }
            }
        }
        Ok(losses)
    }

    fn cast(
        &self,
        tile: &Tile,
        stage: &mut StagingBuffer,
        dst: &mut [u8],
    ) -> Result<Losses, Error> {
        let (source, size) = (self.pass.source, self.pass.source.size());
        if tile.width == self.dst_down {
            // The rows follow one another in the target too, so they are one run.
            let count = tile.height * tile.width;
            let staged = stage.take(count * size);
            self.load(tile, staged, tile.width)?;
            source.make_native(staged)?;
            return self.pass.cast(staged, dst, tile.first, count);
        }
        // A pitch of an odd number of cache lines maps the rows to different cache sets.
        let pitch = ((tile.width * size).div_ceil(CACHE_LINE) | 1) * CACHE_LINE;
        let staged = stage.take(tile.height * pitch);
        self.load(tile, staged, pitch / size)?;
        let mut losses = Losses::default();
        for (row, run) in staged.chunks_exact_mut(pitch).enumerate() {
            let run = &mut run[..tile.width * size];
            source.make_native(run)?;
            let first = tile.first + row * self.dst_down;
            if row + 1 < tile.height {
                prefetch(&dst[byte_range(self.pass.target(), first + self.dst_down, tile.width)]);
            }
            losses += self.pass.cast(run, dst, first, tile.width)?;
        }
        Ok(losses)
    }

    /// Copies a tile into rows that lie `pitch` elements apart.
    fn load(&self, tile: &Tile, staged: &mut [u8], pitch: usize) -> Result<(), Error> {
        let (source, size) = (self.pass.source, self.pass.source.size());
        if self.down == 1 && self.across >= tile.height.cast_signed() {
            let (src, stride) = (&source.bytes[tile.position * size..], self.across.unsigned_abs());
            return transpose(source.dtype, src, stride, staged, pitch, tile.width, tile.height);
        }
        for (row, run) in (0..).zip(staged.chunks_exact_mut(pitch * size)) {
            let position = tile.position.wrapping_add_signed(row * self.down);
            source.gather(position, self.across, &mut run[..tile.width * size]);
        }
        Ok(())
    }
}

struct Tile {
    /// Where its first element is in the source, and in the target.
    position: usize,
    first: usize,
    height: usize,
    width: usize,
}
