//! The scales and zero points that a search tries.

use ndcast_dtype::DType;

use crate::scaled::fit::lanes::{Floats, clamp, round};
use crate::simd::Simd;

/// How many are tried, with the given one.
pub(super) const TRIALS: usize = 9;

// Each ratio to the given scale was picked from a grid, as the one that most lowered the error on a
// language model's weights, given those before it. The smallest serve an importance, under which it
// can pay to clip a large value that matters little.
const RATIOS: [f32; TRIALS] = [1.0, 0.9, 0.82, 1.06, 0.94, 0.7, 0.86, 0.96, 0.78];
const SHIFTED_RATIOS: [f32; TRIALS] = [1.0, 0.94, 0.86, 1.06, 0.96, 0.72, 0.9, 0.98, 1.02];

/// Steps along the values of `f8e4m3fn`. They go from clipping the largest value to giving it the
/// code for 4 and not 6, below which the codes are closer together.
const STEPS: [i32; TRIALS] = [0, -1, 1, -2, 2, 3, 4, 5, 6];

/// The exponent bits of an `f32`.
const EXPONENT: u32 = 0x7f80_0000;

#[derive(Clone, Copy)]
pub(super) struct Trial<S: Simd> {
    pub(super) scale: Floats<S>,
    pub(super) zero: Floats<S>,
    /// The given scale over this one.
    pub(super) factor: Floats<S>,
}

#[inline(always)]
pub(super) fn of_integers<S: Simd>(dtype: DType, given: Floats<S>) -> [Trial<S>; TRIALS] {
    near(dtype, given, map!(RATIOS, |ratio| given * ratio))
}

/// `middle` is that of the group's range, in steps of the given scale. A trial's zero point puts it
/// as near as can be to the middle of the codes.
#[inline(always)]
pub(super) fn of_shifted_integers<S: Simd>(
    dtype: DType,
    given: Floats<S>,
    zero: Floats<S>,
    middle: Floats<S>,
) -> [Trial<S>; TRIALS] {
    let mut trials = near(dtype, given, map!(SHIFTED_RATIOS, |ratio| given * ratio));
    trials[0].zero = zero;
    for trial in &mut trials[1..] {
        trial.zero = round(clamp(zero.splat(-0.5) - middle * trial.factor, [-8.0, 7.0]));
    }
    trials
}

#[inline(always)]
pub(super) fn of_floats<S: Simd>(dtype: DType, given: Floats<S>) -> [Trial<S>; TRIALS] {
    let shift = f32::MANTISSA_DIGITS - dtype.precision();
    let scales = map!(STEPS, |step| (given.to_bits() + (step << shift).cast_unsigned()).bitcast());
    near(dtype, given, scales)
}

/// The given scale, and then the others, each rounded to a positive value of `dtype`.
#[inline(always)]
fn near<S: Simd>(
    dtype: DType,
    given: Floats<S>,
    scales: [Floats<S>; TRIALS],
) -> [Trial<S>; TRIALS] {
    // No larger scale is searched around, and the rounding of one would overflow.
    const LARGEST: f32 = 1e31;

    let (least, bits) = (dtype.min_positive() as f32, dtype.precision() - 1);
    let (range, least_normal) =
        ([least, LARGEST.min(dtype.max() as f32)], least * (1 << bits) as f32);
    let zero = given.splat(0.0_f32);
    let mut trials = [Trial { scale: given, zero, factor: given.splat(1.0) }; TRIALS];
    for (trial, scale) in trials.iter_mut().zip(scales).skip(1) {
        trial.scale = round_to_bits(clamp(scale, range), least_normal, bits);
        trial.factor = given / trial.scale;
    }
    trials
}

/// The magnitude of `f4e2m1` that is nearest to `x`, which is not negative.
#[inline(always)]
pub(super) fn round_to_fp4<S: Simd>(x: Floats<S>) -> Floats<S> {
    round_to_bits(x.min(6.0), 1.0, 1)
}

/// Rounds a magnitude to a float with so many `bits` of mantissa. Adding a large enough power of
/// two pushes the other bits out.
#[inline(always)]
fn round_to_bits<S: Simd>(x: Floats<S>, least_normal: f32, bits: u32) -> Floats<S> {
    let power = ((x.max(least_normal).to_bits() & EXPONENT) + ((23 - bits) << 23)).bitcast::<f32>();
    x + power - power
}
