//! Shapes whose extents are all known.

use crate::axis::{self, PerAxis, check_rank, resolve_axis};
use crate::error::{Error, Reason};

/// The extents of a tensor.
///
/// The product of the non-zero extents is at most `isize::MAX`, as in NumPy, so neither the
/// element count nor a dense stride can overflow. Axes are counted from 0, or from −1 at the end.
///
/// ```
/// use ndcast_shape::Shape;
///
/// let shape = Shape::new([2, 3, 4])?;
/// assert_eq!((shape.rank(), shape.element_count()), (3, 24));
/// assert_eq!(shape.extent(-1)?, 4);
/// assert_eq!(shape.permute(&[2, 0, 1])?, [4, 2, 3]);
/// assert_eq!("2x3x4".parse::<Shape>()?, shape);
/// # Ok::<(), ndcast_shape::Error>(())
/// ```
///
/// It prints as a Python tuple, and parses from the forms that [`PartialShape`] lists. It
/// indexes, iterates and sorts as the slice of its extents does.
///
/// [`PartialShape`]: crate::PartialShape
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shape(pub(crate) PerAxis<usize>);

impl Shape {
    /// A shape with these extents.
    ///
    /// # Errors
    /// If the product of the non-zero extents is above `isize::MAX`.
    pub fn new(extents: impl AsRef<[usize]>) -> Result<Self, Error> {
        Self::checked(PerAxis::from_slice(extents.as_ref()))
    }

    pub(crate) fn checked(extents: PerAxis<usize>) -> Result<Self, Error> {
        let mut product = 1_usize;
        for (axis, &extent) in extents.iter().enumerate() {
            product = product.saturating_mul(extent.max(1));
            if isize::try_from(product).is_err() {
                return Err(Reason::CountOverflow(axis).into());
            }
        }
        Ok(Self(extents))
    }

    /// The shape `()`: rank 0, one element.
    pub fn scalar() -> Self {
        Self::default()
    }

    /// The extent of each axis.
    #[inline]
    pub fn extents(&self) -> &[usize] {
        &self.0
    }

    /// The number of axes.
    #[inline]
    pub fn rank(&self) -> usize {
        self.0.len()
    }

    /// The product of the extents: 1 at rank 0.
    #[inline]
    pub fn element_count(&self) -> usize {
        self.0.iter().product()
    }

    /// Whether there are no elements, because some extent is 0. A scalar is not empty.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.contains(&0)
    }

    /// An axis counted from either end, as an index into [`extents`](Self::extents).
    ///
    /// # Errors
    /// If there is no such axis.
    pub fn axis(&self, axis: isize) -> Result<usize, Error> {
        resolve_axis(axis, self.rank())
    }

    /// The extent of one axis.
    ///
    /// # Errors
    /// If there is no such axis.
    pub fn extent(&self, axis: isize) -> Result<usize, Error> {
        Ok(self.0[self.axis(axis)?])
    }

    /// The shape that NumPy broadcasts both to.
    ///
    /// ```
    /// # use ndcast_shape::Shape;
    /// assert_eq!(Shape::new([4, 1])?.broadcast(&Shape::new([3])?)?, [4, 3]);
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// If two extents differ and neither is 1, or the result overflows.
    pub fn broadcast(&self, other: &Self) -> Result<Self, Error> {
        Self::checked(axis::join_from_end(&self.0, &other.0, 1, axis::broadcast_extent)?)
    }

    /// The same elements under new extents, by NumPy's rule: one may be −1, and 0 means 0.
    ///
    /// ```
    /// # use ndcast_shape::Shape;
    /// assert_eq!(Shape::new([2, 3, 4])?.reshape(&[-1, 4])?, [6, 4]);
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the element counts differ, an extent is below −1, or −1 appears twice or together with
    /// a 0.
    pub fn reshape(&self, extents: &[isize]) -> Result<Self, Error> {
        let mut inferred = None;
        let known = |(axis, &extent): (usize, &isize)| match extent {
            -1 if inferred.replace(axis).is_some() => Err(Reason::SecondInferred(axis)),
            -1 => Ok(1),
            ..-1 => Err(Reason::Negative { axis, extent: extent as i64 }),
            _ => Ok(extent.unsigned_abs()),
        };
        let known = extents.iter().enumerate().map(known);
        let mut shape = Self::checked(known.collect::<Result<_, _>>()?)?;
        let (count, others) = (self.element_count(), shape.element_count());
        match inferred {
            Some(axis) if count.checked_rem(others) == Some(0) => shape.0[axis] = count / others,
            Some(_) => return Err(Reason::Infer { count, others }.into()),
            None => self.check_count(&shape)?,
        }
        Ok(shape)
    }

    /// As [`reshape`](Self::reshape), but 0 copies this shape's extent on the same axis, which is
    /// the default of ONNX's `Reshape`.
    ///
    /// ```
    /// # use ndcast_shape::Shape;
    /// assert_eq!(Shape::new([2, 3, 4])?.reshape_copying_zeros(&[0, -1])?, [2, 12]);
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// As `reshape`, and if a 0 is given for an axis that this shape lacks.
    pub fn reshape_copying_zeros(&self, extents: &[isize]) -> Result<Self, Error> {
        let literal = (0..).zip(extents).map(|(axis, &extent)| match extent {
            0 => self.extent(axis).map(usize::cast_signed),
            _ => Ok(extent),
        });
        self.reshape(&literal.collect::<Result<PerAxis<_>, _>>()?)
    }

    pub(crate) fn check_count(&self, other: &Self) -> Result<(), Error> {
        match (self.element_count(), other.element_count()) {
            (from, to) if from == to => Ok(()),
            (from, to) => Err(Reason::Count { from, to }.into()),
        }
    }

    /// The shape whose axis `i` is this one's axis `axes[i]`.
    ///
    /// # Errors
    /// Unless `axes` names every axis once.
    pub fn permute(&self, axes: &[isize]) -> Result<Self, Error> {
        axis::permute(&self.0, axes).map(Self)
    }

    /// The shape with two axes exchanged.
    ///
    /// # Errors
    /// If either axis is missing.
    pub fn swap_axes(&self, first: isize, second: isize) -> Result<Self, Error> {
        let mut shape = self.clone();
        shape.0.swap(self.axis(first)?, self.axis(second)?);
        Ok(shape)
    }

    /// The shape with one extent replaced.
    ///
    /// ```
    /// # use ndcast_shape::Shape;
    /// assert_eq!(Shape::new([2, 3, 4])?.with_extent(-2, 9)?, [2, 9, 4]);
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such axis, or the result overflows.
    pub fn with_extent(&self, axis: isize, extent: usize) -> Result<Self, Error> {
        let mut extents = self.0.clone();
        extents[self.axis(axis)?] = extent;
        Self::checked(extents)
    }

    /// The shape without one axis, whose extent must be 1.
    ///
    /// # Errors
    /// If there is no such axis, or its extent is not 1.
    pub fn squeeze(&self, axis: isize) -> Result<Self, Error> {
        let axis = self.axis(axis)?;
        let mut shape = self.clone();
        match shape.0.remove(axis) {
            1 => Ok(shape),
            extent => Err(Reason::Squeeze { axis, extent }.into()),
        }
    }

    /// The shape without any axis of extent 1.
    #[must_use]
    pub fn squeeze_all(&self) -> Self {
        Self(self.0.iter().copied().filter(|&extent| extent != 1).collect())
    }

    /// The shape with a new axis of extent 1, which is `axis` of the result.
    ///
    /// # Errors
    /// If the result has no such axis.
    pub fn unsqueeze(&self, axis: isize) -> Result<Self, Error> {
        let mut shape = self.clone();
        shape.0.insert(resolve_axis(axis, self.rank() + 1)?, 1);
        Ok(shape)
    }

    /// The shape of tensors joined along an axis.
    ///
    /// ```
    /// # use ndcast_shape::Shape;
    /// let parts = [Shape::new([2, 3])?, Shape::new([2, 5])?];
    /// assert_eq!(Shape::concat(&parts, -1)?, [2, 8]);
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are no shapes or no such axis, the shapes differ on another axis, or the result
    /// overflows.
    pub fn concat<'a>(
        shapes: impl IntoIterator<Item = &'a Self>,
        axis: isize,
    ) -> Result<Self, Error> {
        let mut shapes = shapes.into_iter();
        let mut joined = shapes.next().ok_or(Reason::EmptyList)?.0.clone();
        let along = resolve_axis(axis, joined.len())?;
        for shape in shapes {
            check_rank(joined.len(), shape.rank())?;
            for (axis, (total, &extent)) in joined.iter_mut().zip(&shape.0).enumerate() {
                if axis == along {
                    *total = total.saturating_add(extent);
                } else {
                    axis::same_extent(axis, *total, extent)?;
                }
            }
        }
        Self::checked(joined)
    }

    /// The shape of NumPy's `self @ other`: the last two axes multiply as matrices and the rest
    /// broadcast. A vector is a row on the left and a column on the right, and gives no axis.
    ///
    /// ```
    /// # use ndcast_shape::Shape;
    /// assert_eq!(Shape::new([8, 2, 3])?.matmul(&Shape::new([3, 5])?)?, [8, 2, 5]);
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// If either is a scalar, the inner extents differ, the other axes do not broadcast, or the
    /// result overflows.
    pub fn matmul(&self, other: &Self) -> Result<Self, Error> {
        let no_product = || Err(Reason::Scalar("matrix product").into());
        let (left_batch, height, columns) = match *self.extents() {
            [] => return no_product(),
            [columns] => (&[][..], None, columns),
            [ref batch @ .., height, columns] => (batch, Some(height), columns),
        };
        let (right_batch, rows, width) = match *other.extents() {
            [] => return no_product(),
            [rows] => (&[][..], rows, None),
            [ref batch @ .., rows, width] => (batch, rows, Some(width)),
        };
        if columns != rows {
            return Err(Reason::Inner { columns, rows }.into());
        }
        let mut extents = axis::join_from_end(left_batch, right_batch, 1, axis::broadcast_extent)?;
        extents.extend(height.into_iter().chain(width));
        Self::checked(extents)
    }
}
