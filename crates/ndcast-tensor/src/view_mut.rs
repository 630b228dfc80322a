//! A tensor that borrows its bytes to write them.

use std::fmt;

use bytemuck::Pod;
use ndcast_dtype::{ByteOrder, DType, Element};
use ndcast_kernels::Caster;
use ndcast_shape::{Layout, Order, Shape};

use crate::error::{Error, Reason};
use crate::overlap::shared_position;
use crate::view::{check_bounds, check_len};
use crate::{TensorCaster, TensorView};

/// A dtype and a layout over bytes to be written, at any alignment and in native byte order. No two
/// of its elements share a position.
///
/// ```
/// use ndcast_tensor::{Shape, TensorView, TensorViewMut, f16};
///
/// // A cache of 2 heads × 3 tokens × 2 values. Store token 1.
/// let mut values = [f16::ZERO; 12];
/// let mut cache = TensorViewMut::from_slice(Shape::new([2, 3, 2])?, &mut values)?;
/// let token = TensorView::from_slice(Shape::new([2, 1, 2])?, &[1.0_f32, 2.0, 3.0, 4.0])?;
/// cache.with_layout(cache.layout().narrow(1, 1..2)?)?.cast_from(&token)?;
/// assert_eq!(values.map(f32::from), [0., 0., 1., 2., 0., 0., 0., 0., 3., 4., 0., 0.]);
/// # Ok::<(), ndcast_tensor::Error>(())
/// ```
pub struct TensorViewMut<'a> {
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    pub(crate) bytes: &'a mut [u8],
}

impl<'a> TensorViewMut<'a> {
    /// A view of `bytes`. They may hold more than the layout reaches.
    ///
    /// # Errors
    /// As [`TensorView::new`], and with [`Overlap`](crate::ErrorKind::Overlap) if two elements
    /// share a position, as in a broadcast.
    pub fn new(dtype: DType, layout: Layout, bytes: &'a mut [u8]) -> Result<Self, Error> {
        check_bounds(dtype, &layout, bytes)?;
        match shared_position(&layout) {
            Some(position) => Err(Reason::Overlap(position).into()),
            None => Ok(Self { dtype, layout, bytes }),
        }
    }

    /// A view of elements that lie in C order. They cannot be `bool`s, which not every byte is.
    ///
    /// # Errors
    /// Unless there are exactly as many as the shape has.
    pub fn from_slice<T: Element + Pod>(
        shape: Shape,
        elements: &'a mut [T],
    ) -> Result<Self, Error> {
        let bytes = bytemuck::cast_slice_mut(elements);
        check_len(T::DTYPE, shape.element_count(), bytes)?;
        Ok(Self { dtype: T::DTYPE, layout: Layout::contiguous(shape, Order::C), bytes })
    }

    /// The same bytes under another layout, such as a slice or a permutation of this one's.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn with_layout(&mut self, layout: Layout) -> Result<TensorViewMut<'_>, Error> {
        TensorViewMut::new(self.dtype, layout, self.bytes)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Where each element lies in the bytes.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The shape.
    pub fn shape(&self) -> &Shape {
        self.layout.shape()
    }

    /// The same elements, to read.
    pub fn view(&self) -> TensorView<'_> {
        TensorView {
            dtype: self.dtype,
            layout: self.layout.clone(),
            bytes: self.bytes,
            byte_order: ByteOrder::NATIVE,
        }
    }

    /// Overwrites the elements with those of `src`, cast by the default rules.
    /// [`TensorCaster::run_strided`] has the others.
    ///
    /// # Errors
    /// If the shapes differ, or the cast is between a complex and a real dtype.
    pub fn cast_from(&mut self, src: &TensorView<'_>) -> Result<(), Error> {
        TensorCaster::new(Caster::new(src.dtype(), self.dtype)?).run_strided(src, self)
    }
}

/// Leaves out the elements, of which there may be billions.
impl fmt::Debug for TensorViewMut<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TensorViewMut")
            .field("dtype", &self.dtype)
            .field("layout", &self.layout)
            .finish_non_exhaustive()
    }
}
