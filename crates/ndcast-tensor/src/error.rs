//! The crate's one error type.

use ndcast_dtype::DType;
use ndcast_shape::Shape;

/// Why a tensor could not be made or cast.
///
/// ```
/// use ndcast_tensor::{Caster, DType, ErrorKind, Overflow, Shape, TensorCaster, TensorView};
///
/// let view = TensorView::from_slice(Shape::new([3])?, &[1_i32, 300, 2])?;
/// let strict = Caster::new(DType::I32, DType::U8)?.overflow(Overflow::Error);
/// let error = TensorCaster::new(strict).to_tensor(&view).unwrap_err();
/// assert_eq!((error.kind(), error.index()), (ErrorKind::OutOfRange, Some(1)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Reason);

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A buffer is not as long as the shape or the layout needs.
    Length,
    /// The tensor's dtype is not the one that was asked for.
    DTypeMismatch,
    /// The dtype or the cast does not exist, or the dtype cannot have the layout.
    Unsupported,
    /// A value is out of the target's range, under [`Overflow::Error`](crate::Overflow::Error).
    OutOfRange,
    /// A value would change, in an exact cast.
    Inexact,
    /// The result is too large to allocate.
    TooLarge,
    /// The elements cannot be borrowed in the form that was asked for, but can be copied.
    NeedsCopy,
    /// A shape or a layout is not valid, or a source and its target differ in shape.
    Shape,
    /// Two elements of a target lie at one position.
    Overlap,
}

#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Reason {
    #[error("{count} elements of {dtype} take {expected} bytes, but the buffer has {actual}")]
    Length { dtype: DType, count: usize, expected: usize, actual: usize },
    #[error("the layout reaches {needed} elements of {dtype} into a buffer of only {actual} bytes")]
    Bounds { dtype: DType, needed: usize, actual: usize },
    #[error("expected a tensor of {expected}, but this holds {actual}")]
    DType { expected: DType, actual: DType },
    #[error("a tensor of {0} must be contiguous in C order, and start at a whole byte")]
    Packed(DType),
    #[error("{count} elements of {dtype} do not fit in memory")]
    TooLarge { dtype: DType, count: usize },
    #[error("the elements cannot be borrowed, because {0}")]
    NeedsCopy(&'static str),
    #[error(transparent)]
    Cast(ndcast_kernels::Error),
    #[error("the source has shape {}, but the target has shape {}", .0[0], .0[1])]
    Shapes(Box<[Shape; 2]>),
    #[error("the target's strides put two elements at position {0}")]
    Overlap(usize),
    #[cfg(feature = "safetensors_0_8")]
    #[error("safetensors cannot hold {count} elements of {dtype}, which end inside a byte")]
    PartialByte { dtype: DType, count: usize },
    #[error(transparent)]
    ShapeLayer(ndcast_shape::Error),
    #[error(transparent)]
    DTypeLayer(ndcast_dtype::Error),
}

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        use ndcast_kernels::ErrorKind as Cast;
        match &self.0 {
            Reason::Length { .. } | Reason::Bounds { .. } => ErrorKind::Length,
            Reason::DType { .. } => ErrorKind::DTypeMismatch,
            Reason::Packed(_) | Reason::DTypeLayer(_) => ErrorKind::Unsupported,
            #[cfg(feature = "safetensors_0_8")]
            Reason::PartialByte { .. } => ErrorKind::Unsupported,
            Reason::Overlap(_) => ErrorKind::Overlap,
            Reason::Shapes(_) => ErrorKind::Shape,
            Reason::ShapeLayer(error) => match error.kind() {
                ndcast_shape::ErrorKind::NeedsCopy => ErrorKind::NeedsCopy,
                _ => ErrorKind::Shape,
            },
            Reason::TooLarge { .. } => ErrorKind::TooLarge,
            Reason::NeedsCopy(_) => ErrorKind::NeedsCopy,
            Reason::Cast(error) => match error.kind() {
                Cast::Length => ErrorKind::Length,
                Cast::DTypeMismatch => ErrorKind::DTypeMismatch,
                Cast::TooLarge => ErrorKind::TooLarge,
                Cast::OutOfRange => ErrorKind::OutOfRange,
                Cast::Inexact => ErrorKind::Inexact,
                _ => ErrorKind::Unsupported,
            },
        }
    }

    /// The first element that was refused, counted in C order over the source's shape, whatever
    /// its strides, the target's order and the number of threads.
    pub fn index(&self) -> Option<u64> {
        self.cast_error()?.index()
    }

    /// The kernels' own error, if they refused. It has the same index, and the element's value.
    pub fn cast_error(&self) -> Option<&ndcast_kernels::Error> {
        match &self.0 {
            Reason::Cast(error) => Some(error),
            _ => None,
        }
    }
}

impl From<Reason> for Error {
    #[cold]
    fn from(reason: Reason) -> Self {
        Self(reason)
    }
}

impl From<ndcast_kernels::Error> for Error {
    fn from(error: ndcast_kernels::Error) -> Self {
        Reason::Cast(error).into()
    }
}

impl From<ndcast_shape::Error> for Error {
    fn from(error: ndcast_shape::Error) -> Self {
        Reason::ShapeLayer(error).into()
    }
}

impl From<ndcast_dtype::Error> for Error {
    fn from(error: ndcast_dtype::Error) -> Self {
        Reason::DTypeLayer(error).into()
    }
}
