//! Output that may not be initialised yet.
//!
//! Every function in this crate that takes an [`Output`] writes only initialised bytes to it, and
//! never reads it. Those that cast write all of it.

use core::mem::MaybeUninit;

use bytemuck::Pod;
use ndcast_dtype::Element;

/// Bytes to be written.
pub(crate) type Output = [MaybeUninit<u8>];

/// The bytes of `elements`, to be overwritten.
///
/// # Safety
///
/// Only valid values of `T` may be written.
#[inline]
pub(crate) unsafe fn element_output<T: Element>(elements: &mut [T]) -> &mut Output {
    // SAFETY: the result covers exactly the borrowed memory, and bytes need no alignment.
    unsafe { core::slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) }
}

/// The bytes of a `Vec`'s spare room.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) fn spare_output<T>(room: &mut [MaybeUninit<T>]) -> &mut Output {
    // SAFETY: the result covers exactly the borrowed memory, which may hold anything.
    unsafe { core::slice::from_raw_parts_mut(room.as_mut_ptr().cast(), size_of_val(room)) }
}

/// Initialised bytes, to be overwritten.
#[inline]
pub(crate) fn output(bytes: &mut [u8]) -> &mut Output {
    // SAFETY: this crate writes only initialised bytes, and every one of those is a valid `u8`.
    unsafe { element_output(bytes) }
}

/// Output that has been written.
///
/// # Safety
///
/// Every byte must have been written.
#[inline]
pub(crate) unsafe fn written(output: &Output) -> &[u8] {
    // SAFETY: the types have one layout, and the caller vouches for the contents.
    unsafe { core::slice::from_raw_parts(output.as_ptr().cast(), output.len()) }
}

/// Copies `src` to `dst`, which has the same length.
#[inline(always)]
pub(crate) fn copy(src: &[u8], dst: &mut Output) {
    assert_eq!(src.len(), dst.len());
    // SAFETY: the lengths are equal, and a shared and an exclusive borrow cannot overlap.
    unsafe { core::ptr::copy_nonoverlapping(src.as_ptr(), dst.as_mut_ptr().cast(), src.len()) }
}

/// Reads a value from the start of `src`.
#[inline(always)]
pub(crate) fn read<T: Pod>(src: &[u8]) -> T {
    let src = &src[..size_of::<T>()];
    // SAFETY: the slice is as long as a `T`, and any bytes are a valid `Pod`.
    unsafe { src.as_ptr().cast::<T>().read_unaligned() }
}

/// Writes a value to the start of `dst`.
#[inline(always)]
pub(crate) fn write<T: Pod>(value: T, dst: &mut Output) {
    let dst = &mut dst[..size_of::<T>()];
    // SAFETY: the slice is as long as a `T`, and a `Pod` has no uninitialised bytes.
    unsafe { dst.as_mut_ptr().cast::<T>().write_unaligned(value) }
}

/// Room on the stack, aligned to a cache line.
#[repr(align(64))]
pub(crate) struct Scratch<const N: usize>(pub(crate) [MaybeUninit<u8>; N]);

impl<const N: usize> Scratch<N> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self([const { MaybeUninit::uninit() }; N])
    }
}
