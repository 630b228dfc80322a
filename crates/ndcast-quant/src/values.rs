//! Borrowed numbers whose dtype is known at run time.

use core::ops::Range;

use bytemuck::Pod;
use ndcast_dtype::{DType, Element};
use ndcast_kernels::{Backend, Caster, Overflow};

/// Numbers of some dtype, in native byte order and at any alignment.
#[derive(Clone, Copy, Debug)]
pub struct Values<'a> {
    pub(crate) dtype: DType,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Values<'a> {
    /// Takes `bytes` as elements of `dtype`.
    pub const fn new(dtype: DType, bytes: &'a [u8]) -> Self {
        Self { dtype, bytes }
    }

    /// Borrows a typed slice.
    pub fn of<T: Element>(elements: &'a [T]) -> Self {
        Self::new(T::DTYPE, bytemuck::cast_slice(elements))
    }

    /// Fills `dst` with the elements from `start` on. The dtype must be real.
    pub(crate) fn read<T: Element + Pod>(&self, backend: Backend, start: usize, dst: &mut [T]) {
        let (mut start, mut dst) = (start, dst);
        let caster = caster(self.dtype, T::DTYPE, backend);
        if self.dtype.bits() == 4 && start % 2 == 1 && !dst.is_empty() {
            let (first, rest) = dst.split_at_mut(1);
            cast(caster, &[self.bytes[start / 2] >> 4], bytemuck::cast_slice_mut(first), 1);
            (start, dst) = (start + 1, rest);
        }
        let count = dst.len();
        if count > 0 {
            let src = &self.bytes[span(self.dtype.bits(), start, count)];
            cast(caster, src, bytemuck::cast_slice_mut(dst), count);
        }
    }
}

/// The bytes that hold `count` elements from `start` on, which must be at the start of a byte.
pub(crate) fn span(bits: u32, start: usize, count: usize) -> Range<usize> {
    match bits as usize / 8 {
        0 => start / 2..(start + count).div_ceil(2),
        size => start * size..(start + count) * size,
    }
}

/// A cast between two real dtypes.
pub(crate) fn caster(from: DType, to: DType, backend: Backend) -> Caster {
    Caster::new(from, to).expect("real dtypes cast to each other").backend(backend)
}

/// A cast from a float that rounds to nearest and saturates.
pub(crate) fn saturating(from: DType, to: DType, backend: Backend) -> Caster {
    let caster = caster(from, to, backend).overflow(Overflow::Saturate);
    // Only `f8e8m0` lacks this mode, and it rounds to nearest in its own way.
    caster.rounding(ndcast_kernels::Rounding::NearestEven).unwrap_or(caster)
}

/// Runs a cast that refuses no value, on buffers of the right lengths.
pub(crate) fn cast(caster: Caster, src: &[u8], dst: &mut [u8], count: usize) {
    caster.run(src, dst, count).expect("the lengths were checked");
}
