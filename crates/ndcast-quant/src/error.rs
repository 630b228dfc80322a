//! Why a scaled cast was refused.

use ndcast_dtype::DType;

/// A request that cannot be met, a buffer of the wrong length, or a value that cannot be cast.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(transparent)]
pub struct Error(pub(crate) Cause);

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A dtype, a width or a block type cannot be used in this way.
    Unsupported,
    /// A shape, an axis or a block size does not describe a grid of scales.
    Shape,
    /// A buffer's length does not suit the count. Nothing was written.
    Length,
    /// A value to encode is NaN or infinite.
    NotFinite,
    /// A value cannot be encoded with its scale, zero point or bias, or an importance is negative
    /// or not finite.
    BadScale,
    /// A decoded value is out of the target's range, or a value is too large for a block's scale.
    OutOfRange,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{role} cannot be {dtype}; expected {expected}")]
    DType { role: &'static str, dtype: DType, expected: &'static str },
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("there is no block decoder for the GGUF type {0}")]
    NoBlockDecoder(&'static str),
    #[error("there is no block encoder for the GGUF type {0}")]
    NoBlockEncoder(&'static str),
    #[error("the GGUF type {0} has no big-endian form")]
    NoBigEndian(&'static str),
    #[error("{0}")]
    Shape(&'static str),
    #[error("there is no axis {axis} in a shape of rank {rank}")]
    Axis { axis: isize, rank: usize },
    #[error("the importance has {columns} columns, but a row of {to} is blocks of {block_len}")]
    ImportanceLength { columns: usize, to: &'static str, block_len: usize },
    #[error("the importance of column {column} is {value}; expected a finite number, 0 or more")]
    BadImportance { column: usize, value: f32 },
    #[error("the {role} have {actual} bytes, but {count} of {bits} bits each take {expected}")]
    Length { role: &'static str, count: usize, bits: u32, expected: u128, actual: usize },
    #[error("{len} bytes of {role} are not a whole number of {size}-byte units")]
    Ragged { role: &'static str, len: usize, size: usize },
    #[error("the value at index {index} is {value}, which cannot be encoded")]
    NotFinite { index: u64, value: f64 },
    #[error("the value at index {index} cannot be encoded with a {role} of {value}")]
    BadScale { index: u64, role: &'static str, value: f64 },
    #[error("the value at index {index} decodes to {value:e}, which is out of range for {to}")]
    OutOfRange { index: u64, value: f64, to: DType },
    #[error("the value at index {index} is {value:e}, but {to} holds magnitudes up to {limit:e}")]
    TooLarge { index: u64, value: f32, to: &'static str, limit: f32 },
}

impl Error {
    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        match self.0 {
            Cause::DType { .. }
            | Cause::Unsupported(_)
            | Cause::NoBlockDecoder(_)
            | Cause::NoBlockEncoder(_)
            | Cause::NoBigEndian(_) => ErrorKind::Unsupported,
            Cause::Shape(_) | Cause::Axis { .. } | Cause::ImportanceLength { .. } => {
                ErrorKind::Shape
            }
            Cause::Length { .. } | Cause::Ragged { .. } => ErrorKind::Length,
            Cause::NotFinite { .. } => ErrorKind::NotFinite,
            Cause::BadScale { .. } | Cause::BadImportance { .. } => ErrorKind::BadScale,
            Cause::OutOfRange { .. } | Cause::TooLarge { .. } => ErrorKind::OutOfRange,
        }
    }

    /// The index of the first element that was refused, in C order.
    pub fn index(&self) -> Option<u64> {
        match self.0 {
            Cause::NotFinite { index, .. }
            | Cause::BadScale { index, .. }
            | Cause::OutOfRange { index, .. }
            | Cause::TooLarge { index, .. } => Some(index),
            _ => None,
        }
    }

    /// Adds `start` to the [`index`](Self::index), if there is one, for a piece that starts there.
    #[must_use]
    pub fn offset_by(mut self, start: usize) -> Self {
        if let Cause::NotFinite { index, .. }
        | Cause::BadScale { index, .. }
        | Cause::OutOfRange { index, .. }
        | Cause::TooLarge { index, .. } = &mut self.0
        {
            *index = index.saturating_add(start as u64);
        }
        self
    }
}

/// Checks that a buffer of `actual` bytes holds exactly `count` items of `bits` bits.
pub(crate) fn check_length(
    role: &'static str,
    bits: u32,
    count: usize,
    actual: usize,
) -> Result<(), Error> {
    let expected = (count as u128 * u128::from(bits)).div_ceil(8);
    if expected == actual as u128 {
        return Ok(());
    }
    Err(Error(Cause::Length { role, count, bits, expected, actual }))
}

/// The number of `size`-byte units in `len` bytes, if it is whole.
pub(crate) fn whole_units(role: &'static str, len: usize, size: usize) -> Result<usize, Error> {
    if len.is_multiple_of(size) {
        Ok(len / size)
    } else {
        Err(Error(Cause::Ragged { role, len, size }))
    }
}

/// Checks that an importance is one or more blocks of the type `to`, with no negative weight.
pub(crate) fn check_importance(
    columns: &[f32],
    to: &'static str,
    block_len: usize,
) -> Result<(), Error> {
    if columns.is_empty() || !columns.len().is_multiple_of(block_len) {
        return Err(Error(Cause::ImportanceLength { columns: columns.len(), to, block_len }));
    }
    match columns.iter().position(|it| !(0.0..=f32::MAX).contains(it)) {
        Some(column) => Err(Error(Cause::BadImportance { column, value: columns[column] })),
        None => Ok(()),
    }
}

/// Refuses `dtype` in this role unless it is `allowed`.
pub(crate) fn check_dtype(
    role: &'static str,
    dtype: DType,
    allowed: bool,
    expected: &'static str,
) -> Result<(), Error> {
    if allowed { Ok(()) } else { Err(Error(Cause::DType { role, dtype, expected })) }
}

/// Refuses a dtype that is not `f32`, `f16` or `bf16`.
pub(crate) fn check_wide(role: &'static str, dtype: DType) -> Result<(), Error> {
    let wide = matches!(dtype, DType::F32 | DType::F16 | DType::BF16);
    check_dtype(role, dtype, wide, "f32, f16 or bf16")
}

/// Refuses a dtype that is not a number of 4 or 8 bits.
pub(crate) fn check_narrow(dtype: DType) -> Result<(), Error> {
    check_dtype(
        "codes",
        dtype,
        dtype.bits() <= 8 && dtype != DType::Bool,
        "a number of 4 or 8 bits",
    )
}
