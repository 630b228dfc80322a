//! Conversions to and from the views of safetensors 0.8. Neither copies the elements.

use ndcast_dtype::ByteOrder;
use ndcast_shape::{Layout, Order, Shape};
use safetensors::tensor::TensorView as Theirs;

use crate::TensorView;
use crate::error::{Error, Reason};

/// Fails for the 6-bit floats.
///
/// ```
/// use ndcast_tensor::TensorView;
///
/// let theirs = safetensors::tensor::TensorView::new(safetensors::Dtype::F8_E4M3, vec![2], &[0x38, 0xc4])?;
/// assert_eq!(TensorView::try_from(&theirs)?.cast_to_vec::<f32>()?, [1.0, -3.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl<'a> TryFrom<&Theirs<'a>> for TensorView<'a> {
    type Error = Error;

    fn try_from(theirs: &Theirs<'a>) -> Result<Self, Error> {
        let layout = Layout::contiguous(Shape::new(theirs.shape())?, Order::C);
        let view = Self::new(theirs.dtype().try_into()?, layout, theirs.data())?;
        Ok(view.with_byte_order(ByteOrder::Little))
    }
}

/// As for a reference.
impl<'a> TryFrom<Theirs<'a>> for TensorView<'a> {
    type Error = Error;

    fn try_from(theirs: Theirs<'a>) -> Result<Self, Error> {
        Self::try_from(&theirs)
    }
}

/// Borrows elements that are contiguous in C order and little-endian, of a dtype that the format
/// has. Four-bit elements must be even in number.
impl<'a> TryFrom<&TensorView<'a>> for Theirs<'a> {
    type Error = Error;

    fn try_from(view: &TensorView<'a>) -> Result<Self, Error> {
        let (dtype, shape) = (view.dtype(), view.shape());
        // The length is right, so a partial byte is all that they can refuse.
        let theirs = Self::new(dtype.try_into()?, shape.extents().to_vec(), view.dense_bytes()?);
        Ok(theirs.map_err(|_| Reason::PartialByte { dtype, count: shape.element_count() })?)
    }
}
