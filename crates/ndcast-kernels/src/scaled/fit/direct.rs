//! Scales that come straight from a block's extremes. Every rounding is libggml's, and so the bytes
//! are too.

use super::codes::{self, Squares};
use super::lanes::{Floats, Row, inverse, to_halves};
use super::rule::Levels;
use crate::simd::{Mask, Simd, Vector};

/// Encodes blocks of one group, and returns the bits of their scales and offsets.
#[inline(always)]
pub(super) fn encode<S: Simd>(
    levels: Levels,
    rows: &[Row<S>; 2],
    dst: &mut [u8],
    squares: &mut Squares<S>,
) -> Vector<S, u32> {
    let ([lowest, highest], zero) = (levels.range(), squares[0].splat(0.0_f32));
    let (scale, offset) = if let Levels::Offset(_) = levels {
        let least = first(
            rows,
            rows[0][0][0],
            #[inline(always)]
            |a, b| b.lt(a),
        );
        let greatest = first(
            rows,
            rows[0][0][0],
            #[inline(always)]
            |a, b| b.gt(a),
        );
        ((greatest - least) / highest, least)
    } else {
        (
            first(
                rows,
                zero,
                #[inline(always)]
                |a, b| b.abs().gt(a.abs()),
            ) / lowest,
            zero,
        )
    };
    let (factor, ([stored_scale, stored_offset], bits)) =
        (inverse(scale), to_halves([scale, offset]));
    codes::write(
        rows,
        0,
        32,
        dst,
        squares,
        #[inline(always)]
        |x| {
            let above_lowest = ((x - offset) * factor + (0.5 - lowest)).min(highest - lowest);
            let code = x.simd.f32_to_i32(above_lowest.register);
            let level = x.with::<f32>(x.simd.i32_to_f32(code)) + lowest;
            (x.with(code), level * stored_scale + stored_offset)
        },
    );
    bits
}

/// The first value, from `start` on, that no other beats. `beats(a, b)` is whether `b` beats `a`.
#[inline(always)]
fn first<S: Simd>(
    rows: &[Row<S>],
    start: Floats<S>,
    beats: impl Fn(Floats<S>, Floats<S>) -> Mask<S, u32>,
) -> Floats<S> {
    let mut best = start;
    for &four in rows.as_flattened() {
        let winner = reduce!(four, |a, b| a.replace(beats(a, b), b));
        best = best.replace(beats(best, winner), winner);
    }
    best
}
