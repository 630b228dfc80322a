//! Finding the first value that a cast loses.
//!
//! The kernels only count. To find a value, the same kernels run again on ever shorter starts of
//! the block that holds it, so that no second copy of the rules can disagree with them.

use crate::plan::{BLOCK, Block, Job, Plan, bytes_of};
use crate::raw::Output;
use crate::{Backend, Overflow, Value};

/// The index of the first value that is out of range, if there is one.
pub(crate) fn first_overflow(
    plan: &Plan,
    backend: Backend,
    src: &[u8],
    count: usize,
) -> Option<usize> {
    let mut scratch = Block::new();
    (0..count).step_by(BLOCK).find_map(|start| {
        let block = &src[bytes_of(plan.from, start)..];
        let within = first_failure(BLOCK.min(count - start), |count| {
            let (src, dst) = (
                &block[..bytes_of(plan.from, count)],
                &mut scratch.output()[..bytes_of(plan.to, count)],
            );
            plan.run(backend, src, dst, count).overflowed > 0
        });
        Some(start + within?)
    })
}

/// Runs a job whose plan counts overflows, and stops at the block of the first value that changes.
///
/// A value is unchanged if it is in range, and casting the result back gives it again.
pub(crate) fn run_until_change(mut job: Job<'_>) -> Option<usize> {
    let (plan, backend, total) = (job.plan, job.backend, job.count);
    let back = Plan::new(plan.to, plan.from, Overflow::Error, false, false);
    let (mut returned, mut trial) = (Block::new(), Block::new());
    let mut changes = |src: &[u8], dst: &mut Output, count| {
        let src = &src[..bytes_of(plan.from, count)];
        let (dst, returned) =
            (&mut dst[..bytes_of(plan.to, count)], &mut returned.output()[..src.len()]);
        let (result, lost) = plan.fill(backend, src, dst, count);
        let (returned, lost_back) = back.fill(backend, result, returned, count);
        let losses = lost + lost_back;
        let same =
            |i| Value::read(plan.from, src, i).same_number(Value::read(plan.from, returned, i));
        losses.overflowed > 0 || (src != returned && !(0..count).all(same))
    };
    while job.count > 0 {
        let start = total - job.count;
        let Job { src, dst, count, .. } = job.take(BLOCK);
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
