//! Cutting a run of elements into rectangles that each have a regular grid of scales.

use std::ops::Range;

use ndcast_quant::Grid;

/// A rectangle of one matrix of a stack.
#[derive(Clone, Debug)]
pub(super) struct Window {
    pub(super) plane: usize,
    pub(super) rows: Range<usize>,
    pub(super) cols: Range<usize>,
}

impl Window {
    pub(super) fn shape(&self) -> [usize; 2] {
        [self.rows.len(), self.cols.len()]
    }

    pub(super) fn count(&self) -> usize {
        self.rows.len() * self.cols.len()
    }

    pub(super) fn transposed(&self) -> Self {
        Self { plane: self.plane, rows: self.cols.clone(), cols: self.rows.clone() }
    }

    /// The window of the grid of scales that covers this one.
    pub(super) fn cover(&self, [height, width]: [usize; 2]) -> Self {
        let blocks = |range: &Range<usize>, side| range.start / side..range.end.div_ceil(side);
        Self {
            plane: self.plane,
            rows: blocks(&self.rows, height),
            cols: blocks(&self.cols, width),
        }
    }

    pub(super) fn grid(&self, block: [usize; 2]) -> Grid {
        Grid::blocks(&self.shape(), block).expect("a window fits in memory, and no side is 0")
    }
}

/// The windows that hold the elements of `range` one after another, each with its first element.
///
/// Along each axis, a window starts where a block does or lies within one. It has whole rows, or
/// else at most `widest` columns of one row.
pub(super) fn windows(
    [_, rows, cols]: [usize; 3],
    [height, width]: [usize; 2],
    widest: usize,
    mut range: Range<usize>,
) -> impl Iterator<Item = (usize, Window)> {
    let stretch = |start: usize, most: usize, side: usize| match start % side {
        0 => start..start + most,
        into => start..start + most.min(side - into),
    };
    std::iter::from_fn(move || {
        let first = range.clone().next()?;
        let (plane, row, col) = (first / cols / rows, first / cols % rows, first % cols);
        let window = if col == 0 && range.len() >= cols && cols <= widest {
            Window {
                plane,
                rows: stretch(row, (range.len() / cols).min(rows - row), height),
                cols: 0..cols,
            }
        } else {
            Window {
                plane,
                rows: row..row + 1,
                cols: stretch(col, range.len().min(cols - col).min(widest), width),
            }
        };
        range.start += window.count();
        Some((first, window))
    })
}
