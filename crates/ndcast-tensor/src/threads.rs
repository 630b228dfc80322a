//! Sharing a pass among threads, by cutting its walk along the first axis.

use ndcast_kernels::internal::Unfilled;
use ndcast_kernels::{Error, Losses};
use ndcast_shape::Layout;

use crate::pass::Pass;
use crate::tiles::column_axis;
use crate::view::is_packed;

/// Waking a thread costs about as much as casting this many elements.
const FEWEST_ELEMENTS: usize = 128 << 10;
/// A tile with fewer rows would waste most of each cache line that it reads.
const FEWEST_TILE_ROWS: usize = 16;

/// As `Pass::run`, on at most `threads` threads; 0 stands for the size of the pool.
pub(crate) fn run(
    pass: &Pass<'_>,
    walk: &Layout,
    mut dst: Unfilled<'_>,
    threads: usize,
) -> Result<Losses, Error> {
    let count = walk.shape().element_count();
    let mut useful = count / FEWEST_ELEMENTS;
    if column_axis(walk) == Some(0) {
        useful = useful.min(walk.shape().extents()[0] / FEWEST_TILE_ROWS);
    }
    if threads == 1 || useful < 2 {
        return pass.run(walk, dst);
    }
    let threads = useful.min(if threads == 0 { rayon::current_num_threads() } else { threads });

    let extent = walk.shape().extents()[0];
    let (inner, head_threads) = (count / extent, threads / 2);
    let mut cut = (extent as u128 * head_threads as u128).div_ceil(threads as u128) as usize;
    if is_packed(pass.source.dtype) || is_packed(pass.target()) {
        cut += cut * inner % 2;
    }
    if cut == 0 || cut >= extent {
        return pass.run(walk, dst);
    }
    let part = |from: usize, to: usize| {
        let part = walk.slice(0, from.cast_signed()..to.cast_signed());
        part.expect("a walk of many elements has an axis").merge_axes()
    };
    let dst_head = dst.take(cut * inner);
    let (head, tail) = rayon::join(
        || run(pass, &part(0, cut), dst_head, head_threads),
        || run(pass, &part(cut, extent), dst, threads - head_threads),
    );
    let mut losses = head?;
    losses += tail?;
    Ok(losses)
}
