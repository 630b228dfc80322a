//! A tensor that owns its bytes.

use std::fmt;

use ndcast_dtype::{ByteOrder, DType, Element};
use ndcast_shape::{Layout, Order, Shape};

use crate::error::{Error, Reason};
use crate::view::{check_len, check_packing, storage_len};
use crate::{TensorView, TensorViewMut};

/// A dense tensor in C or Fortran order and native byte order, which owns its bytes.
///
/// ```
/// use ndcast_tensor::{DType, Shape, Tensor};
///
/// let tensor = Tensor::from_slice(Shape::new([2])?, &[1.5_f32, -2.0])?;
/// assert_eq!(tensor.cast(DType::F8E4M3Fn)?.bytes(), [0x3c, 0xc0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Two tensors are equal if their dtypes, layouts and bytes are.
#[derive(Clone, PartialEq, Eq)]
pub struct Tensor {
    dtype: DType,
    layout: Layout,
    bytes: Vec<u8>,
}

impl Tensor {
    /// Takes bytes that hold the elements in `order`, without copying them.
    ///
    /// # Errors
    /// Unless the bytes are exactly the storage of the shape. A four-bit dtype must be in C order.
    pub fn from_bytes(
        dtype: DType,
        shape: Shape,
        order: Order,
        bytes: Vec<u8>,
    ) -> Result<Self, Error> {
        check_len(dtype, shape.element_count(), &bytes)?;
        let layout = Layout::contiguous(shape, order);
        check_packing(dtype, &layout)?;
        Ok(Self { dtype, layout, bytes })
    }

    /// Copies elements that lie in C order.
    ///
    /// # Errors
    /// Unless there are exactly as many as the shape has.
    pub fn from_slice<T: Element>(shape: Shape, elements: &[T]) -> Result<Self, Error> {
        Self::from_bytes(T::DTYPE, shape, Order::C, bytemuck::cast_slice(elements).to_vec())
    }

    /// A tensor in C order whose bytes are all zero.
    ///
    /// # Errors
    /// If it cannot be allocated.
    pub fn zeros(dtype: DType, shape: Shape) -> Result<Self, Error> {
        let bytes = zeroed(dtype, shape.element_count())?;
        Self::from_bytes(dtype, shape, Order::C, bytes)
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

    /// The elements as they are stored.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The elements as they are stored, to change in place.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }

    /// Gives up the bytes, without copying them.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// A view of the whole tensor.
    pub fn view(&self) -> TensorView<'_> {
        TensorView {
            dtype: self.dtype,
            layout: self.layout.clone(),
            bytes: &self.bytes,
            byte_order: ByteOrder::NATIVE,
        }
    }

    /// A view through which to write the tensor, or a part of it.
    pub fn view_mut(&mut self) -> TensorViewMut<'_> {
        TensorViewMut { dtype: self.dtype, layout: self.layout.clone(), bytes: &mut self.bytes }
    }

    /// A new tensor of this dtype in C order, by the default rules.
    ///
    /// # Errors
    /// As [`TensorView::cast`].
    pub fn cast(&self, to: DType) -> Result<Self, Error> {
        self.view().cast(to)
    }

    /// A copy of the elements, in C order.
    ///
    /// # Errors
    /// As [`TensorView::to_vec`].
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>, Error> {
        self.view().to_vec()
    }
}

/// A shape can ask for any amount, so running out of memory is an error here.
fn zeroed(dtype: DType, count: usize) -> Result<Vec<u8>, Error> {
    let bytes = bytemuck::try_zeroed_vec(storage_len(dtype, count)?);
    Ok(bytes.map_err(|()| Reason::TooLarge { dtype, count })?)
}

/// Leaves out the elements, of which there may be billions.
impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tensor")
            .field("dtype", &self.dtype)
            .field("layout", &self.layout)
            .finish_non_exhaustive()
    }
}
