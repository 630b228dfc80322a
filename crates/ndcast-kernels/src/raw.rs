//! Unaligned reads, and write-only access to memory that may be uninitialised.

use core::mem::MaybeUninit;
use core::ops::{Index, IndexMut};
use core::slice::{self, SliceIndex};

use bytemuck::Pod;
use ndcast_dtype::Element;

/// A write-only byte slice, which may start out uninitialised.
///
/// Safe code can neither read it nor write an uninitialised byte to it, so one type serves for a
/// caller's `&mut [u8]` and for a `Vec`'s spare capacity. To keep that true, no method may hand out
/// a reference to the field.
#[repr(transparent)]
pub(crate) struct Output([MaybeUninit<u8>]);

impl Output {
    /// Wraps initialised bytes, to overwrite them.
    #[inline]
    pub(crate) fn new(bytes: &mut [u8]) -> &mut Self {
        // SAFETY: an `Output` takes only initialised bytes, and each of those is a valid `u8`.
        unsafe { Self::from_elements(bytes) }
    }

    /// Wraps the bytes of `elements`, to overwrite them.
    ///
    /// # Safety
    ///
    /// The bytes that are written must leave every element a valid `T`: 0 or 1 for a `bool`.
    #[inline]
    pub(crate) unsafe fn from_elements<T: Element>(elements: &mut [T]) -> &mut Self {
        let len = size_of_val(elements);
        // SAFETY: the slice covers exactly the borrowed memory, and bytes need no alignment. An
        // `Output` keeps it initialised, and the caller keeps its values valid.
        Self::wrap(unsafe { slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), len) })
    }

    /// Wraps memory that may be uninitialised, such as a `Vec`'s spare capacity.
    #[inline]
    pub(crate) fn from_uninit<T>(spare: &mut [MaybeUninit<T>]) -> &mut Self {
        let len = size_of_val(spare);
        // SAFETY: the slice covers exactly the borrowed memory, which may hold any bytes.
        Self::wrap(unsafe { slice::from_raw_parts_mut(spare.as_mut_ptr().cast(), len) })
    }

    #[inline(always)]
    fn wrap(bytes: &mut [MaybeUninit<u8>]) -> &mut Self {
        // SAFETY: `Output` is a transparent wrapper of this slice type.
        unsafe { &mut *(bytes as *mut [MaybeUninit<u8>] as *mut Self) }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub(crate) fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr().cast()
    }

    /// A pointer for store intrinsics. Only initialised bytes may be written through it.
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    #[inline(always)]
    pub(crate) fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, range: impl ByteRange) -> Option<&mut Self> {
        self.0.get_mut(range).map(Self::wrap)
    }

    #[inline(always)]
    pub(crate) fn split_at_mut(&mut self, mid: usize) -> (&mut Self, &mut Self) {
        let (head, tail) = self.0.split_at_mut(mid);
        (Self::wrap(head), Self::wrap(tail))
    }

    #[inline(always)]
    pub(crate) fn chunks_exact_mut(&mut self, len: usize) -> impl Iterator<Item = &mut Self> {
        self.0.chunks_exact_mut(len).map(Self::wrap)
    }

    /// Writes `value` at the start, at any alignment. Panics if it does not fit.
    #[inline(always)]
    pub(crate) fn write<T: Pod>(&mut self, value: T) {
        let dst = &mut self.0[..size_of::<T>()];
        // SAFETY: the slice is as long as a `T`, and a `Pod` has no uninitialised bytes.
        unsafe { dst.as_mut_ptr().cast::<T>().write_unaligned(value) }
    }

    /// Overwrites every byte with `src`. Panics if the lengths differ.
    #[inline(always)]
    pub(crate) fn copy_from_slice(&mut self, src: &[u8]) {
        assert_eq!(src.len(), self.len());
        // SAFETY: the lengths are equal, and a shared and an exclusive borrow cannot overlap.
        unsafe {
            core::ptr::copy_nonoverlapping(src.as_ptr(), self.0.as_mut_ptr().cast(), src.len());
        }
    }

    /// Copies `src` to the start, and returns the copy. Panics if it does not fit.
    #[inline]
    pub(crate) fn hold(&mut self, src: &[u8]) -> &[u8] {
        let copy = &mut self[..src.len()];
        copy.copy_from_slice(src);
        // SAFETY: every byte has just been written.
        unsafe { copy.assume_init() }
    }

    /// Reads back what was written.
    ///
    /// # Safety
    ///
    /// Every byte must have been written.
    #[inline]
    pub(crate) unsafe fn assume_init(&self) -> &[u8] {
        // SAFETY: the slice covers exactly `self`, and the caller promises that it is initialised.
        unsafe { slice::from_raw_parts(self.as_ptr(), self.len()) }
    }
}

/// A range that can slice an [`Output`], such as `a..b`, `a..` or `..b`.
pub(crate) trait ByteRange:
    SliceIndex<[MaybeUninit<u8>], Output = [MaybeUninit<u8>]>
{
}

impl<R: SliceIndex<[MaybeUninit<u8>], Output = [MaybeUninit<u8>]>> ByteRange for R {}

impl<R: ByteRange> Index<R> for Output {
    type Output = Self;

    #[inline(always)]
    fn index(&self, range: R) -> &Self {
        let bytes: *const [MaybeUninit<u8>] = &self.0[range];
        // SAFETY: `Output` is a transparent wrapper of this slice type, which `self` lends.
        unsafe { &*(bytes as *const Self) }
    }
}

impl<R: ByteRange> IndexMut<R> for Output {
    #[inline(always)]
    fn index_mut(&mut self, range: R) -> &mut Self {
        Self::wrap(&mut self.0[range])
    }
}

impl Default for &mut Output {
    #[inline(always)]
    fn default() -> Self {
        Output::wrap(&mut [])
    }
}

/// Reads a value from the start of `src`, at any alignment. Panics if `src` is too short.
#[inline(always)]
pub(crate) fn read<T: Pod>(src: &[u8]) -> T {
    let src = &src[..size_of::<T>()];
    // SAFETY: the slice is as long as a `T`, and any bytes are a valid `Pod`.
    unsafe { src.as_ptr().cast::<T>().read_unaligned() }
}

/// The items of a slice that has been filled.
///
/// # Safety
///
/// Every item must be a valid `T`.
#[inline]
pub(crate) unsafe fn assume_init_mut<T>(items: &mut [MaybeUninit<T>]) -> &mut [T] {
    // SAFETY: `MaybeUninit<T>` has the layout of `T`, and the caller promises valid values.
    unsafe { slice::from_raw_parts_mut(items.as_mut_ptr().cast(), items.len()) }
}

/// Whether the bytes of valid values of `dtype` are valid values of `T`: it is that dtype's own
/// type, or `u8`.
#[cfg(feature = "alloc")]
#[inline]
pub(crate) fn can_store<T: Element>(dtype: ndcast_dtype::DType) -> bool {
    T::DTYPE == dtype || T::DTYPE == u8::DTYPE
}

/// An uninitialised buffer of `N` bytes on the stack, aligned to a cache line.
#[repr(align(64))]
pub(crate) struct Scratch<const N: usize>([MaybeUninit<u8>; N]);

impl<const N: usize> Scratch<N> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self([const { MaybeUninit::uninit() }; N])
    }

    #[inline(always)]
    pub(crate) fn output(&mut self) -> &mut Output {
        Output::wrap(&mut self.0)
    }
}
