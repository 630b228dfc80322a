//! Fetching a source's elements by position.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_kernels::Error;

use crate::TensorView;

/// The bytes of `count` elements from `first` on, which must be even for a four-bit dtype.
pub(crate) fn byte_range(dtype: DType, first: usize, count: usize) -> Range<usize> {
    let len = |count| dtype.storage_len(count).expect("the elements lie in a buffer");
    len(first)..len(first + count)
}

/// A view's bytes, without its layout.
#[derive(Clone, Copy)]
pub(crate) struct ViewBytes<'a> {
    pub(crate) dtype: DType,
    pub(crate) bytes: &'a [u8],
    pub(crate) swapped: bool,
}

impl<'a> ViewBytes<'a> {
    pub(crate) fn new(view: &TensorView<'a>) -> Self {
        Self { dtype: view.dtype(), bytes: view.bytes(), swapped: view.is_swapped() }
    }

    /// The bytes of one element; 0 for a four-bit dtype.
    pub(crate) fn size(&self) -> usize {
        self.dtype.bits() as usize / 8
    }

    /// Fills `out` with the elements at `position`, `position + stride` and so on.
    pub(crate) fn gather(&self, position: usize, stride: isize, out: &mut [u8]) {
        match self.size() {
            0 => unreachable!("four-bit elements are read in place"),
            size if stride == 1 => out.copy_from_slice(&self.bytes[position * size..][..out.len()]),
            1 => gather::<1>(self.bytes, position, stride, out),
            2 => gather::<2>(self.bytes, position, stride, out),
            4 => gather::<4>(self.bytes, position, stride, out),
            8 => gather::<8>(self.bytes, position, stride, out),
            16 => gather::<16>(self.bytes, position, stride, out),
            size => unreachable!("no dtype has {size} bytes"),
        }
    }

    /// Puts gathered elements in native byte order.
    pub(crate) fn make_native(&self, gathered: &mut [u8]) -> Result<(), Error> {
        if self.swapped {
            ndcast_kernels::swap_bytes(self.dtype, gathered)?;
        }
        Ok(())
    }
}

fn gather<const N: usize>(bytes: &[u8], mut position: usize, stride: isize, out: &mut [u8]) {
    let elements = bytes.as_chunks::<N>().0;
    for slot in out.as_chunks_mut::<N>().0 {
        *slot = elements[position];
        position = position.wrapping_add_signed(stride);
    }
}

/// A reusable buffer for gathered elements, aligned to a cache line.
pub(crate) struct StagingBuffer(Vec<u8>);

pub(crate) const CACHE_LINE: usize = 64;

impl StagingBuffer {
    pub(crate) const EMPTY: Self = Self(Vec::new());

    /// Borrows `len` bytes with unspecified contents, growing the buffer if needed.
    pub(crate) fn take(&mut self, len: usize) -> &mut [u8] {
        if self.0.len() < len + CACHE_LINE {
            self.0 = vec![0; len + CACHE_LINE];
        }
        let skip = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        &mut self.0[skip..][..len]
    }
}
