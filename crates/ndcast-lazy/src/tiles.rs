//! Cutting a strided tensor into tiles, and finding the runs of storage that a tile touches.

use std::ops::Range;

use ndcast_shape::{Layout, Shape};

const PART_OF_A_LAYOUT: &str = "a part of a valid layout is valid";

/// How many elements to take at a time: at most `max`, an even number, and whole rows if possible.
pub(crate) fn block_len(layout: &Layout, max: usize) -> usize {
    let mut row = 1;
    for &extent in layout.shape().extents().iter().rev() {
        if extent == 0 || 2 * row * extent > max {
            break;
        }
        row *= extent;
    }
    // Rows become columns of what is below, whose scales and cache lines come in such numbers.
    let rows = if max / row >= 64 { 32 } else { 2 };
    max - max % (rows * row)
}

/// The views that, one after another, hold the elements of `range` in C order.
pub(crate) fn tiles(layout: &Layout, mut range: Range<usize>) -> impl Iterator<Item = Layout> {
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

/// Runs of consecutive elements, all of one length.
#[derive(Clone, Debug)]
pub(crate) struct Runs {
    /// The position of the first run.
    pub(crate) first: usize,
    /// The number of elements in a run.
    pub(crate) len: usize,
    /// For each axis along which the runs repeat, how often and how far apart. The outermost is first.
    pub(crate) steps: Vec<[usize; 2]>,
}

impl Runs {
    /// `count` runs, each of which starts `pitch` elements after the one before.
    pub(crate) fn rows(first: usize, len: usize, count: usize, pitch: usize) -> Self {
        match count == 1 || len == pitch {
            true => Self { first, len: len * count, steps: Vec::new() },
            false => Self { first, len, steps: vec![[count, pitch]] },
        }
    }

    /// The runs that hold a tile, and where its elements are once those have been put end to end.
    pub(crate) fn of(tile: &Layout) -> (Self, Layout) {
        let (extents, strides) = (tile.shape().extents(), tile.strides());
        let mut axes: Vec<_> =
            (0..extents.len()).filter(|&axis| extents[axis] > 1 && strides[axis] != 0).collect();
        axes.sort_by_key(|&axis| strides[axis].unsigned_abs());

        let mut runs = Self { first: tile.span().start, len: 1, steps: Vec::new() };
        let (mut packed, mut offset) = (vec![0; extents.len()], 0);
        for axis in axes {
            let (extent, stride, before) = (extents[axis], strides[axis], runs.element_count());
            packed[axis] = before.cast_signed() * stride.signum();
            offset += if stride < 0 { before * (extent - 1) } else { 0 };
            if runs.steps.is_empty() && stride.unsigned_abs() == runs.len {
                runs.len *= extent;
            } else {
                runs.steps.insert(0, [extent, stride.unsigned_abs()]);
            }
        }
        (runs, part(extents.to_vec(), &packed, offset))
    }

    pub(crate) fn count(&self) -> usize {
        self.steps.iter().map(|[count, _]| count).product()
    }

    pub(crate) fn element_count(&self) -> usize {
        self.count() * self.len
    }

    /// From the first element to the last.
    pub(crate) fn span(&self) -> Range<usize> {
        let reach: usize = self.steps.iter().map(|[count, pitch]| (count - 1) * pitch).sum();
        self.first..self.first + reach + self.len
    }

    pub(crate) fn mean_gap(&self) -> usize {
        self.span().len().saturating_sub(self.element_count()) / (self.count() - 1).max(1)
    }

    /// Where the elements are, in C order, among those from position `start` on.
    pub(crate) fn layout_from(&self, start: usize) -> Layout {
        let axes = self.steps.iter().copied().chain([[self.len, 1]]);
        let (extents, strides): (_, Vec<_>) =
            axes.map(|[count, pitch]| (count, pitch.cast_signed())).unzip();
        part(extents, &strides, self.first - start)
    }

    /// Cuts the outermost axis into parts that each span at most `most` elements, or else are one
    /// step of it. Each comes with how many elements are before it.
    pub(crate) fn split(&self, most: usize) -> impl Iterator<Item = (usize, Self)> {
        let [count, pitch] = self.steps.first().copied().unwrap_or([self.len, 1]);
        let one = self.span().len() - (count - 1) * pitch;
        self.split_every(most.saturating_sub(one) / pitch + 1)
    }

    /// Likewise, into at most `parts` of about one size.
    pub(crate) fn share(&self, parts: usize) -> impl Iterator<Item = (usize, Self)> {
        self.split_every(self.steps.first().map_or(self.len, |step| step[0]).div_ceil(parts))
    }

    fn split_every(&self, steps: usize) -> impl Iterator<Item = (usize, Self)> {
        let [count, pitch] = self.steps.first().copied().unwrap_or([self.len, 1]);
        (0..count).step_by(steps).map(move |start| {
            let (first, taken) = (self.first + start * pitch, steps.min(count - start));
            let part = match self.steps.split_first() {
                None => Self { first, len: taken, steps: Vec::new() },
                Some((_, inner)) => {
                    let outer = (taken > 1).then_some([taken, pitch]);
                    Self {
                        first,
                        len: self.len,
                        steps: outer.into_iter().chain(inner.iter().copied()).collect(),
                    }
                }
            };
            (start * (self.element_count() / count), part)
        })
    }

    /// The same bytes as runs of other elements, if each run is a whole number of those.
    pub(crate) fn in_units(&self, [from, to]: [usize; 2]) -> Option<Self> {
        let convert = |count: usize| (count * from).is_multiple_of(to).then(|| count * from / to);
        let steps = self.steps.iter().map(|&[count, pitch]| Some([count, convert(pitch)?]));
        Some(Self {
            first: convert(self.first)?,
            len: convert(self.len)?,
            steps: steps.collect::<Option<_>>()?,
        })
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
    fn the_runs_of_each_tile_hold_its_elements_and_no_others() {
        let strides: [[isize; 3]; 5] =
            [[1, 4, 20], [-30, 6, 1], [0, -1, 50], [200, 2, 31], [3, 3, 3]];
        for strides in strides {
            let layout = part(vec![4, 5, 6], &strides, 100);
            let all: Vec<_> = layout.positions().collect();
            for range in [0..120, 7..101, 30..60, 119..120] {
                let mut found = Vec::new();
                for tile in tiles(&layout, range.clone()) {
                    let (runs, packed) = Runs::of(&tile);
                    let parts = runs.split(7).map(|(_, part)| part.layout_from(0));
                    let read: Vec<_> =
                        parts.flat_map(|part| Vec::from_iter(part.positions())).collect();
                    assert!(read.len() <= tile.shape().element_count());
                    found.extend(packed.positions().map(|at| read[at]));
                }
                assert_eq!(found, all[range], "{strides:?}");
            }
        }
    }
}
