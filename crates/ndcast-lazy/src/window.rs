//! Cutting a run of elements into rectangles that each have a regular grid of scales.

use std::ops::Range;

use ndcast_quant::Grid;

/// A rectangle of one matrix of a stack.
#[derive(Clone, Debug)]
pub(crate) struct Window {
    pub(crate) plane: usize,
    pub(crate) rows: Range<usize>,
    pub(crate) cols: Range<usize>,
}

impl Window {
    pub(crate) fn shape(&self) -> [usize; 2] {
        [self.rows.len(), self.cols.len()]
    }

    pub(crate) fn count(&self) -> usize {
        self.rows.len() * self.cols.len()
    }

    /// The window of the grid of scales that covers this one.
    pub(crate) fn cover(&self, [height, width]: [usize; 2]) -> Self {
        let blocks = |range: &Range<usize>, side| range.start / side..range.end.div_ceil(side);
        Self {
            plane: self.plane,
            rows: blocks(&self.rows, height),
            cols: blocks(&self.cols, width),
        }
    }

    pub(crate) fn grid(&self, block: [usize; 2]) -> Grid {
        Grid::blocks(&self.shape(), block).expect("a window fits in memory, and no side is 0")
    }
}

/// The windows that hold the elements of `range` one after another, each with its first element.
///
/// Along each axis, a window starts where a block does or lies within one. It has whole rows, or
/// else part of one.
pub(crate) fn windows(
    [_, rows, cols]: [usize; 3],
    [height, width]: [usize; 2],

    mut range: Range<usize>,
) -> impl Iterator<Item = (usize, Window)> {
    std::iter::from_fn(move || {
        let first = range.clone().next()?;
        let (plane, row, col) = (first / cols / rows, first / cols % rows, first % cols);
        let window = if col == 0 && range.len() >= cols {
            Window {
                plane,
                rows: stretch(row, (range.len() / cols).min(rows - row), height),
                cols: 0..cols,
            }
        } else {
            Window {
                plane,
                rows: row..row + 1,
                cols: stretch(col, range.len().min(cols - col), width),
            }
        };
        range.start += window.count();
        Some((first, window))
    })
}

/// The longest range from `start`, of at most `most`, that starts a block of this `side` or lies within one.
pub(crate) fn stretch(start: usize, most: usize, side: usize) -> Range<usize> {
    match start % side {
        0 => start..start + most,
        into => start..start + most.min(side - into),
    }
}
