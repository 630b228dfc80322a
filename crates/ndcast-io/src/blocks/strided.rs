//! Cutting a strided tensor into tiles, and finding the runs of storage that a tile touches.

use std::ops::Range;

use ndcast_shape::{Layout, Shape};

/// The size in bytes of a block of a strided tensor. A transposition reads a short run for each of
/// a block's columns, so a block needs many rows.
pub(super) const STRIDED_BLOCK_LEN: usize = 4 << 20;

const PART_OF_A_LAYOUT: &str = "a part of a valid layout is valid";

/// How many elements to take at a time: at most `max`, an even number, and whole rows if possible.
pub(super) fn block_count(layout: &Layout, max: usize) -> usize {
    let mut row = 1;
    for &extent in layout.shape().extents().iter().rev() {
        if extent == 0 || 2 * row * extent > max {
            break;
        }
        row *= extent;
    }
    max - max % (2 * row)
}

/// The views that, one after another, hold the elements of `range` in C order.
pub(super) fn tiles(layout: &Layout, mut range: Range<usize>) -> impl Iterator<Item = Layout> {
    std::iter::from_fn(move || {
        let tile = (!range.is_empty()).then(|| first_tile(layout, range.clone()))?;
        range.start += tile.shape().element_count();
        Some(tile)
    })
}

/// The largest view that starts `range` and stays within it: the whole of the last axes, and a
/// stretch of the axis before them.
fn first_tile(layout: &Layout, range: Range<usize>) -> Layout {
    let extents = layout.shape().extents();
    let mut index = vec![0; extents.len()];
    let mut rest = range.start;
    for (index, &extent) in index.iter_mut().zip(extents).rev() {
        (*index, rest) = (rest % extent, rest / extent);
    }

    let mut left = range.len();
    let mut tile = vec![1; extents.len()];
    for axis in (0..extents.len()).rev() {
        tile[axis] = left.min(extents[axis] - index[axis]);
        if tile[axis] < extents[axis] {
            break;
        }
        left /= extents[axis];
    }
    let offset = layout.position(&index).expect(PART_OF_A_LAYOUT);
    part(tile, layout.strides(), offset)
}

/// The runs of storage that hold a tile. They are of one length, and at least half of each is used.
pub(super) struct Runs {
    /// The position of each run's first element.
    pub(super) starts: Layout,
    /// The number of elements in a run.
    pub(super) len: usize,
    /// Where the tile's elements are, once the runs have been copied end to end.
    pub(super) packed: Layout,
}

impl Runs {
    pub(super) fn of(tile: &Layout) -> Self {
        let (extents, strides) = (tile.shape().extents(), tile.strides());
        let mut axes: Vec<usize> = (0..extents.len()).filter(|&axis| extents[axis] > 1).collect();
        axes.sort_by_key(|&axis| strides[axis].unsigned_abs());

        // The densest axes lie within a run. One that runs backwards reaches before the offset.
        let (mut len, mut used, mut before, mut inner) = (1, 1, 0, 0);
        for &axis in &axes {
            let reach = strides[axis].unsigned_abs() * (extents[axis] - 1);
            if len + reach > 2 * used * extents[axis] {
                break;
            }
            (len, used, inner) = (len + reach, used * extents[axis], inner + 1);
            before += if strides[axis] < 0 { reach } else { 0 };
        }

        let (mut packed_strides, mut stride) = (strides.to_vec(), len);
        for &axis in &axes[inner..] {
            packed_strides[axis] = stride.cast_signed();
            stride *= extents[axis];
        }
        let outer = axes[inner..].iter().rev();
        let (outer_extents, outer_strides): (_, Vec<_>) =
            outer.map(|&axis| (extents[axis], strides[axis])).unzip();
        Self {
            starts: part(outer_extents, &outer_strides, tile.offset() - before),
            len,
            packed: part(extents.to_vec(), &packed_strides, before),
        }
    }

    pub(super) fn count(&self) -> usize {
        self.starts.shape().element_count()
    }
}

fn part(extents: Vec<usize>, strides: &[isize], offset: usize) -> Layout {
    Shape::new(extents)
        .and_then(|shape| Layout::new(shape, strides, offset))
        .expect(PART_OF_A_LAYOUT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_runs_of_each_tile_hold_its_elements_and_few_others() {
        let strides: [[isize; 3]; 5] =
            [[1, 4, 20], [-30, 6, 1], [0, -1, 50], [200, 2, 31], [3, 3, 3]];
        for strides in strides {
            let layout = part(vec![4, 5, 6], &strides, 100);
            let all: Vec<_> = layout.positions().collect();
            for range in [0..120, 7..101, 30..60, 119..120] {
                let mut found = Vec::new();
                for tile in tiles(&layout, range.clone()) {
                    let runs = Runs::of(&tile);
                    let read =
                        Vec::from_iter(runs.starts.positions().flat_map(|at| at..at + runs.len));
                    assert!(read.len() <= 2 * tile.shape().element_count());
                    found.extend(runs.packed.positions().map(|at| read[at]));
                }
                assert_eq!(found, all[range], "{strides:?}");
            }
        }
    }
}
