//! Casts that are too large for the caches, on x86-64.
//!
//! One core cannot use the full memory bandwidth by reading sequentially. So the buffer is split
//! into several contiguous *strands*, and one short chunk of each is cast in turn. The results are
//! written with non-temporal stores, which avoid reading the target into the cache before
//! overwriting it.

use core::arch::x86_64::__cpuid;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::Losses;
use crate::conversion::{Segment, bytes_of};
use crate::non_temporal::NonTemporalWriter;
use crate::prefetch::prefetch_run;
use crate::raw::Scratch;

/// The combined size in bytes of source and target from which they no longer fit in the caches.
const THRESHOLD: usize = 16 << 20;
const STRANDS: usize = 8;
/// The number of chunks in a strand. It is odd so that the strands map to different cache sets.
const CHUNKS_PER_STRAND: usize = 129;
/// The most bytes that a chunk has, in the source or the target.
const MAX_CHUNK_LEN: usize = 1024;

pub(crate) fn suits(segment: &Segment<'_>) -> bool {
    segment.src.len() + segment.dst.len() >= THRESHOLD
}

/// With `stops`, it returns after the first group of strands that has an overflow.
pub(crate) fn run(mut segment: Segment<'_>, stops: bool) -> Losses {
    let head = segment.elements_to_line(segment.conversion.to, segment.dst.as_ptr().addr());
    let streams = head.is_some() && streaming_pays();
    let mut losses = segment.take(head.unwrap_or(0)).run_in_cache();
    // Short chunks interleave the strands best, but each costs a kernel call. Both lengths are a
    // whole number of cache lines in every dtype.
    let chunk = if is_narrow(&segment) { 256 } else { 128 };
    while segment.count >= STRANDS * CHUNKS_PER_STRAND * chunk {
        losses += run_strands(segment.take(STRANDS * CHUNKS_PER_STRAND * chunk), chunk, streams);
        if stops && losses.overflowed > 0 {
            return losses;
        }
    }
    losses + segment.run_in_cache()
}

/// Whether both dtypes have at most 16 bits. Such casts are compute-bound, so they gain from longer
/// chunks and not from prefetching.
fn is_narrow(segment: &Segment<'_>) -> bool {
    segment.conversion.from.bits().max(segment.conversion.to.bits()) <= 16
}

/// Runs a segment of `STRANDS * CHUNKS_PER_STRAND` chunks of `count` elements each, and writes all
/// of its output.
fn run_strands(segment: Segment<'_>, count: usize, streams: bool) -> Losses {
    let prefetches = !(streams && is_narrow(&segment));
    let Segment { conversion, backend, src, dst, .. } = segment;
    let (src_len, dst_len) = (bytes_of(conversion.from, count), bytes_of(conversion.to, count));
    let read_chunk = |index: usize| {
        let src = &src[index * src_len..][..src_len];
        if prefetches {
            prefetch_run(src.as_ptr_range().end, src_len);
        }
        src
    };
    let mut losses = Losses::default();
    if streams {
        let mut staging = Scratch::<MAX_CHUNK_LEN>::new();
        let staging = &mut staging.output()[..dst_len];
        let mut writer = NonTemporalWriter::new(dst);
        each_chunk(|index| {
            let (staged, lost) = conversion.fill(backend, read_chunk(index), staging, count);
            losses += lost;
            // SAFETY: `staged` is `dst_len` bytes long and each index comes once, so no ranges
            // overlap. The writer is a local that is dropped, on return or on unwinding.
            unsafe { writer.write(backend, staged, index * dst_len) };
        });
    } else {
        each_chunk(|index| {
            let (src, dst) = (read_chunk(index), &mut dst[index * dst_len..][..dst_len]);
            prefetch_run(dst.as_ptr().wrapping_add(dst_len), dst_len);
            losses += Segment { conversion, backend, src, dst, count }.run_in_cache();
        });
    }
    losses
}

/// Visits each index below `STRANDS * CHUNKS_PER_STRAND` exactly once, taking one from each strand
/// in turn.
#[inline(always)]
fn each_chunk(mut visit: impl FnMut(usize)) {
    for turn in 0..CHUNKS_PER_STRAND {
        for strand in 0..STRANDS {
            visit(strand * CHUNKS_PER_STRAND + turn);
        }
    }
}

/// Whether non-temporal stores are faster than ordinary ones. They are reported to be slower on
/// Skylake-SP and the later CPUs that share its model number.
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
