//! Going through the values of one tensor, or two side by side, on several threads.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::thread;

use ndcast_dtype::Kind;

use super::values::{Reals, byte_len};
use crate::error::Result;
use crate::expr::Expr;
use crate::pipeline::Pipeline;
use crate::pool::Pool;
use crate::producer::Values;

/// How many elements are taken at a time. Two such chunks of `f64` fit in the L1 cache.
const CHUNK_COUNT: usize = 2 << 10;

/// What is learnt from a run of values.
pub trait Summary<const N: usize>: Clone + Send + Sync {
    /// Buffers that a thread uses again.
    type Scratch: Default;

    /// Takes in a chunk of each tensor. `first` counts real numbers.
    ///
    /// # Errors
    /// If a cast fails.
    fn add(
        &mut self,
        first: usize,
        chunks: [Reals<'_>; N],
        scratch: &mut Self::Scratch,
    ) -> Result<()>;

    /// Takes in the summary of the values that follow.
    fn merge(&mut self, later: Self);
}

/// Sums up tensors of one shape, starting from `empty`. The result is the same on any thread count.
///
/// `poll` is told the share that is done, on the caller's thread.
///
/// # Errors
/// If a value cannot be worked out, or `poll` fails.
pub fn scan<const N: usize, S: Summary<N>>(
    exprs: [&Expr<'_>; N],
    empty: &S,
    poll: &mut dyn FnMut(f64) -> Result<()>,
) -> Result<S> {
    let (pipeline, mut opened) = (Pipeline::new(0), Vec::new());
    for expr in exprs {
        opened.push(expr.open(&pipeline, &mut || Ok(()))?);
    }
    let sides: [_; N] = std::array::from_fn(|side| &opened[side]);
    let total = sides[0].element_count();
    let step = sides.iter().map(|side| side.block_len()).fold(2, usize::max);
    let (next, failed, parts) =
        (AtomicUsize::new(0), AtomicBool::new(false), Mutex::new(Vec::new()));
    let work = |poll: &mut dyn FnMut(f64) -> Result<()>| {
        let (pool, mut scratch) = (Pool::default(), S::Scratch::default());
        while let (false, first) = (failed.load(Relaxed), next.fetch_add(step, Relaxed))
            && first < total
        {
            let range = first..total.min(first + step);
            let part = poll(first as f64 / total as f64)
                .and_then(|()| sum_up(sides, range, empty.clone(), &pool, &mut scratch));
            failed.fetch_or(part.is_err(), Relaxed);
            parts.lock().unwrap_or_else(PoisonError::into_inner).push((first, part));
        }
    };
    let is_sequential = sides.iter().any(|side| side.is_sequential());
    let threads = if is_sequential { 1 } else { pipeline.threads().min(total.div_ceil(step)) };
    thread::scope(|scope| {
        for _ in 1..threads {
            // Where there are no threads to be had, the caller's does all the work.
            let _ = thread::Builder::new().spawn_scoped(scope, || work(&mut |_| Ok(())));
        }
        work(poll);
    });

    let mut parts = parts.into_inner().unwrap_or_else(PoisonError::into_inner);
    parts.sort_unstable_by_key(|&(first, _)| first);
    let mut summary = empty.clone();
    for (_, part) in parts {
        summary.merge(part?);
    }
    sides.iter().try_for_each(|side| side.check_unchanged())?;
    Ok(summary)
}

fn sum_up<const N: usize, S: Summary<N>>(
    sides: [&Values<'_>; N],
    range: Range<usize>,
    mut summary: S,
    pool: &Pool,
    scratch: &mut S::Scratch,
) -> Result<S> {
    let dtypes = sides.map(Values::dtype);
    let mut blocks = Vec::new();
    for side in sides {
        blocks.push(side.read(range.clone(), pool)?);
    }
    let parts = if dtypes[0].kind() == Kind::Complex { 2 } else { 1 };
    for start in (0..range.len()).step_by(CHUNK_COUNT) {
        let count = CHUNK_COUNT.min(range.len() - start);
        let chunk = |side: usize| Reals {
            dtype: dtypes[side].component(),
            bytes: &blocks[side][byte_len(dtypes[side], start)..][..byte_len(dtypes[side], count)],
            count: count * parts,
        };
        summary.add((range.start + start) * parts, std::array::from_fn(chunk), scratch)?;
    }
    Ok(summary)
}
