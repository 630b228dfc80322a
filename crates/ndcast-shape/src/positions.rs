//! Walking a layout.

use core::iter::FusedIterator;

use smallvec::smallvec;

use crate::Layout;
use crate::axis::PerAxis;

/// The buffer position of each element of a layout, in C order. See [`Layout::positions`].
#[derive(Clone, Debug)]
pub struct Positions<'a> {
    extents: &'a [usize],
    strides: &'a [isize],
    index: PerAxis<usize>,
    position: usize,
    left: usize,
}

impl<'a> Positions<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        Self {
            extents: layout.shape().extents(),
            strides: layout.strides(),
            index: smallvec![0; layout.shape().rank()],
            position: layout.offset(),
            left: layout.shape().element_count(),
        }
    }

    /// Advances by `count` elements, treating the index as a mixed-radix number with one digit per
    /// axis.
    fn advance(&mut self, count: usize) {
        self.left -= count;
        let mut carry = count;
        let axes = self.index.iter_mut().zip(self.extents).zip(self.strides);
        for ((index, &extent), &stride) in axes.rev() {
            let sum = *index + carry;
            let next;
            (carry, next) = if sum < extent { (0, sum) } else { (sum / extent, sum % extent) };
            let moved = next.cast_signed() - index.cast_signed();
            self.position = self.position.wrapping_add_signed(moved * stride);
            *index = next;
            if carry == 0 {
                break;
            }
        }
    }
}

impl Iterator for Positions<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let position = (self.left > 0).then_some(self.position)?;
        self.advance(1);
        Some(position)
    }

    /// Skips `n` elements, in time that does not depend on `n`.
    fn nth(&mut self, n: usize) -> Option<usize> {
        if n >= self.left {
            self.left = 0;
            return None;
        }
        self.advance(n);
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Positions<'_> {}

impl FusedIterator for Positions<'_> {}
