//! Storing a block's scales, or its offsets, as whole steps of one `f16`.

use super::lanes::{Floats, clamp, inverse, round, to_halves};
use crate::simd::Simd;

const LARGEST_F16: f32 = 65504.0;

/// Half the gap between subnormal `f16`.
const HALF_GAP: f32 = 1.0 / (1 << 25) as f32;

/// Chooses a unit, and replaces each target by its step, from the range `steps`.
///
/// The unit is the one, of as many as `trials`, with the least sum of each cost times its squared error.
#[inline(always)]
pub(super) fn choose<S: Simd>(
    targets: &mut [Floats<S>],
    costs: &[Floats<S>],
    steps: [f32; 2],
    trials: u8,
) -> Floats<S> {
    let zero = targets[0].splat(0.0_f32);
    let mut peak = zero;
    for &target in &*targets {
        peak = peak.replace(target.abs().gt(peak.abs()), target);
    }
    let (mut best, mut least) = (zero, zero.splat(f32::INFINITY));
    let furthest = if steps[0] < 0.0 { steps[0] } else { steps[1] };
    for trial in 0..trials {
        let unit = peak * (1.0 / (furthest - f32::from(trial).copysign(furthest)));
        // A subnormal unit is coarse. Rounding it away from zero keeps the peak within its steps.
        let unit = to_f16(unit + ((unit & -0.0) | HALF_GAP));
        let (factor, mut total) = (inverse(unit), zero);
        for (&target, &cost) in targets.iter().zip(costs) {
            let error = round(clamp(target * factor, steps)) * unit - target;
            total = total + error * error * cost;
        }
        let better = total.lt(least);
        (best, least) = (best.replace(better, unit), least.replace(better, total));
    }
    let factor = inverse(best);
    for target in targets {
        *target = round(clamp(*target * factor, steps));
    }
    best
}

/// The nearest finite `f16`.
#[inline(always)]
pub(super) fn to_f16<S: Simd>(x: Floats<S>) -> Floats<S> {
    to_halves([clamp(x, [-LARGEST_F16, LARGEST_F16]); 2]).0[0]
}
