//! A tensor that borrows its bytes.

use std::fmt;

use bytemuck::checked::CheckedCastError;
use ndcast_dtype::{ByteOrder, DType, Element};
use ndcast_kernels::Caster;
use ndcast_shape::{Layout, Order, Shape};

use crate::error::{Error, Reason};
use crate::{Tensor, TensorCaster};

/// A dtype and a layout over borrowed bytes, which may have any alignment and either byte order.
///
/// ```
/// use ndcast_tensor::{ByteOrder, DType, Layout, Shape, TensorView};
///
/// // Three big-endian numbers, read backwards.
/// let layout = Layout::new(Shape::new([3])?, &[-1], 2)?;
/// let view = TensorView::new(DType::U16, layout, &[0, 10, 0, 20, 0, 30])?;
/// assert_eq!(view.with_byte_order(ByteOrder::Big).to_vec::<u16>()?, [30, 20, 10]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct TensorView<'a> {
    pub(crate) dtype: DType,
    pub(crate) layout: Layout,
    pub(crate) bytes: &'a [u8],
    pub(crate) byte_order: ByteOrder,
}

impl<'a> TensorView<'a> {
    /// A view of `bytes`, in native byte order. They may hold more than the layout reaches.
    ///
    /// # Errors
    /// If the layout reaches past the end, or a four-bit dtype is not contiguous in C order from an
    /// even offset.
    pub fn new(dtype: DType, layout: Layout, bytes: &'a [u8]) -> Result<Self, Error> {
        check_bounds(dtype, &layout, bytes)?;
        Ok(Self { dtype, layout, bytes, byte_order: ByteOrder::NATIVE })
    }

    /// A view of elements that lie in C order.
    ///
    /// # Errors
    /// Unless there are exactly as many as the shape has.
    pub fn from_slice<T: Element>(shape: Shape, elements: &'a [T]) -> Result<Self, Error> {
        let bytes = bytemuck::cast_slice(elements);
        check_len(T::DTYPE, shape.element_count(), bytes)?;
        Self::new(T::DTYPE, Layout::contiguous(shape, Order::C), bytes)
    }

    /// The same bytes, read in this byte order.
    #[must_use]
    pub fn with_byte_order(mut self, byte_order: ByteOrder) -> Self {
        self.byte_order = byte_order;
        self
    }

    /// The same bytes under another layout, such as a slice or a permutation of this one's.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn with_layout(&self, layout: Layout) -> Result<Self, Error> {
        Ok(Self::new(self.dtype, layout, self.bytes)?.with_byte_order(self.byte_order))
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

    /// The whole buffer, including what the layout does not reach.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The order of each element's bytes.
    pub fn byte_order(&self) -> ByteOrder {
        self.byte_order
    }

    /// A new tensor of this dtype in C order, by the default rules. [`TensorCaster`] has the others.
    ///
    /// # Errors
    /// If the cast is between a complex and a real dtype, or the result cannot be allocated.
    pub fn cast(&self, to: DType) -> Result<Tensor, Error> {
        TensorCaster::new(Caster::new(self.dtype, to)?).to_tensor(self)
    }

    /// The elements cast to `T` by the default rules, in C order, in one allocation that is never
    /// zeroed. [`TensorCaster::to_vec`] has the other rules.
    ///
    /// ```
    /// use ndcast_tensor::{Shape, TensorView, bf16};
    ///
    /// let weights = [bf16::ONE, bf16::NEG_ONE];
    /// let view = TensorView::from_slice(Shape::new([2])?, &weights)?;
    /// assert_eq!(view.as_slice::<bf16>()?, weights);
    /// assert_eq!(view.cast_to_vec::<f32>()?, [1.0, -1.0]);
    /// # Ok::<(), ndcast_tensor::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`cast`](Self::cast).
    pub fn cast_to_vec<T: Element>(&self) -> Result<Vec<T>, Error> {
        TensorCaster::new(Caster::new(self.dtype, T::DTYPE)?).to_vec(self)
    }

    /// A copy of the elements, in C order.
    ///
    /// # Errors
    /// If `T` is not this tensor's dtype, or the copy cannot be allocated.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>, Error> {
        self.check_dtype(T::DTYPE)?;
        self.cast_to_vec()
    }

    /// The elements in C order, without a copy.
    ///
    /// # Errors
    /// If `T` is not this tensor's dtype. With [`NeedsCopy`](crate::ErrorKind::NeedsCopy), unless
    /// the elements are contiguous in C order, in native byte order and aligned for `T`, and each
    /// `bool` is 0 or 1.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T], Error> {
        self.check_dtype(T::DTYPE)?;
        if self.shape().is_empty() {
            return Ok(&[]);
        }
        Ok(bytemuck::checked::try_cast_slice(self.dense_bytes()?).map_err(|error| {
            Reason::NeedsCopy(match error {
                CheckedCastError::InvalidBitPattern => "a bool is neither 0 nor 1",
                CheckedCastError::PodCastError(_) => "they are not aligned for their type",
            })
        })?)
    }

    /// The elements' bytes, if they are contiguous in C order and in native byte order.
    pub(crate) fn dense_bytes(&self) -> Result<&'a [u8], Error> {
        if !self.layout.is_contiguous(Order::C) {
            return Err(Reason::NeedsCopy("they are not contiguous in C order").into());
        }
        if self.is_swapped() {
            return Err(Reason::NeedsCopy("they are not in native byte order").into());
        }
        Ok(self.reached_bytes())
    }

    /// The bytes from the lowest element to the highest.
    pub(crate) fn reached_bytes(&self) -> &'a [u8] {
        let span = self.layout.span();
        &self.bytes[crate::source::byte_range(self.dtype, span.start, span.len())]
    }

    pub(crate) fn is_swapped(&self) -> bool {
        self.byte_order != ByteOrder::NATIVE && self.dtype.bits() > 8
    }

    pub(crate) fn check_dtype(&self, expected: DType) -> Result<(), Error> {
        check_dtype(expected, self.dtype)
    }
}

/// Leaves out the elements, of which there may be billions.
impl fmt::Debug for TensorView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TensorView")
            .field("dtype", &self.dtype)
            .field("layout", &self.layout)
            .field("byte_order", &self.byte_order)
            .finish_non_exhaustive()
    }
}

/// Whether two elements share a byte.
pub(crate) fn is_packed(dtype: DType) -> bool {
    dtype.bits() < 8
}

pub(crate) fn check_dtype(expected: DType, actual: DType) -> Result<(), Error> {
    if expected == actual { Ok(()) } else { Err(Reason::DType { expected, actual }.into()) }
}

/// Checks that elements of `dtype` can have this layout within `bytes`.
pub(crate) fn check_bounds(dtype: DType, layout: &Layout, bytes: &[u8]) -> Result<(), Error> {
    check_packing(dtype, layout)?;
    let (needed, actual) = (layout.span().end, bytes.len());
    if dtype.storage_len(needed).is_none_or(|len| len > actual) {
        return Err(Reason::Bounds { dtype, needed, actual }.into());
    }
    Ok(())
}

pub(crate) fn check_packing(dtype: DType, layout: &Layout) -> Result<(), Error> {
    if is_packed(dtype)
        && !(layout.is_contiguous(Order::C) && layout.span().start.is_multiple_of(2))
    {
        return Err(Reason::Packed(dtype).into());
    }
    Ok(())
}

pub(crate) fn storage_len(dtype: DType, count: usize) -> Result<usize, Error> {
    Ok(dtype.storage_len(count).ok_or(Reason::TooLarge { dtype, count })?)
}

pub(crate) fn check_len(dtype: DType, count: usize, bytes: &[u8]) -> Result<(), Error> {
    match (storage_len(dtype, count)?, bytes.len()) {
        (expected, actual) if expected == actual => Ok(()),
        (expected, actual) => Err(Reason::Length { dtype, count, expected, actual }.into()),
    }
}
