//! Why a cast was refused.

use ndcast_dtype::DType;

use crate::{Rounding, Value};

/// A request that cannot be met, a buffer of the wrong length, or a value that does not fit.
///
/// ```
/// use ndcast_dtype::DType;
/// use ndcast_kernels::{Caster, ErrorKind, Overflow};
///
/// let caster = Caster::new(DType::I64, DType::I32)?.overflow(Overflow::Error);
/// let error = caster.run_slice(&[5_i64, 3_000_000_000], &mut [0_i32; 2]).unwrap_err();
/// assert_eq!((error.kind(), error.index()), (ErrorKind::OutOfRange, Some(1)));
/// assert_eq!(error.to_string(), "3000000000 (i64) at index 1 is out of range for i32");
/// # Ok::<(), ndcast_kernels::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(crate) Cause);

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such cast, rounding or transposition for these dtypes.
    Unsupported,
    /// A slice's element type is not the caster's dtype.
    DTypeMismatch,
    /// A buffer's length does not suit the count. Nothing was written.
    Length,
    /// A value is out of the target's range.
    OutOfRange,
    /// A value would be rounded, in a cast that must be exact.
    Inexact,
    /// The text is not the name of a choice.
    UnknownName,
    /// The result is too large to allocate.
    TooLarge,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("there is no cast from {from} to {to}: complex dtypes cast only to each other")]
    NoCast { from: DType, to: DType },
    #[error("the cast from {from} to {to} has no {rounding} rounding")]
    NoRounding { from: DType, to: DType, rounding: Rounding },
    #[error("{0} cannot be transposed: its elements share bytes")]
    Packed(DType),
    #[error("the {side} holds {actual}, but the cast is for {expected}")]
    DTypeMismatch { side: Side, expected: DType, actual: DType },
    #[error("the {side} has {actual} bytes, but {count} elements of {dtype} take {expected}")]
    Length { side: Side, dtype: DType, count: usize, expected: u128, actual: usize },
    #[error("the source has {src} elements, but the target has {dst}")]
    Counts { src: usize, dst: usize },
    #[error("{len} bytes are not a whole number of {dtype} elements")]
    Ragged { dtype: DType, len: usize },
    #[error("the {side} has {len} bytes, too few for {rows} rows of {cols} with stride {stride}")]
    Matrix { side: Side, len: usize, rows: usize, cols: usize, stride: usize },
    #[error("the target's rows of {cols} overlap, since its stride is {stride}")]
    Overlap { cols: usize, stride: usize },
    #[error("{value} ({}) at index {index} is out of range for {to}", value.dtype())]
    OutOfRange { index: u64, value: Value, to: DType },
    #[error("{value} ({}) at index {index} is not exact in {to}", value.dtype())]
    Inexact { index: u64, value: Value, to: DType },
    #[cfg(feature = "alloc")]
    #[error("{count} elements of {dtype} do not fit in memory")]
    TooLarge { dtype: DType, count: usize },
    #[error("unknown {what}; expected {expected}")]
    UnknownName { what: &'static str, expected: &'static str },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Side {
    #[error("source")]
    Source,
    #[error("target")]
    Target,
    #[error("buffer")]
    Shared,
}

impl Error {
    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        match self.0 {
            Cause::NoCast { .. } | Cause::NoRounding { .. } | Cause::Packed(_) => {
                ErrorKind::Unsupported
            }
            Cause::DTypeMismatch { .. } => ErrorKind::DTypeMismatch,
            Cause::Length { .. }
            | Cause::Counts { .. }
            | Cause::Ragged { .. }
            | Cause::Matrix { .. }
            | Cause::Overlap { .. } => ErrorKind::Length,
            Cause::OutOfRange { .. } => ErrorKind::OutOfRange,
            Cause::Inexact { .. } => ErrorKind::Inexact,
            Cause::UnknownName { .. } => ErrorKind::UnknownName,
            #[cfg(feature = "alloc")]
            Cause::TooLarge { .. } => ErrorKind::TooLarge,
        }
    }

    /// The index of the first value that was refused.
    pub fn index(&self) -> Option<u64> {
        match self.0 {
            Cause::OutOfRange { index, .. } | Cause::Inexact { index, .. } => Some(index),
            _ => None,
        }
    }

    /// The first value that was refused, as the source has it.
    pub fn value(&self) -> Option<Value> {
        match self.0 {
            Cause::OutOfRange { value, .. } | Cause::Inexact { value, .. } => Some(value),
            _ => None,
        }
    }

    /// Replaces the [`index`](Self::index), if there is one, for a caller that casts in pieces.
    #[must_use]
    pub fn with_index(mut self, new: u64) -> Self {
        if let Cause::OutOfRange { index, .. } | Cause::Inexact { index, .. } = &mut self.0 {
            *index = new;
        }
        self
    }

    /// Adds `start` to the [`index`](Self::index), if there is one.
    ///
    /// When an array is cast in parts, this turns an index in the part that begins at element
    /// `start` into an index in the whole array. The sum saturates at `u64::MAX`.
    ///
    /// ```
    /// use ndcast_kernels::{Caster, DType, Overflow};
    ///
    /// let values = [1_i32, 2, 3, 300];
    /// let caster = Caster::new(DType::I32, DType::U8)?.overflow(Overflow::Error);
    /// let error = caster.run_slice(&values[2..], &mut [0_u8; 2]).unwrap_err();
    /// assert_eq!(error.index(), Some(1));
    /// assert_eq!(error.offset_by(2).index(), Some(3));
    ///
    /// let wrong_length = caster.run_slice(&values, &mut [0_u8; 2]).unwrap_err();
    /// assert_eq!(wrong_length.offset_by(2).index(), None);
    /// # Ok::<(), ndcast_kernels::Error>(())
    /// ```
    #[must_use]
    pub fn offset_by(self, start: usize) -> Self {
        match self.index() {
            Some(index) => self.with_index(index.saturating_add(start as u64)),
            None => self,
        }
    }
}

/// Checks that a buffer of `actual` bytes holds exactly `count` elements.
#[inline]
pub(crate) fn check_length(
    side: Side,
    dtype: DType,
    count: usize,
    actual: usize,
) -> Result<(), Error> {
    if dtype.storage_len(count) == Some(actual) {
        return Ok(());
    }
    let expected = (count as u128 * u128::from(dtype.bits())).div_ceil(8);
    Err(Error(Cause::Length { side, dtype, count, expected, actual }))
}
