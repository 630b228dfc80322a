//! Casts that are too large for the caches, on x86-64.
//!
//! One core cannot keep memory busy from a single run of addresses, so the job is read in several
//! strands at once, a little of each in turn. The results are stored past the caches, which spares
//! reading the target before it is overwritten.

use core::arch::x86_64::{__cpuid, _mm_sfence};
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::Losses;
use crate::plan::{Job, bytes_of};
use crate::raw::Access;

/// A job whose two buffers have this many bytes together would not stay in a cache.
const THRESHOLD: usize = 16 << 20;
const STRANDS: usize = 8;
/// The turns of one strand. An odd number keeps the strands out of each other's cache sets.
const TURNS: usize = 129;

pub(crate) fn suits(job: &Job<'_>) -> bool {
    job.src.len() + job.dst.len() >= THRESHOLD
}

pub(crate) fn run(mut job: Job<'_>) -> Losses {
    let head = job.elements_to_line(job.plan.to, job.dst.as_ptr().addr());
    let streams = head.is_some() && streaming_pays();
    // Short turns mix the strands best, but each costs a call. Narrow elements leave no time to
    // spare for that, nor for prefetching. A turn is whole cache lines in every dtype.
    let bits = [job.plan.from.bits(), job.plan.to.bits()];
    let (count, far_source) = match bits {
        [..=16, ..=16] => (512, !streams),
        [4, _] | [_, 4] => (256, true),
        _ => (128, true),
    };
    let plan = &job.plan.with_access(Access { far_source, streams, ..Access::PLAIN });
    let mut losses = job.take(head.unwrap_or(0)).run_in_order();

    let (src_len, dst_len) = (bytes_of(plan.from, count), bytes_of(plan.to, count));
    while job.count >= STRANDS * TURNS * count {
        let Job { backend, src, dst, .. } = job.take(STRANDS * TURNS * count);
        for turn in 0..TURNS {
            for at in (0..STRANDS).map(|strand| strand * TURNS + turn) {
                let (src, dst) =
                    (&src[at * src_len..][..src_len], &mut dst[at * dst_len..][..dst_len]);
                losses += Job { plan, backend, src, dst, count }.run_in_order();
            }
        }
    }
    // SAFETY: the build enables SSE2.
    unsafe { _mm_sfence() };
    losses + job.run_in_order()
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
