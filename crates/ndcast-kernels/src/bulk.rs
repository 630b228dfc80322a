//! Casts that are too large for the caches, on x86-64.
//!
//! An ordinary store first reads its cache line from memory, only to overwrite it. A non-temporal
//! store does not. Some CPUs also read faster from several places at once: the buffer is then split
//! into contiguous *strands*, and one short chunk of each is cast in turn. [`Way`] says which of
//! these pays on which CPU.

use crate::Losses;
use crate::conversion::{BLOCK, BlockBuffer, STOP_INTERVAL, Segment, bytes_of};
use crate::cpu::Way;
use crate::non_temporal::NonTemporalWriter;
use crate::prefetch::prefetch_run;
use crate::raw::Scratch;

/// The combined size in bytes of source and target below which no CPU gains from a [`Way`].
const SMALLEST: usize = 16 << 20;
const STRANDS: usize = 8;
/// The number of chunks in a strand. It is odd so that the strands map to different cache sets.
const CHUNKS_PER_STRAND: usize = 129;
/// The most bytes that a chunk has, in the source or the target.
const MAX_CHUNK_LEN: usize = 1024;

/// The way to run a job with this many bytes of source and target, if it is large enough and this
/// CPU has a better one than plain stores.
#[inline]
pub(crate) fn way_for(len: usize) -> Option<Way> {
    if len < SMALLEST {
        return None;
    }
    Way::of_this_cpu().filter(|way| len >= way.threshold())
}

/// Whether a job with this many bytes of source and target gains from non-temporal stores.
#[cfg(feature = "alloc")]
pub(crate) fn streams(len: usize) -> bool {
    way_for(len).is_some_and(|way| way != Way::PrefetchStrands)
}

/// Writes all of the output, but with `stops` it returns soon after an overflow.
pub(crate) fn run(mut segment: Segment<'_>, way: Way, stops: bool) -> Losses {
    let head = segment.elements_to_line(segment.conversion.to, segment.dst.as_ptr().addr());
    let mut losses = segment.take(head.unwrap_or(0)).run_in_cache();
    // Short chunks interleave the strands best, but each costs a kernel call. Both lengths are a
    // whole number of cache lines in every dtype.
    let chunk = if is_narrow(&segment) { 256 } else { 128 };
    let part = if way == Way::Stream { STOP_INTERVAL } else { STRANDS * CHUNKS_PER_STRAND * chunk };
    while segment.count >= part {
        let part = segment.take(part);
        losses += match way {
            Way::Stream if head.is_some() => run_streaming(part),
            Way::Stream => part.run_in_cache(),
            Way::StreamStrands => run_strands(part, chunk, head.is_some()),
            Way::PrefetchStrands => run_strands(part, chunk, false),
        };
        if stops && losses.overflowed > 0 {
            return losses;
        }
    }
    losses + segment.run_in_cache()
}

/// Runs a segment from start to end with non-temporal stores, and writes all of its output. That
/// must start a cache line, and be a whole number of blocks.
fn run_streaming(segment: Segment<'_>) -> Losses {
    let Segment { conversion, backend, src, dst, count } = segment;
    if conversion.is_fused() {
        return Segment { conversion: &conversion.streaming(), backend, src, dst, count }
            .run_in_cache();
    }
    // A kernel fences its own stores, which would be too often for one that is called every block.
    let (src_len, dst_len) = (bytes_of(conversion.from, BLOCK), bytes_of(conversion.to, BLOCK));
    assert_eq!(dst.len(), count / BLOCK * dst_len);
    let (mut staging, mut losses) = (BlockBuffer::new(), Losses::default());
    let staging = &mut staging.output()[..dst_len];
    let mut writer = NonTemporalWriter::new(dst);
    for index in 0..count / BLOCK {
        let (staged, lost) =
            conversion.fill(backend, &src[index * src_len..][..src_len], staging, BLOCK);
        losses += lost;
        // SAFETY: `staged` is `dst_len` bytes long and each index comes once, so no ranges overlap.
        // The writer is a local that is dropped, on return or on unwinding.
        unsafe { writer.write(backend, staged, index * dst_len) };
    }
    losses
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

#[cfg(test)]
mod tests {
    extern crate std;

    use std::vec;
    use std::vec::Vec;

    use ndcast_dtype::DType::*;

    use super::*;
    use crate::conversion::Conversion;
    use crate::non_temporal::tests::FENCES;
    use crate::raw::Output;
    use crate::{Backend, Overflow};

    /// A CPU takes only its own way, so each is run here by name.
    #[test]
    fn every_way_gives_what_plain_stores_give() {
        let count = STRANDS * CHUNKS_PER_STRAND * 256 + 1001;
        let noise = (0..8 * count as u64)
            .map(|i| (i.wrapping_mul(i).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8);
        let noise = Vec::from_iter(noise);
        for (from, to, offset) in [
            (F16, BF16, 2),
            (BF16, F16, 0),
            (F32, U8, 5),
            (F32, I64, 3),
            (I4, F64, 16),
            (U64, F4E2M1, 7),
        ] {
            let conversion = &Conversion::new(from, to, Overflow::Native, false, true);
            let (src, len) = (&noise[..bytes_of(from, count)], bytes_of(to, count));
            for backend in Backend::available() {
                let cast = |way: Option<Way>| {
                    let mut room = vec![0xa5_u8; len + 128];
                    let start = room.as_ptr().align_offset(64) + offset;
                    let dst = Output::new(&mut room[start..][..len]);
                    let segment = Segment { conversion, backend, src, dst, count };
                    let losses = match way {
                        Some(way) => run(segment, way, false),
                        None => segment.run_in_cache(),
                    };
                    assert!(room[..start].iter().chain(&room[start + len..]).all(|&x| x == 0xa5));
                    (room[start..][..len].to_vec(), losses)
                };
                let expected = cast(None);
                for way in [Way::Stream, Way::StreamStrands, Way::PrefetchStrands] {
                    FENCES.set(0);
                    assert!(cast(Some(way)) == expected, "{from} to {to}, {way:?}, {backend}");
                    let can_align = offset.is_multiple_of(bytes_of(to, 1));
                    assert_eq!(FENCES.get() > 0, can_align && way != Way::PrefetchStrands);
                }
            }
        }
    }
}
