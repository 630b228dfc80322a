//! Casts that are too large for the caches, on x86-64.
//!
//! One core cannot keep memory busy from a single run of addresses, so the job is read in several
//! strands at once, a little of each in turn. The results are stored past the caches, which spares
//! reading the target before it is overwritten.

use core::arch::x86_64::{__cpuid, _mm_sfence};
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::Losses;
use crate::backend::{Compiled, Routine};
use crate::plan::{Job, bytes_of};
use crate::prefetch::{LINE, prefetch_run};
use crate::raw::{self, Output, Scratch};
use crate::simd::Simd;

/// A job whose two buffers have this many bytes together would not stay in a cache.
const THRESHOLD: usize = 16 << 20;
const STRANDS: usize = 8;
/// The turns of one strand. An odd number keeps the strands out of each other's cache sets.
const TURNS: usize = 129;
/// The most bytes that one turn reads or writes.
const TURN_LEN: usize = 1024;

pub(crate) fn suits(job: &Job<'_>) -> bool {
    job.src.len() + job.dst.len() >= THRESHOLD
}

pub(crate) fn run(mut job: Job<'_>) -> Losses {
    let head = job.elements_to_line(job.plan.to, job.dst.as_ptr().addr());
    let streams = head.is_some() && streaming_pays();
    let mut losses = job.take(head.unwrap_or(0)).run_in_cache();
    // Short turns mix the strands best, but each costs a call. A turn is whole lines in every dtype.
    let turn = if is_narrow(&job) { 256 } else { 128 };
    while job.count >= STRANDS * TURNS * turn {
        losses += run_strands(job.take(STRANDS * TURNS * turn), turn, streams);
    }
    losses + job.run_in_cache()
}

/// Narrow elements keep the processor too busy for short turns, or for prefetching.
fn is_narrow(job: &Job<'_>) -> bool {
    job.plan.from.bits().max(job.plan.to.bits()) <= 16
}

fn run_strands(job: Job<'_>, count: usize, streams: bool) -> Losses {
    static STREAM: Compiled<(), ()> = Compiled::new::<Stream>();

    let prefetches = !(streams && is_narrow(&job));
    let Job { plan, backend, src, dst, .. } = job;
    let (src_len, dst_len) = (bytes_of(plan.from, count), bytes_of(plan.to, count));
    let mut staging = Scratch::<TURN_LEN>::new();
    let staging = &mut staging.output()[..dst_len];
    let mut losses = Losses::default();
    for turn in 0..TURNS {
        for strand in 0..STRANDS {
            let at = strand * TURNS + turn;
            let (src, dst) = (&src[at * src_len..][..src_len], &mut dst[at * dst_len..][..dst_len]);
            if prefetches {
                prefetch_run(src.as_ptr_range().end, src_len);
            }
            if streams {
                let (staged, lost) = plan.fill(backend, src, staging, count);
                losses += lost;
                STREAM.run(backend, staged, dst, &());
            } else {
                prefetch_run(dst.as_ptr().wrapping_add(dst_len), dst_len);
                losses += Job { plan, backend, src, dst, count }.run_in_cache();
            }
        }
    }
    // SAFETY: the build enables SSE2.
    unsafe { _mm_sfence() };
    losses
}

/// Skylake-SP and its successors of the same model number stream slower than they store.
fn streaming_pays() -> bool {
    const UNKNOWN: u8 = 2;
    static PAYS: AtomicU8 = AtomicU8::new(UNKNOWN);

    if PAYS.load(Relaxed) == UNKNOWN {
        #[allow(unused_unsafe, reason = "newer compilers take `__cpuid` for safe")]
        // SAFETY: every x86-64 CPU has this instruction and this leaf.
        let signature = unsafe { __cpuid(1) }.eax;
        PAYS.store((signature & 0x0fff_0ff0 != 0x0005_0650).into(), Relaxed);
    }
    PAYS.load(Relaxed) == 1
}

/// Copies whole cache lines past the caches. Its only caller fences before the target is used.
struct Stream;

impl Routine for Stream {
    type Params = ();
    type Result = ();

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, (): &()) {
        assert!(src.len() == dst.len() && (dst.as_ptr().addr() | dst.len()).is_multiple_of(LINE));
        for (src, dst) in src.chunks_exact(S::BYTES).zip(dst.chunks_exact_mut(S::BYTES)) {
            // SAFETY: the chunk is one aligned register long, and `run_strands` ends in a fence.
            unsafe { simd.stream(raw::read(src), dst.as_mut_ptr().cast()) };
        }
    }
}
