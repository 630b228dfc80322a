//! An array of either framework, as memory and a description of it.

use ndcast::DType;
use ndcast::dtype::ByteOrder;
use ndcast::shape::{Layout, Order, Shape};

use smallvec::SmallVec;

use crate::buffer::Memory;

/// A short cast has no time to allocate.
pub(crate) type PerAxis<T> = SmallVec<[T; 4]>;

pub(crate) struct Array<'py> {
    pub(crate) elements: Elements,
    pub(crate) memory: Memory<'py>,
}

/// What an array's elements are, and where each is in its memory.
pub(crate) struct Elements {
    pub(crate) dtype: DType,
    pub(crate) byte_order: ByteOrder,
    pub(crate) shape: Shape,
    /// In bytes. NumPy's need not be multiples of the item size.
    strides: PerAxis<isize>,
}

/// The bytes that an element takes. `ml_dtypes` gives a whole one to four bits.
pub(crate) fn item_size(dtype: DType) -> usize {
    (dtype.bits() as usize).div_ceil(8)
}

impl Elements {
    pub(crate) fn new(
        dtype: DType,
        byte_order: ByteOrder,
        shape: Shape,
        strides: &[isize],
    ) -> Self {
        Self { dtype, byte_order, shape, strides: strides.into() }
    }

    /// Those of a layout in elements, in native byte order.
    pub(crate) fn of_layout(dtype: DType, layout: &Layout) -> Self {
        let size = item_size(dtype).cast_signed();
        let strides = layout.strides().iter().map(|stride| stride.saturating_mul(size)).collect();
        Self { dtype, byte_order: ByteOrder::NATIVE, shape: layout.shape().clone(), strides }
    }

    /// Whether the memory is just the elements, in C order and as the kernels take them.
    pub(crate) fn is_dense(&self) -> bool {
        let mut step = item_size(self.dtype);
        let is_in_order = self.axes().rev().all(|(extent, stride)| {
            let is_next = extent == 1 || stride == step.cast_signed();
            step = step.saturating_mul(extent);
            is_next
        });
        is_in_order && self.byte_order == ByteOrder::NATIVE && self.dtype.bits() >= 8
    }

    /// The layout in elements, unless they have four bits or do not lie a whole number apart.
    pub(crate) fn layout(&self) -> Option<Layout> {
        let size = item_size(self.dtype).cast_signed();
        let in_elements = |(extent, stride): (usize, isize)| {
            (extent <= 1 || stride % size == 0).then(|| stride / size)
        };
        let strides: Option<Vec<_>> = self.axes().map(in_elements).collect();
        from_lowest(self.shape.clone(), &strides.filter(|_| self.dtype.bits() >= 8)?).ok()
    }

    /// The layout in bytes, with one more axis for those of an element.
    pub(crate) fn byte_layout(&self) -> Result<Layout, ndcast::shape::Error> {
        let shape = Shape::new([self.shape.extents(), &[item_size(self.dtype)]].concat())?;
        from_lowest(shape, &[&self.strides[..], &[1]].concat())
    }

    fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> {
        self.shape.extents().iter().copied().zip(self.strides.iter().copied())
    }
}

/// The layout whose lowest element is at position 0.
fn from_lowest(shape: Shape, strides: &[isize]) -> Result<Layout, ndcast::shape::Error> {
    if shape.is_empty() {
        return Ok(Layout::contiguous(shape, Order::C));
    }
    let backward = shape.extents().iter().zip(strides).filter(|(_, stride)| **stride < 0);
    let offset = backward.map(|(extent, stride)| (extent - 1) * stride.unsigned_abs()).sum();
    Layout::new(shape, strides, offset)
}
