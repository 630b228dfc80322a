//! Python's `start:stop:step`.

use core::ops::{Range, RangeFrom, RangeFull, RangeTo};

use crate::error::{Error, Reason};

/// Python's `start:stop:step`, for [`Layout::slice`](crate::Layout::slice). Negative bounds count
/// from the end, and bounds outside the axis are clamped to it.
///
/// ```
/// use ndcast_shape::{Layout, Order, Shape, Slice};
///
/// let ten = Layout::contiguous(Shape::new([10])?, Order::C);
/// let some = ten.slice(0, Slice::new().start(-2).stop(2).step(-3))?;
/// assert_eq!(some.positions().collect::<Vec<_>>(), [8, 5]);
/// assert_eq!(ten.slice(0, ..4)?.shape(), &[4]);
/// # Ok::<(), ndcast_shape::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Slice {
    start: Option<isize>,
    stop: Option<isize>,
    pub(crate) step: isize,
}

impl Slice {
    /// The whole axis, `::`.
    pub const fn new() -> Self {
        Self { start: None, stop: None, step: 1 }
    }

    /// The first index taken.
    pub const fn start(mut self, start: isize) -> Self {
        self.start = Some(start);
        self
    }

    /// The index before which to stop.
    pub const fn stop(mut self, stop: isize) -> Self {
        self.stop = Some(stop);
        self
    }

    /// The distance between indexes. A negative one walks back from `start`.
    pub const fn step(mut self, step: isize) -> Self {
        self.step = step;
        self
    }

    /// The first index and the number of indexes, on an axis of this extent.
    pub(crate) fn resolve(self, extent: usize) -> Result<(isize, usize), Error> {
        let extent = extent.cast_signed();
        let (low, high) = match self.step {
            0 => return Err(Reason::ZeroStep.into()),
            1.. => (0, extent),
            _ => (-1, extent - 1),
        };
        let clamp = |bound: isize| if bound < 0 { bound + extent } else { bound }.clamp(low, high);
        let (from, to) = if self.step > 0 { (low, high) } else { (high, low) };
        let (start, stop) = (self.start.map_or(from, clamp), self.stop.map_or(to, clamp));
        let distance = ((stop - start) * self.step.signum()).max(0).unsigned_abs();
        Ok((start, distance.div_ceil(self.step.unsigned_abs())))
    }
}

impl Default for Slice {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Range<isize>> for Slice {
    fn from(range: Range<isize>) -> Self {
        Self::new().start(range.start).stop(range.end)
    }
}

impl From<RangeFrom<isize>> for Slice {
    fn from(range: RangeFrom<isize>) -> Self {
        Self::new().start(range.start)
    }
}

impl From<RangeTo<isize>> for Slice {
    fn from(range: RangeTo<isize>) -> Self {
        Self::new().stop(range.end)
    }
}

impl From<RangeFull> for Slice {
    fn from(_: RangeFull) -> Self {
        Self::new()
    }
}
