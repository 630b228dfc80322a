//! Software prefetch hints.

/// The size of a cache line in bytes.
pub(crate) const LINE: usize = 64;

/// Hints that these bytes will soon be read or written. It changes nothing but speed.
///
/// The hardware already prefetches long sequential reads. This is for a caller that casts many
/// short runs which lie far apart: prefetch the next run while casting the current one.
///
/// ```
/// let rows = vec![0_u8; 1 << 20];
/// ndcast_kernels::prefetch(&rows[4096..][..256]);
/// ```
#[inline]
pub fn prefetch(bytes: &[u8]) {
    prefetch_run(bytes.as_ptr(), bytes.len());
}

/// Like [`prefetch`], but the address need not be valid.
#[inline]
pub(crate) fn prefetch_run<T>(start: *const T, len: usize) {
    let into_line = start.addr() % LINE;
    for offset in (0..into_line + len).step_by(LINE) {
        prefetch_line(start.cast::<u8>().wrapping_sub(into_line).wrapping_add(offset));
    }
}

#[inline(always)]
pub(crate) fn prefetch_line(_address: *const u8) {
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    // SAFETY: the build enables SSE2, and a prefetch never faults, whatever the address.
    unsafe {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_address.cast());
    }
}
