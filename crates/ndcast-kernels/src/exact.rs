//! Finding the first value that a cast loses.
//!
//! The kernels count lost values but do not locate them. To find one, a binary search reruns the
//! same kernels on prefixes of its block. That avoids a second implementation of the rules, which
//! could disagree with the first.

use crate::conversion::{BLOCK, BlockBuffer, Conversion, Segment, bytes_of};
use crate::raw::Output;
use crate::{Backend, Overflow, Value};

/// The index of the first value that is out of range, if there is one.
pub(crate) fn first_overflow(
    conversion: &Conversion,
    backend: Backend,
    src: &[u8],
    count: usize,
) -> Option<usize> {
    let mut scratch = BlockBuffer::new();
    (0..count).step_by(BLOCK).find_map(|start| {
        let block = &src[bytes_of(conversion.from, start)..];
        let within = first_failure(BLOCK.min(count - start), |count| {
            let (src, dst) = (
                &block[..bytes_of(conversion.from, count)],
                &mut scratch.output()[..bytes_of(conversion.to, count)],
            );
            conversion.run(backend, src, dst, count).overflowed > 0
        });
        Some(start + within?)
    })
}

/// Casts a segment block by block, and returns the index of the first value that changes. The
/// conversion must count overflows. If no value changes, all of the output has been written.
///
/// A value is unchanged if it is in range, and casting the result back gives it again.
pub(crate) fn run_until_change(mut segment: Segment<'_>) -> Option<usize> {
    let (conversion, backend, total) = (segment.conversion, segment.backend, segment.count);
    let back = Conversion::new(conversion.to, conversion.from, Overflow::Error, false, false);
    let (mut returned, mut trial) = (BlockBuffer::new(), BlockBuffer::new());
    let mut changes = |src: &[u8], dst: &mut Output, count| {
        let src = &src[..bytes_of(conversion.from, count)];
        let (dst, returned) =
            (&mut dst[..bytes_of(conversion.to, count)], &mut returned.output()[..src.len()]);
        let (result, lost) = conversion.fill(backend, src, dst, count);
        let (returned, lost_back) = back.fill(backend, result, returned, count);
        let losses = lost + lost_back;
        let same = |i| {
            Value::read(conversion.from, src, i).same_number(Value::read(
                conversion.from,
                returned,
                i,
            ))
        };
        losses.overflowed > 0 || (src != returned && !(0..count).all(same))
    };
    while segment.count > 0 {
        let start = total - segment.count;
        let Segment { src, dst, count, .. } = segment.take(BLOCK);
        if changes(src, dst, count) {
            let within = first_failure(count, |count| changes(src, trial.output(), count));
            return Some(start + within.expect("a block that changed once changes again"));
        }
    }
    None
}

/// Binary search for the first of `count` elements that fails. `any_fails(n)` tells whether any of
/// the first `n` does.
fn first_failure(count: usize, mut any_fails: impl FnMut(usize) -> bool) -> Option<usize> {
    if !any_fails(count) {
        return None;
    }
    let (mut passing, mut failing) = (0, count);
    while failing - passing > 1 {
        let middle = passing.midpoint(failing);
        *if any_fails(middle) { &mut failing } else { &mut passing } = middle;
    }
    Some(passing)
}
