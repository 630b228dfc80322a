//! Conversions to and from ndarray 0.17. They are trait impls, so that a later version's can stand
//! beside them.

use ndarray::{ArrayBase, ArrayD, ArrayView, ArrayViewD, Data, Dimension, IxDyn, ShapeBuilder};
use ndcast_dtype::Element;
use ndcast_shape::{Layout, Order, Shape};

use crate::error::{Error, Reason};
use crate::{Tensor, TensorView};

const SAME_LIMITS: &str = "ndarray and ndcast limit shapes and strides alike";

/// Borrows an array whose elements are contiguous in memory, in any order of axes and directions.
///
/// ```
/// use ndarray::{ArrayD, array};
/// use ndcast_tensor::{DType, TensorView};
///
/// let matrix = array![[1.5_f32, 2.5], [3.5, 4.5]];
/// let cast = TensorView::try_from(matrix.t())?.cast(DType::I8)?;
/// assert_eq!(ArrayD::<i8>::try_from(&cast)?, array![[1, 3], [2, 4]].into_dyn());
/// # Ok::<(), ndcast_tensor::Error>(())
/// ```
///
/// An array with gaps is refused, since what lies in them may be borrowed by someone else. View the
/// whole array and slice its layout, or copy it with `Tensor::from`.
impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for TensorView<'a> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self, Error> {
        let shape = Shape::new(array.shape()).expect(SAME_LIMITS);
        if shape.is_empty() {
            return Self::from_slice::<T>(shape, &[]);
        }
        let elements =
            array.to_slice_memory_order().ok_or(Reason::NeedsCopy("they have gaps or repeats"))?;
        let offset = (array.as_ptr().addr() - elements.as_ptr().addr()) / size_of::<T>();
        let layout = Layout::new(shape, array.strides(), offset).expect(SAME_LIMITS);
        Self::new(T::DTYPE, layout, bytemuck::cast_slice(elements))
    }
}

/// Copies any array, in C order.
impl<T: Element, S: Data<Elem = T>, D: Dimension> From<&ArrayBase<S, D>> for Tensor {
    fn from(array: &ArrayBase<S, D>) -> Self {
        let shape = Shape::new(array.shape()).expect(SAME_LIMITS);
        let dense = array.as_standard_layout();
        let elements = dense.as_slice().expect("the layout is standard");
        Self::from_slice(shape, elements).expect("an array has as many elements as its shape")
    }
}

/// Borrows elements that are of dtype `T`, aligned and in native byte order, under any strides.
impl<'a, T: Element> TryFrom<&TensorView<'a>> for ArrayViewD<'a, T> {
    type Error = Error;

    fn try_from(view: &TensorView<'a>) -> Result<Self, Error> {
        view.check_dtype(T::DTYPE)?;
        let (extents, strides) = (view.shape().extents(), view.layout().strides());
        if view.shape().is_empty() {
            return Ok(Self::from_shape(extents, &[]).expect(SAME_LIMITS));
        }
        if view.is_swapped() {
            return Err(Reason::NeedsCopy("they are not in native byte order").into());
        }
        let elements = bytemuck::checked::try_cast_slice(view.reached_bytes())
            .map_err(|_| Reason::NeedsCopy("they are misaligned, or a bool is neither 0 nor 1"))?;
        let step = |(&extent, &stride): (_, &isize)| {
            if extent == 1 { 0 } else { stride.cast_unsigned() }
        };
        let strides = Vec::from_iter(extents.iter().zip(strides).map(step));
        Ok(Self::from_shape(IxDyn(extents).strides(IxDyn(&strides)), elements).expect(SAME_LIMITS))
    }
}

/// Copies elements that are of dtype `T`. Fortran order is kept, and any other layout becomes C.
impl<T: Element> TryFrom<&TensorView<'_>> for ArrayD<T> {
    type Error = Error;

    fn try_from(view: &TensorView<'_>) -> Result<Self, Error> {
        let layout = view.layout();
        let fortran = layout.is_contiguous(Order::Fortran) && !layout.is_contiguous(Order::C);
        let elements =
            if fortran { view.with_layout(layout.transpose())?.to_vec()? } else { view.to_vec()? };
        Ok(Self::from_shape_vec(IxDyn(view.shape().extents()).set_f(fortran), elements)
            .expect(SAME_LIMITS))
    }
}

/// Copies elements that are of dtype `T`, in the tensor's order.
impl<T: Element> TryFrom<&Tensor> for ArrayD<T> {
    type Error = Error;

    fn try_from(tensor: &Tensor) -> Result<Self, Error> {
        Self::try_from(&tensor.view())
    }
}
