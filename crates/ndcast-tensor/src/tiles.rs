//! Reading a walk tile by tile, when the source and the target run along different axes.
//!
//! A tile's *rows* run along the target's last axis, and its *columns* along the axis on which the
//! source has the smallest stride. Each tile is transposed into a staging buffer that stays in
//! cache, and cast from there, so that both sides are read or written in runs. Matrices that are too
//! large for the caches take those two steps in the other order.
//!
//! The target may be uninitialised, so it is only ever split into pieces that are filled in order. A
//! *band* is as many rows as a tile has. Each of its rows is a piece that is filled from the front; in
//! a large matrix, the whole band is one that is filled from the left.

use std::iter;

use ndcast_kernels::internal::{Columns, Unfilled};
use ndcast_kernels::{Error, Losses, prefetch, transpose};
use ndcast_shape::Layout;

use crate::pass::Pass;
use crate::source::{CACHE_LINE, StagingBuffer};
use crate::view::is_packed;

/// The size in bytes of a tile of full height.
const TILE_BYTES: usize = 256 << 10;
/// The length in bytes of a tile's column, which is one sequential read from the source.
const COLUMN_BYTES: usize = 1024;
/// The size in bytes of a tile of a short or narrow matrix, which touches few memory regions at
/// once.
const THIN_TILE_BYTES: usize = 8 << 10;

/// The length in bytes of a large matrix's tile in the target, which is one sequential write.
const ROW_BYTES: usize = 256;
/// How many columns ahead a large matrix is prefetched.
const AHEAD: usize = 4;

/// A walk as a stack of matrices, each cut into tiles.
pub(crate) struct Tiles<'a> {
    pass: &'a Pass<'a>,
    /// Where each matrix starts in the source.
    starts: Layout,
    /// How many consecutive matrices lie side by side in the target, their rows interleaved.
    abreast: usize,
    rows: usize,
    columns: usize,
    /// The source's strides in elements, to the next row and to the next column.
    down: isize,
    across: isize,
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
        Some(Self {
            pass,
            starts: walk.select(-1, 0).ok()?.select(axis.cast_signed(), 0).ok()?,
            abreast: extents[axis + 1..last].iter().product(),
            rows: extents[axis],
            columns: extents[last],
            down: walk.strides()[axis],
            across: walk.strides()[last],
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

    pub(crate) fn run(&self, mut dst: Unfilled<'_>) -> Result<Losses, Error> {
        if self.is_large() {
            return self.run_large(dst);
        }
        let (height, width) = self.tile_extents();
        let (mut losses, mut stage) = (Losses::default(), StagingBuffer::EMPTY);
        let dst_row_len = self.abreast * self.columns;
        let (mut starts, mut band) = (self.starts.positions(), Vec::new());
        while let Some(first) = starts.next() {
            for row in (0..self.rows).step_by(height) {
                let height = height.min(self.rows - row);
                let tile_at = |start: usize, column: usize| {
                    let into_matrix =
                        row.cast_signed() * self.down + column.cast_signed() * self.across;
                    let position = start.wrapping_add_signed(into_matrix);
                    Tile { position, height, width: width.min(self.columns - column) }
                };
                if width == dst_row_len {
                    losses += self.cast_as_one_run(&tile_at(first, 0), &mut stage, &mut dst)?;
                    continue;
                }
                band.clear();
                band.extend((0..height).map(|_| dst.take(dst_row_len)));
                for start in iter::once(first).chain(starts.clone()).take(self.abreast) {
                    for column in (0..self.columns).step_by(width) {
                        losses +=
                            self.cast_by_row(&tile_at(start, column), &mut stage, &mut band)?;
                    }
                }
            }
            if self.abreast > 1 {
                starts.nth(self.abreast - 2);
            }
        }
        Ok(losses)
    }

    /// Whether the matrices are too large for the caches, and have columns that are runs to cast.
    fn is_large(&self) -> bool {
        let (source, to) = (self.pass.source, self.pass.target());
        let count = self.starts.shape().element_count() * self.rows * self.columns;
        let len = count.saturating_mul(source.size() + to.bits() as usize / 8);
        (self.down, self.abreast, source.swapped) == (1, 1, false)
            && self.rows.min(self.columns) * source.size() >= COLUMN_BYTES
            && Columns::suit(to, self.columns, len)
    }

    /// Casts first and transposes after, so that each tile goes from its staging buffer straight to
    /// the target. Rows that lie a power of two apart would evict one another from the caches, so
    /// both sides are touched only in whole cache lines, once.
    fn run_large(&self, mut dst: Unfilled<'_>) -> Result<Losses, Error> {
        let (source, to) = (self.pass.source, self.pass.target());
        let (size, dst_size) = (source.size(), to.bits() as usize / 8);

        let (tallest, widest) = (COLUMN_BYTES / size, ROW_BYTES / dst_size);

        let pitch = padded(tallest * dst_size);
        let (mut losses, mut stage) = (Losses::default(), StagingBuffer::EMPTY);
        let staged = stage.take(widest * pitch);
        for start in self.starts.positions() {
            for row in (0..self.rows).step_by(tallest) {
                let height = tallest.min(self.rows - row);
                let run_at = |column: usize| {
                    let position =
                        (start + row).wrapping_add_signed(column.cast_signed() * self.across);
                    &source.bytes[position * size..][..height * size]
                };
                let mut band = dst.take_columns(height, self.columns);
                while let Some(columns) = band.next_columns(widest) {
                    for (column, room) in columns.clone().zip(staged.chunks_exact_mut(pitch)) {
                        prefetch(run_at((column + AHEAD).min(self.columns - 1)));
                        losses +=
                            self.pass.cast(run_at(column), &mut Unfilled::new(to, room), height)?;
                    }
                    band.append(staged, pitch, columns.len());
                }
            }
        }
        Ok(losses)
    }

    /// Casts a tile whose rows follow one another in the target too.
    fn cast_as_one_run(
        &self,
        tile: &Tile,
        stage: &mut StagingBuffer,
        dst: &mut Unfilled<'_>,
    ) -> Result<Losses, Error> {
        let (source, count) = (self.pass.source, tile.height * tile.width);
        let staged = stage.take(count * source.size());
        self.load(tile, staged, tile.width)?;
        source.make_native(staged)?;
        self.pass.cast(staged, dst, count)
    }

    fn cast_by_row(
        &self,
        tile: &Tile,
        stage: &mut StagingBuffer,
        band: &mut [Unfilled<'_>],
    ) -> Result<Losses, Error> {
        let (source, size) = (self.pass.source, self.pass.source.size());
        let pitch = padded(tile.width * size);
        let staged = stage.take(tile.height * pitch);
        self.load(tile, staged, pitch / size)?;
        let mut losses = Losses::default();
        for (row, run) in staged.chunks_exact_mut(pitch).enumerate() {
            let run = &mut run[..tile.width * size];
            source.make_native(run)?;
            if let Some(next) = band.get(row + 1) {
                next.prefetch(tile.width);
            }
            losses += self.pass.cast(run, &mut band[row], tile.width)?;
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

/// A pitch for rows of `len` bytes. An odd number of cache lines maps them to different cache sets.
fn padded(len: usize) -> usize {
    (len.div_ceil(CACHE_LINE) | 1) * CACHE_LINE
}

struct Tile {
    /// Where its first element is in the source.
    position: usize,
    height: usize,
    width: usize,
}
