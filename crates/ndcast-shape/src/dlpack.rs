//! Layouts from the fields of DLPack's `DLTensor`.

use crate::axis::PerAxis;
use crate::error::{Error, Reason};
use crate::{Layout, Order, Shape};

impl Layout {
    /// The layout of a `DLTensor` with this `shape` and these `strides`, which may be negative.
    /// `None` stands for a null pointer, which means C order.
    ///
    /// Position 0 is the element at the lowest address. So the buffer starts
    /// [`offset`](Self::offset) elements before `data + byte_offset`, and is `span().end` elements
    /// long.
    ///
    /// ```
    /// # use ndcast_shape::Layout;
    /// // NumPy's `a[::-1]` of a 2×3 matrix, whose `data` points at the second row.
    /// let layout = Layout::from_dlpack(&[2, 3], Some(&[-3, 1]))?;
    /// assert_eq!((layout.offset(), layout.span()), (3, 0..6));
    /// # Ok::<(), ndcast_shape::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an extent is negative, there is not one stride per axis, or a count or a position
    /// overflows.
    pub fn from_dlpack(shape: &[i64], strides: Option<&[i64]>) -> Result<Self, Error> {
        let extents = shape.iter().enumerate().map(|(axis, &extent)| match extent {
            ..0 => Err(Reason::BelowZero { axis, extent }),
            _ => usize::try_from(extent).map_err(|_| Reason::CountOverflow(axis)),
        });
        let shape = Shape::checked(extents.collect::<Result<_, _>>()?)?;
        let Some(strides) = strides else {
            return Ok(Self::contiguous(shape, Order::C));
        };
        let strides = strides.iter().map(|&stride| isize::try_from(stride));
        let strides: PerAxis<_> =
            strides.collect::<Result<_, _>>().map_err(|_| Reason::PositionOverflow)?;
        let backward = shape.0.iter().zip(&strides).filter(|axis| *axis.1 < 0 && !shape.is_empty());
        // An offset that saturates is refused by `new`.
        let offset = backward
            .map(|(extent, stride)| (extent - 1).saturating_mul(stride.unsigned_abs()))
            .fold(0, usize::saturating_add);
        Self::new(shape, &strides, offset)
    }
}
