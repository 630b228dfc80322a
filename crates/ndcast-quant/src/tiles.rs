//! Cutting a tensor into the kernels' tiles, and lining up each tile's scales with its elements.
//!
//! A tile is a run of elements in C order, and may span rows. It starts at an even index, so it
//! never shares a byte with another.

use bytemuck::Pod;
use ndcast_dtype::Element;
use ndcast_kernels::Backend;
use ndcast_kernels::internal::scaled::{FACTORS, Factors, Tile};

use crate::{Grid, Scales, Values};

/// At most `1 << MAX_SHIFT` elements share an entry of a tile.
const MAX_SHIFT: u32 = 12;

/// The shortest limit that [`Tiles::load`] takes.
pub(crate) const SHORT_TILE: usize = 1 << MAX_SHIFT;

/// A limit that makes the cost of a tile small, and also the cost of a kernel declining one.
pub(crate) const LONG_TILE: usize = 1 << 15;

/// How many elements are taken at a time without a kernel.
pub(crate) const PLAIN_LEN: usize = 256;

/// The tiles of one tensor.
pub(crate) struct Tiles<'a> {
    scales: &'a Scales<'a>,
    backend: Backend,
    /// Every aligned run of `1 << shift` elements has one scale.
    shift: u32,
    /// The first scale, the column and the length of the last tile, if it had only one row of
    /// scales. Another such tile has the same entries.
    loaded: Option<[usize; 3]>,
    factors: Factors,
    zeros: Option<Factors>,
    biases: Option<Factors>,
}

impl<'a> Tiles<'a> {
    #[inline]
    pub(crate) fn new(scales: &'a Scales<'a>, backend: Backend) -> Self {
        let [planes, rows, cols] = scales.grid.axes;
        let one_row = planes.len == 1 && rows.len == 1;
        let edges = match one_row {
            true if cols.blocks() == 1 => 0,
            true => cols.block,
            false => cols.block | cols.len,
        };
        let shift = Some(edges.trailing_zeros().min(MAX_SHIFT)).filter(|&shift| shift >= 4);
        Self {
            scales,
            backend,
            shift: shift.unwrap_or(0),
            loaded: None,
            factors: [0.0; FACTORS],
            zeros: scales.zeros.map(|_| [0.0; FACTORS]),
            biases: scales.biases.map(|_| [0.0; FACTORS]),
        }
    }

    /// The tile that starts at `start`, which must be 0 or the end of a tile. `limit` bounds its
    /// length, and is a multiple of [`SHORT_TILE`].
    pub(crate) fn load(&mut self, start: usize, limit: usize) -> Tile<'_> {
        let Scales { grid, scales, zeros, biases, global } = *self.scales;
        let (cols, left) = (grid.axes[2], grid.element_count() - start);
        let (col, (first, rows)) = (start % cols.len, grid.row_scales(start / cols.len));
        let shared = (cols.block - col % cols.block).min(cols.len - col);

        let room = limit.min(FACTORS << self.shift);
        let (len, shift) = if self.shift == 0 && shared >= FACTORS / 2 {
            (limit.min(if shared == left { left } else { shared & !1 }), MAX_SHIFT)
        } else if 2 * cols.len.min(room) <= room && rows > 1 {
            // Whole pairs of rows, so that the next tile can keep these entries.
            (left.min(room - room % (2 * cols.len)), self.shift)
        } else {
            (left.min(room), self.shift)
        };

        let key = (col + len <= rows * cols.len).then_some([first, col, len]);
        if key.is_none() || key != self.loaded {
            self.loaded = key;
            let entries = ((len - 1) >> shift) + 1;
            let parts = [
                Some((scales, &mut self.factors)),
                zeros.zip(self.zeros.as_mut()),
                biases.zip(self.biases.as_mut()),
            ];
            for (values, dst) in parts.into_iter().flatten() {
                if len <= shared {
                    values.read(self.backend, first + col / cols.block, &mut dst[..1]);
                    let only = dst[0];
                    dst[..entries].fill(only);
                } else {
                    spread(grid, values, self.backend, start, shift, &mut dst[..entries]);
                }
            }
        }
        let (zeros, biases) = (self.zeros.as_ref(), self.biases.as_ref());
        let period = match key {
            _ if len <= shared => 1,
            Some(_) => cols.len.div_ceil(1 << shift),
            None => FACTORS,
        };
        Tile { len, shift, period, scales: &self.factors, zeros, biases, global }
    }
}

/// The scale, zero point and bias of each of a few elements, for arithmetic without a kernel.
pub(crate) struct Plain {
    pub(crate) scales: [f64; PLAIN_LEN],
    /// All 0 if there are none.
    pub(crate) zeros: [f64; PLAIN_LEN],
    /// All −0 if there are none, since adding that changes nothing.
    pub(crate) biases: [f64; PLAIN_LEN],
}

impl Plain {
    pub(crate) fn new() -> Self {
        Self { scales: [0.0; PLAIN_LEN], zeros: [0.0; PLAIN_LEN], biases: [-0.0; PLAIN_LEN] }
    }

    /// Reads the numbers of `len` elements from `start` on.
    pub(crate) fn load(&mut self, scales: &Scales<'_>, backend: Backend, start: usize, len: usize) {
        let parts = [
            (Some(scales.scales), &mut self.scales),
            (scales.zeros, &mut self.zeros),
            (scales.biases, &mut self.biases),
        ];
        for (values, dst) in parts {
            if let Some(values) = values {
                spread(scales.grid, values, backend, start, 0, &mut dst[..len]);
            }
        }
    }
}

/// Fills `dst` with the item of `values` that covers each run of `1 << shift` elements from `start`
/// on. No such run may span two scales.
fn spread<T: Element + Pod>(
    grid: Grid,
    values: Values<'_>,
    backend: Backend,
    start: usize,
    shift: u32,
    mut dst: &mut [T],
) {
    let cols = grid.axes[2];
    // From here on, columns are counted in runs.
    let (width, block) = (cols.len.div_ceil(1 << shift), cols.block.div_ceil(1 << shift));
    let (mut row, mut col) = (start / cols.len, (start % cols.len) >> shift);
    while !dst.is_empty() {
        let (first, rows) = grid.row_scales(row);
        let (len, skipped) = (dst.len().min(width - col), col % block);
        let count = (skipped + len).div_ceil(block);
        values.read(backend, first + col / block, &mut dst[..count]);
        if block > 1 {
            // From the back, so that each item is read before it is overwritten.
            for i in (0..count).rev() {
                let item = dst[i];
                dst[(i * block).saturating_sub(skipped)..len.min((i + 1) * block - skipped)]
                    .fill(item);
            }
        }

        // The rows below a whole row of the same blocks are copies of it.
        let copies = if col == 0 { rows } else { 1 };
        let (mut done, end) = (len, dst.len().min(copies * len));
        while done < end {
            let more = done.min(end - done);
            dst.copy_within(..more, done);
            done += more;
        }
        (dst, row, col) = (&mut dst[end..], row + copies, 0);
    }
}
