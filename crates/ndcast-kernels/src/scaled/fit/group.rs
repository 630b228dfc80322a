//! The search for one group's scale and offset.
//!
//! A trial rounds the values to levels under some scale and offset. Weighted least squares then
//! gives the best scale and offset for those levels, and their error, from three sums.

use super::lanes::{Floats, Row, clamp, inverse, round};
use super::rule::{Levels, Rule, Search};
use crate::simd::Simd;

/// The least weight of an element, as a share of the greatest in its group. A column that is said
/// not to matter still keeps roughly its value.
const LEAST_WEIGHT: f32 = 1.0 / 65536.0;

/// A group's best scale, and how its error grows around it.
#[derive(Clone, Copy)]
pub(super) struct Fit<S: Simd> {
    pub(super) scale: Floats<S>,
    /// Another scale adds this times the square of the difference, if the offset follows it.
    pub(super) scale_cost: Floats<S>,
    /// Another offset adds this times the square of the difference.
    pub(super) offset_cost: Floats<S>,
    /// The weighted means of the values and of their levels. They are zero if there is no offset.
    pub(super) mean: Floats<S>,
    pub(super) mean_level: Floats<S>,
}

impl<S: Simd> Fit<S> {
    #[inline(always)]
    pub(super) fn zero(zero: Floats<S>) -> Self {
        Self { scale: zero, scale_cost: zero, offset_cost: zero, mean: zero, mean_level: zero }
    }

    /// The best offset to go with `scale`.
    #[inline(always)]
    pub(super) fn offset(&self, scale: Floats<S>) -> Floats<S> {
        self.mean - scale * self.mean_level
    }
}

/// Turns a group's importances into shares of their greatest, which it returns.
#[inline(always)]
pub(super) fn normalize<S: Simd>(importances: &mut [Row<S>]) -> Floats<S> {
    let importances = importances.as_flattened_mut();
    let mut greatest = importances[0][0].splat(1e-30_f32);
    for &[a, b, c, d] in &*importances {
        greatest = greatest.max(a.max(b).max(c.max(d)));
    }
    let factor = greatest.splat(1.0_f32) / greatest;
    for four in importances {
        *four = map!(*four, |x| x * factor + LEAST_WEIGHT);
    }
    greatest
}

/// Searches for the scale of the group in `values`. It overwrites them, and their `weights`.
#[inline(always)]
pub(super) fn search<S: Simd>(
    rule: &Rule,
    search: &Search,
    values: &mut [Row<S>],
    weights: &mut [Row<S>],
) -> Fit<S> {
    let (values, weights) = (values.as_flattened_mut(), weights.as_flattened_mut());
    let (mut least, mut greatest) = (values[0][0], values[0][0]);
    for &[a, b, c, d] in &*values {
        least = least.min(a.min(b).min(c.min(d)));
        greatest = greatest.max(a.max(b).max(c.max(d)));
    }
    // Back ends differ in which zero is the lesser. Adding zero makes both positive.
    let (least, greatest, zero) = (least + 0.0, greatest + 0.0, least.splat(0.0_f32));
    let peak = least.replace((least + greatest).gt(0.0), greatest);

    let (factor, mut total, mut moment) = (inverse(peak), zero, zero);
    for (&values, weights) in values.iter().zip(&mut *weights) {
        *weights = build!(|i| {
            let share = values[i] * factor;
            weights[i] * (share * share * search.emphasis + 1.0)
        });
        let [a, b, c, d] = *weights;
        total = total + ((a + b) + (c + d));
        moment = moment + ((a * values[0] + b * values[1]) + (c * values[2] + d * values[3]));
    }

    let has_offset = matches!(rule.levels, Levels::Offset(_));
    let (mut start, mut width, mut mean) = (zero, peak, zero);
    if has_offset {
        // With the mean taken out, the sums do not cancel.
        mean = moment / total;
        for four in &mut *values {
            *four = map!(*four, |x| x - mean);
        }
        let least = if rule.groups > 1 { least.min(0.0) } else { least };
        (start, width) = (least - mean, greatest - least);
    }

    let (per_width, per_total, range) = (inverse(width), inverse(total), rule.levels.range());
    let mut best = Fit { offset_cost: total, mean, ..Fit::zero(zero) };
    let mut best_gain = zero.splat(f32::MIN);
    for trial in 0..search.trials.len() + search.refits {
        // A value's level is `value · factor + shift`, rounded.
        let (factor, shift, guess) = match search.trials.get(trial) {
            Some(&[from, to]) => {
                let factor = per_width * (to - from);
                (factor, zero.splat(from) - start * factor, width * (1.0 / (to - from)))
            }
            None => (inverse(best.scale), best.mean_level, best.scale),
        };
        let [levels, squares, products] = match rule.levels {
            Levels::Signed(_) => sums(
                values,
                weights,
                false,
                #[inline(always)]
                |x| round(clamp(x * factor, range)),
            ),
            Levels::Offset(_) => sums(
                values,
                weights,
                true,
                #[inline(always)]
                |x| round(clamp(x * factor + shift, range)),
            ),
            Levels::Curve(curve) => sums(
                values,
                weights,
                false,
                #[inline(always)]
                |x| curve.near(x * factor),
            ),
        };

        // `gain` is how far the error is below that of the mean alone.
        let (mut mean_level, mut scale, mut cost, mut gain) = (zero, zero, squares, zero);
        if has_offset {
            // A slight pull towards the trial's own scale settles a group that has only one level.
            let pull = squares * (1.0 / 65536.0) + 1e-12;
            mean_level = levels * per_total;
            cost = squares - levels * mean_level + pull;
            let (mut above, mut below) = (products + pull * guess, cost);
            gain = gain - pull * guess * guess;
            if rule.groups > 1 {
                // Where the best offset is above zero, fit the scale with an offset of zero.
                let fixed = (mean * below).gt(above * mean_level);
                above = above.replace(fixed, above + levels * mean);
                below = below.replace(fixed, below + levels * mean_level);
                gain = gain.replace(fixed, gain - total * mean * mean);
            }
            scale = scale + above / below;
            gain = gain + scale * above;
        } else {
            scale = products / (squares + 1e-12);
            gain = scale * products;
        }
        let better = gain.gt(best_gain);
        best_gain = best_gain.replace(better, gain);
        best.scale = best.scale.replace(better, scale);
        best.scale_cost = best.scale_cost.replace(better, cost);
        best.mean_level = best.mean_level.replace(better, mean_level);
    }
    best
}

/// The weighted sums of the values' levels if that is `wanted`, of the levels' squares, and of the
/// levels times the values.
#[inline(always)]
fn sums<S: Simd>(
    values: &[[Floats<S>; 4]],
    weights: &[[Floats<S>; 4]],
    wanted: bool,
    level: impl Fn(Floats<S>) -> Floats<S>,
) -> [Floats<S>; 3] {
    let mut sums = [values[0][0].splat(0.0_f32); 3];
    for (values, weights) in values.iter().zip(weights) {
        let terms: [[_; 3]; 4] = build!(|i| {
            let level = level(values[i]);
            let weighted = weights[i] * level;
            [weighted, weighted * level, weighted * values[i]]
        });
        sums = build!(|i| match i > 0 || wanted {
            true => sums[i] + ((terms[0][i] + terms[1][i]) + (terms[2][i] + terms[3][i])),
            false => sums[i],
        });
    }
    sums
}
