//! Finding the first value that a cast loses.
//!
//! The kernels only count. To find a value, the same kernels run again on ever shorter starts of
//! the block that holds it, so that no second copy of the rules can disagree with them.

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

/// Runs a segment whose conversion counts overflows, and stops at the block of the first value that changes.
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
            return Some(
                start + first_failure(count, |count| changes(src, trial.output(), count))?,
            );
        }
    }
    None
}

/// The first of `count` elements that fails, given whether any of the first so many does.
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
