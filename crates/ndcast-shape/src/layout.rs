//! Where each element of a tensor lies in its buffer.

use core::ops::{Bound, Range, RangeBounds};

use smallvec::smallvec;

use crate::axis::{self, PerAxis, check_rank, resolve_index};
use crate::error::{Error, Reason};
use crate::{Order, Positions, Shape, Slice};

/// A shape, a signed stride for each axis, and an offset, all counted in elements.
///
/// Element `[i, j, …]` lies at `offset + i * strides[0] + j * strides[1] + …`, and every such
/// position is between 0 and `isize::MAX`. Elements may share a position, as in a broadcast. The
/// stride of an axis of extent 1 means nothing, nor do the strides and offset of an empty layout.
///
/// ```
/// use ndcast_shape::{Layout, Order, Shape};
///
/// let nhwc = Layout::contiguous(Shape::new([8, 32, 32, 3])?, Order::C);
/// let nchw = nhwc.permute(&[0, 3, 1, 2])?;
/// assert_eq!(nchw.strides(), [3072, 1, 96, 3]);
/// assert!(!nchw.is_contiguous(Order::C));
/// assert_eq!(nchw.merge_axes().shape(), &[8, 3, 1024]);
/// nchw.check_bounds(8 * 32 * 32 * 3)?;
/// # Ok::<(), ndcast_shape::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    shape: Shape,
    strides: PerAxis<isize>,
    offset: usize,
}

impl Layout {
    /// A layout with these strides, whose element `[0, 0, …]` is at `offset`.
    ///
    /// # Errors
    /// Unless there is one stride per axis, and every position is between 0 and `isize::MAX`.
    pub fn new(shape: Shape, strides: &[isize], offset: usize) -> Result<Self, Error> {
        check_rank(shape.rank(), strides.len())?;
        let layout = Self { shape, strides: PerAxis::from_slice(strides), offset };
        layout.checked_span()?;
        Ok(layout)
    }

    /// The dense layout of a shape, from position 0.
    pub fn contiguous(shape: Shape, order: Order) -> Self {
        let mut strides: PerAxis<isize> = smallvec![0; shape.rank()];
        let mut stride = 1;
        for axis in order.fastest_first(shape.rank()) {
            strides[axis] = stride;
            stride *= shape.0[axis].max(1).cast_signed();
        }
        Self { shape, strides, offset: 0 }
    }

    /// The shape.
    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// How far one step along each axis moves in the buffer.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// The position of element `[0, 0, …]`.
    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    /// From the lowest position to one past the highest; `0..0` if there are no elements.
    pub fn span(&self) -> Range<usize> {
        self.checked_span().expect("construction checked the span, and views only shrink it")
    }

    fn checked_span(&self) -> Result<Range<usize>, Error> {
        if self.shape.is_empty() {
            return Ok(0..0);
        }
        let overflow = || Reason::PositionOverflow;
        let offset = isize::try_from(self.offset).map_err(|_| overflow())?;
        let (mut low, mut high) = (offset, offset);
        for (extent, stride) in self.axes() {
            let reach = stride.checked_mul(extent.cast_signed() - 1).ok_or_else(overflow)?;
            let end = if reach < 0 { &mut low } else { &mut high };
            *end = end.checked_add(reach).ok_or_else(overflow)?;
        }
        if low < 0 {
            return Err(Reason::BeforeStart(low).into());
        }
        Ok(low.unsigned_abs()..high.unsigned_abs() + 1)
    }

    /// Checks that every element lies in a buffer of `len` elements.
    ///
    /// # Errors
    /// If one does not.
    pub fn check_bounds(&self, len: usize) -> Result<(), Error> {
        match self.span().end {
            needed if needed > len => Err(Reason::PastEnd { needed, len }.into()),
            _ => Ok(()),
        }
    }

    /// Whether the elements, taken in `order`, follow one another from the offset on. As in NumPy,
    /// axes of extent 1 are ignored and an empty layout is contiguous.
    pub fn is_contiguous(&self, order: Order) -> bool {
        let mut expected = 1;
        self.shape.is_empty()
            || self.moving_axes(order).all(|(extent, stride)| {
                let fits = stride == expected;
                expected *= extent.cast_signed();
                fits
            })
    }

    /// The position of one element.
    ///
    /// # Errors
    /// Unless `index` has one entry per axis, each below its extent.
    pub fn position(&self, index: &[usize]) -> Result<usize, Error> {
        check_rank(self.shape.rank(), index.len())?;
        if let Some((&i, &extent)) = index.iter().zip(&self.shape.0).find(|(i, extent)| i >= extent)
        {
            return Err(Reason::Index(i as i128, extent).into());
        }
        let steps = index.iter().zip(&self.strides).map(|(i, stride)| i.cast_signed() * stride);
        Ok(steps.fold(self.offset, usize::wrapping_add_signed))
    }

    /// The position of every element, in C order.
    pub fn positions(&self) -> Positions<'_> {
        Positions::new(self)
    }

    /// The view whose axis `i` is this one's axis `axes[i]`.
    ///
    /// # Errors
    /// Unless `axes` names every axis once.
    pub fn permute(&self, axes: &[isize]) -> Result<Self, Error> {
        Ok(Self {
            shape: self.shape.permute(axes)?,
            strides: axis::permute(&self.strides, axes)?,
            offset: self.offset,
        })
    }

    /// The view with its axes in reverse order: NumPy's `.T`.
    #[must_use]
    pub fn transpose(&self) -> Self {
        let mut view = self.clone();
        view.shape.0.reverse();
        view.strides.reverse();
        view
    }

    /// The view with two axes exchanged.
    ///
    /// # Errors
    /// If either axis is missing.
    pub fn swap_axes(&self, first: isize, second: isize) -> Result<Self, Error> {
        let mut view = Self { shape: self.shape.swap_axes(first, second)?, ..self.clone() };
        view.strides.swap(self.shape.axis(first)?, self.shape.axis(second)?);
        Ok(view)
    }

    /// The view of a range of one axis, by Rust's rules: it fails where [`slice`](Self::slice)
    /// clamps.
    ///
    /// ```
    /// # use ndcast_shape::{Layout, Order, Shape};
    /// let weight = Layout::contiguous(Shape::new([4, 6])?, Order::C);
    /// let (rank, width) = (1_usize, 3);
    /// assert_eq!(weight.narrow(-1, rank * width..(rank + 1) * width)?.offset(), 3);
    /// assert!(weight.narrow(-1, 6..9).is_err());
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such axis, or the range ends past the extent or before its own start.
    pub fn narrow(&self, axis: isize, range: impl RangeBounds<usize>) -> Result<Self, Error> {
        let extent = self.shape.extent(axis)?;
        // No extent is above `isize::MAX`, so a bound that saturates is refused below.
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => extent,
        };
        if start > end || end > extent {
            return Err(Reason::Range { axis: self.shape.axis(axis)?, start, end, extent }.into());
        }
        self.slice(axis, start.cast_signed()..end.cast_signed())
    }

    /// The view of part of one axis, by Python's rules: see [`Slice`].
    ///
    /// # Errors
    /// If there is no such axis, or the step is 0.
    pub fn slice(&self, axis: isize, slice: impl Into<Slice>) -> Result<Self, Error> {
        let (axis, slice) = (self.shape.axis(axis)?, slice.into());
        let (start, count) = slice.resolve(self.shape.0[axis])?;
        let mut view = self.clone();
        view.shape.0[axis] = count;
        // The product can saturate only if the stride is never used: the axis has at most one
        // element, or the layout is empty.
        view.strides[axis] = self.strides[axis].saturating_mul(slice.step);
        if !view.shape.is_empty() {
            view.offset = self.offset.wrapping_add_signed(start * self.strides[axis]);
        }
        Ok(view)
    }

    /// The view of one index along an axis, without that axis. Both count from either end.
    ///
    /// # Errors
    /// If there is no such axis or index.
    pub fn select(&self, axis: isize, index: isize) -> Result<Self, Error> {
        let index = resolve_index(index, self.shape.extent(axis)?)?.cast_signed();
        self.slice(axis, index..index + 1)?.squeeze(axis)
    }

    /// The view with one axis reversed.
    ///
    /// # Errors
    /// If there is no such axis.
    pub fn flip(&self, axis: isize) -> Result<Self, Error> {
        self.slice(axis, Slice::new().step(-1))
    }

    /// The view without one axis, whose extent must be 1.
    ///
    /// # Errors
    /// If there is no such axis, or its extent is not 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self, Error> {
        let mut view = Self { shape: self.shape.squeeze(axis)?, ..self.clone() };
        view.strides.remove(self.shape.axis(axis)?);
        Ok(view)
    }

    /// The view with a new axis of extent 1, which is `axis` of the result.
    ///
    /// # Errors
    /// If the result has no such axis.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self, Error> {
        let mut view = Self { shape: self.shape.unsqueeze(axis)?, ..self.clone() };
        view.strides.insert(view.shape.axis(axis)?, 0);
        Ok(view)
    }

    /// The view that repeats this one to fill `shape`, with strides of 0.
    ///
    /// # Errors
    /// If `shape` has fewer axes, or differs on an axis whose extent here is not 1.
    pub fn broadcast_to(&self, shape: &Shape) -> Result<Self, Error> {
        let (expected, actual) = (self.shape.rank(), shape.rank());
        let added = actual.checked_sub(expected).ok_or(Reason::Rank { expected, actual })?;
        let mut strides: PerAxis<isize> = smallvec![0; shape.rank()];
        for (axis, (left, stride)) in (added..).zip(self.axes()) {
            match shape.0[axis] {
                right if right == left => strides[axis] = stride,
                _ if left == 1 => {}
                right => return Err(Reason::Broadcast { axis, left, right }.into()),
            }
        }
        Ok(Self { shape: shape.clone(), strides, offset: self.offset })
    }

    /// The view of the same elements under a new shape, reading and placing them in `order`.
    /// [`Shape::reshape`] works out an extent of −1.
    ///
    /// ```
    /// # use ndcast_shape::{ErrorKind, Layout, Order, Shape};
    /// let columns = Layout::contiguous(Shape::new([4, 6])?, Order::C).slice(1, ..3)?;
    /// assert_eq!(columns.reshape(&Shape::new([2, 2, 3])?, Order::C)?.strides(), [12, 6, 1]);
    /// let flat = columns.reshape(&Shape::new([12])?, Order::C);
    /// assert_eq!(flat.unwrap_err().kind(), ErrorKind::NeedsCopy);
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the element counts differ, or, with [`NeedsCopy`](crate::ErrorKind::NeedsCopy), if no
    /// strides can do it.
    pub fn reshape(&self, shape: &Shape, order: Order) -> Result<Self, Error> {
        self.shape.check_count(shape)?;
        let mut view = Self { offset: self.offset, ..Self::contiguous(shape.clone(), order) };
        if shape.is_empty() {
            return Ok(view);
        }
        // Each new axis must lie within one run of axes that has a uniform stride.
        let mut runs = self.runs(order).into_iter();
        let (mut left, mut stride) = (1, 1);
        for axis in order.fastest_first(shape.rank()) {
            let extent = shape.0[axis];
            if left == 1 {
                (left, stride) = runs.next().unwrap_or((left, stride));
            }
            if left % extent != 0 {
                return Err(Reason::NeedsCopy.into());
            }
            view.strides[axis] = stride;
            left /= extent;
            stride = stride.saturating_mul(extent.cast_signed());
        }
        Ok(view)
    }

    /// The layout of lowest rank that has the same [`positions`](Self::positions): axes of extent 1
    /// are dropped, and adjacent axes with a uniform stride are merged. An empty layout becomes
    /// `(0,)`.
    #[must_use]
    pub fn merge_axes(&self) -> Self {
        let runs = if self.shape.is_empty() { smallvec![(0, 1)] } else { self.runs(Order::C) };
        let (extents, strides) = runs.into_iter().rev().unzip();
        Self { shape: Shape(extents), strides, offset: self.offset }
    }

    /// The extent and stride of each maximal run of axes that has a uniform stride,
    /// fastest-changing first.
    fn runs(&self, order: Order) -> PerAxis<(usize, isize)> {
        let mut runs = PerAxis::<(usize, isize)>::new();
        for (extent, stride) in self.moving_axes(order) {
            match runs.last_mut() {
                Some((len, step)) if step.checked_mul(len.cast_signed()) == Some(stride) => {
                    *len *= extent;
                }
                _ => runs.push((extent, stride)),
            }
        }
        runs
    }

    fn axes(&self) -> impl Iterator<Item = (usize, isize)> {
        self.shape.0.iter().copied().zip(self.strides.iter().copied())
    }

    /// The axes whose extent is not 1, fastest first.
    fn moving_axes(&self, order: Order) -> impl Iterator<Item = (usize, isize)> {
        let axes = order.fastest_first(self.shape.rank());
        axes.map(|axis| (self.shape.0[axis], self.strides[axis])).filter(|&(extent, _)| extent != 1)
    }
}
