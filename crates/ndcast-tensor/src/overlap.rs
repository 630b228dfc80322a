//! Finding two elements of a layout at one position.

use ndcast_shape::Layout;

/// A position that two elements share, if there is one. The layout must lie in a buffer, which
/// bounds the time and the memory that this takes.
pub(crate) fn shared_position(layout: &Layout) -> Option<usize> {
    if layout.shape().is_empty() || axes_nest(layout) {
        return None;
    }
    // Interleaved axes may still miss each other, so mark each position. This ends within one step
    // more than the span is long.
    let span = layout.span();
    let mut seen = vec![0_u8; span.len().div_ceil(8)];
    layout.positions().find(|position| {
        let place = position - span.start;
        let (byte, bit) = (&mut seen[place / 8], 1 << (place % 8));
        let was_seen = *byte & bit != 0;
        *byte |= bit;
        was_seen
    })
}

/// Whether each axis steps past all that the axes of no larger stride reach, as in any slice or
/// permutation of a dense layout.
fn axes_nest(layout: &Layout) -> bool {
    let axes = layout.shape().extents().iter().zip(layout.strides());
    let moving = axes.filter(|axis| *axis.0 > 1);
    let mut moving =
        Vec::from_iter(moving.map(|(&extent, stride)| (stride.unsigned_abs(), extent)));
    moving.sort_unstable();
    let mut reach = 0;
    moving.into_iter().all(|(step, extent)| {
        let clears = step > reach;
        reach += step * (extent - 1);
        clears
    })
}
