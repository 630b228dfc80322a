//! Non-temporal stores on x86-64, and the fence that must follow them.
//!
//! These stores bypass the caches and are weakly ordered: the thread that made them must run
//! `sfence` before anything else accesses the memory, even if it is unwinding from a panic.

use core::arch::x86_64::_mm_sfence;

use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::prefetch::LINE;
use crate::raw::{self, Output};
use crate::simd::Simd;

/// Borrows an output for non-temporal stores, and fences them when it is dropped.
pub(crate) struct NonTemporalWriter<'a> {
    dst: &'a mut Output,
    _fence: Fence,
}

impl<'a> NonTemporalWriter<'a> {
    #[inline]
    pub(crate) fn new(dst: &'a mut Output) -> Self {
        Self { dst, _fence: Fence }
    }

    /// Copies `src` to the output at byte `offset`. Panics unless that range is inside the output
    /// and consists of whole cache lines.
    ///
    /// # Safety
    ///
    /// No byte may be written twice through one writer, and the writer must not be leaked.
    #[inline]
    pub(crate) unsafe fn write(&mut self, backend: Backend, src: &[u8], offset: usize) {
        /// Declared here so that nothing can run it without a writer.
        struct CopyLines;

        impl Routine for CopyLines {
            type Params = ();
            type Result = ();

            #[inline(always)]
            fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, (): &()) {
                assert!((dst.as_ptr().addr() | dst.len()).is_multiple_of(LINE));
                for (src, dst) in src.chunks_exact(S::BYTES).zip(dst.chunks_exact_mut(S::BYTES)) {
                    // SAFETY: the chunk is one register long, and aligned because `dst` starts on
                    // a cache line. The writer borrows it until the fence in `drop`, and the
                    // caller of `write` promises not to write it again before then.
                    unsafe { simd.stream(raw::read(src), dst.as_mut_ptr().cast()) };
                }
            }
        }

        static COPY_LINES: Compiled<(), ()> = Compiled::new::<CopyLines>();
        COPY_LINES.run(backend, src, &mut self.dst[offset..][..src.len()], &());
    }
}

/// Fences this thread's non-temporal stores when it is dropped.
pub(crate) struct Fence;

impl Drop for Fence {
    #[inline(always)]
    fn drop(&mut self) {
        #[cfg(test)]
        tests::FENCES.set(tests::FENCES.get() + 1);
        // SAFETY: the build enables SSE2.
        unsafe { _mm_sfence() };
    }
}

#[cfg(test)]
pub(crate) mod tests {
    extern crate std;

    use core::cell::Cell;
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;

    std::thread_local! {
        /// A missing fence has no effect that a test can rely on seeing, so the calls are counted.
        pub(crate) static FENCES: Cell<usize> = const { Cell::new(0) };
    }

    #[test]
    fn a_panic_after_a_store_still_runs_the_fence() {
        #[repr(align(64))]
        struct Lines([u8; 3 * LINE]);

        for backend in Backend::available() {
            let mut lines = Lines([0; _]);
            FENCES.set(0);
            let result = catch_unwind(AssertUnwindSafe(|| {
                let mut writer = NonTemporalWriter::new(Output::new(&mut lines.0));
                // SAFETY: the two ranges are disjoint, and the writer is dropped.
                unsafe {
                    writer.write(backend, &[7; LINE], 0);
                    // This range is misaligned, so the call panics.
                    writer.write(backend, &[9; LINE], LINE + 1);
                }
            }));
            assert!(result.is_err(), "{backend}");
            assert_eq!(FENCES.get(), 1, "{backend}");
            assert_eq!(lines.0.as_chunks().0, [[7; LINE], [0; LINE], [0; LINE]], "{backend}");
        }
    }
}
