//! Rounding values to levels, and writing their codes.

use super::lanes::{self, Floats, ROUNDER, Row, add_four, clamp};
use super::rule::Curve;
use crate::simd::{Simd, Vector};

/// The sums of the squares of each block's errors, and of its values.
pub(super) type Squares<S> = [Floats<S>; 2];

/// Writes the codes of `rows` to the start of each lane's block, and adds to `squares`.
///
/// `encode` gives an element's code plus `excess`, and the value that the code decodes to.
#[inline(always)]
pub(super) fn write<S: Simd>(
    rows: &[Row<S>],
    excess: u32,
    stride: u16,
    dst: &mut [u8],
    squares: &mut Squares<S>,
    encode: impl Fn(Floats<S>) -> (Vector<S, u32>, Floats<S>),
) {
    for (at, row) in rows.iter().enumerate() {
        let words = build!(|i| {
            let (values, encoded) = (row[i], map!(row[i], |x| encode(x)));
            let errors: [_; 4] = build!(|j| values[j] - encoded[j].1);
            *squares = build!(|j| add_four(squares[j], map!([errors, values][j], |x| x * x)));
            lanes::word(map!(encoded, |(code, _)| code), excess)
        });
        lanes::store_words(squares[0].simd, words, stride, &mut dst[16 * at..]);
    }
}

impl Curve {
    /// Roughly the code of `x`, before rounding, with `shift` added.
    #[inline(always)]
    fn position<S: Simd>(&self, x: Floats<S>, shift: f32) -> Floats<S> {
        let ([a, b, c], x) = (self.inverse, clamp(x, [self.levels[0], self.levels[15]]));
        x * (x.abs() * c + b) + (a + shift)
    }

    /// The level of the code in the low four bits.
    #[inline(always)]
    fn level<S: Simd>(&self, code: Vector<S, u32>) -> Floats<S> {
        code.with(code.simd.look_up_f32(&self.levels, code.register))
    }

    /// The level nearest to `x`, or the second nearest if it is almost as near.
    #[inline(always)]
    pub(super) fn near<S: Simd>(&self, x: Floats<S>) -> Floats<S> {
        self.level((self.position(x, 0.0) + ROUNDER).to_bits())
    }

    /// The level nearest to `x`, after its code plus the bits of [`ROUNDER`].
    #[inline(always)]
    pub(super) fn nearest<S: Simd>(&self, x: Floats<S>) -> (Vector<S, u32>, Floats<S>) {
        let code = (clamp(self.position(x, -0.5), [0.0, 14.0]) + ROUNDER).to_bits();
        let (below, above) = (self.level(code), self.level(code + 1));
        let up = (x + x).gt(below + above);
        (code.replace(up, code + 1), below.replace(up, above))
    }
}
