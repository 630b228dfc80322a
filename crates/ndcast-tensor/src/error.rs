//! The crate's one error type.

use ndcast_dtype::DType;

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
    /// The cast does not exist, or the dtype cannot have the layout.
    Unsupported,
    /// A value is out of the target's range, under [`Overflow::Error`](crate::Overflow::Error).
    OutOfRange,
    /// A value would change, in an exact cast.
    Inexact,
    /// The result is too large to allocate.
    TooLarge,
    /// The elements cannot be borrowed in the form that was asked for, but can be copied.
    NeedsCopy,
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
    #[cfg(feature = "ndarray_0_17")]
    #[error("the elements cannot be borrowed, because {0}")]
    NeedsCopy(&'static str),
    #[error(transparent)]
    Cast(ndcast_kernels::Error),
}

impl Error {
    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        use ndcast_kernels::ErrorKind as Cast;
        match &self.0 {
            Reason::Length { .. } | Reason::Bounds { .. } => ErrorKind::Length,
            Reason::DType { .. } => ErrorKind::DTypeMismatch,
            Reason::Packed(_) => ErrorKind::Unsupported,
            Reason::TooLarge { .. } => ErrorKind::TooLarge,
            #[cfg(feature = "ndarray_0_17")]
            Reason::NeedsCopy(_) => ErrorKind::NeedsCopy,
            Reason::Cast(error) => match error.kind() {
                Cast::Length => ErrorKind::Length,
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
