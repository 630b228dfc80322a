//! A tensor's elements as numbers, for arithmetic on them.

use ndcast_dtype::{DType, Element};
use ndcast_kernels::Caster;

use crate::error::Result;

/// Some consecutive real numbers. A complex element is two of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reals<'b> {
    /// That of the numbers.
    pub dtype: DType,
    /// In the host's byte order.
    pub bytes: &'b [u8],
    /// How many there are.
    pub count: usize,
}

impl Reals<'_> {
    /// The nearest `T` to each. An `f64` is the number itself, unless that is a 64-bit integer.
    ///
    /// # Errors
    /// If there is no such cast.
    pub fn widen<T: Element>(self, wide: &mut Vec<T>) -> Result<&[T]> {
        wide.clear();
        Caster::new(self.dtype, T::DTYPE)?.append_into(self.bytes, wide, self.count)?;
        Ok(wide)
    }

    /// The numbers themselves if they are 64-bit integers, and otherwise none.
    pub fn long_integers(self) -> impl Iterator<Item = i128> {
        let long = matches!(self.dtype, DType::I64 | DType::U64);
        let (words, _) = if long { self.bytes } else { &[] }.as_chunks();
        words.iter().map(move |&word| match self.dtype {
            DType::I64 => i64::from_ne_bytes(word).into(),
            _ => u64::from_ne_bytes(word).into(),
        })
    }
}

/// The size in bytes of `count` elements that are in memory.
pub fn byte_len(dtype: DType, count: usize) -> usize {
    (count * dtype.bits() as usize).div_ceil(8)
}
