//! The search for one group's scale and offset.
//!
//! A trial rounds the values to levels under some scale and offset. Weighted least squares then
//! gives the best scale and offset for those levels, and their error, from three sums.

use super::lanes::{Floats, LEAST_WEIGHT, Row, add_four, clamp, inverse, round};
use super::rule::{Levels, Rule, Search};
use crate::simd::Simd;

/// Added to a divisor that is zero for a group of zeros. Any other is far larger.
const NEVER_ZERO: f32 = 1e-12;

/// The [`Sums`] for the levels that a closure gives, always inlined.
macro_rules! sums {
    ($values:expr, $weights:expr, |$x:ident| $level:expr) => {
        Sums::new(
            $values,
            $weights,
            #[inline(always)]
            |$x| $level,
        )
    };
}

/// A group's best scale, and how its error grows around it.
#[derive(Clone, Copy)]
pub(super) struct Fit<S: Simd> {
    pub(super) scale: Floats<S>,
    /// Another scale adds this times the square of the difference, if the offset follows it.
    pub(super) scale_cost: Floats<S>,
    /// Another offset adds this times the square of the difference.
    pub(super) total_weight: Floats<S>,
    /// The weighted means of the values and of their levels. They are zero if there is no offset.
    pub(super) mean: Floats<S>,
    pub(super) mean_level: Floats<S>,
}

impl<S: Simd> Fit<S> {
    #[inline(always)]
    pub(super) fn zero(zero: Floats<S>) -> Self {
        Self { scale: zero, scale_cost: zero, total_weight: zero, mean: zero, mean_level: zero }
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
    let [least, greatest] = extremes(values);
    let (peak, zero) = (least.replace((least + greatest).gt(0.0), greatest), least.splat(0.0_f32));
    if search.emphasis > 0.0 {
        let factor = inverse(peak);
        for (values, weights) in values.iter().zip(&mut *weights) {
            let shares = map!(*values, |x| x * factor);
            *weights = build!(|i| weights[i] * (shares[i] * shares[i] * search.emphasis + 1.0));
        }
    }

    let (mut start, mut width, mut best) = (zero, peak, Fit::zero(zero));
    if let Levels::Offset(_) = rule.levels {
        [best.total_weight, best.mean] = subtract_mean(values, weights);
        let least = if rule.groups > 1 { least.min(0.0) } else { least };
        (start, width) = (least - best.mean, greatest - least);
    }

    let (per_width, range) = (inverse(width), rule.levels.range());
    let mut best_gain = zero.splat(f32::MIN);
    for trial in 0..search.trials.len() + usize::from(search.refit) {
        // A value's level is `value · factor + shift`, rounded.
        let (scale, factor, shift) = match search.trials.get(trial) {
            Some(&[from, to]) => {
                let factor = per_width * (to - from);
                (width * (1.0 / (to - from)), factor, zero.splat(from) - start * factor)
            }
            None => (best.scale, inverse(best.scale), best.mean_level),
        };
        let (fit, gain) = match rule.levels {
            Levels::Signed(_) => sums!(values, weights, |x| round(clamp(x * factor, range))).fit(),
            Levels::Curve(curve) => sums!(values, weights, |x| curve.near(x * factor)).fit(),
            Levels::Offset(_) => {
                let sums = sums!(values, weights, |x| round(clamp(x * factor + shift, range)));
                sums.fit_with_offset(&best, scale, rule.groups > 1)
            }
        };
        let better = gain.gt(best_gain);
        best_gain = best_gain.replace(better, gain);
        best.scale = best.scale.replace(better, fit.scale);
        best.scale_cost = best.scale_cost.replace(better, fit.scale_cost);
        best.mean_level = best.mean_level.replace(better, fit.mean_level);
    }
    best
}

/// The least value and the greatest.
#[inline(always)]
fn extremes<S: Simd>(values: &[[Floats<S>; 4]]) -> [Floats<S>; 2] {
    let (mut least, mut greatest) = (values[0][0], values[0][0]);
    for &[a, b, c, d] in values {
        least = least.min(a.min(b).min(c.min(d)));
        greatest = greatest.max(a.max(b).max(c.max(d)));
    }
    // Back ends differ in which zero is the lesser. Adding zero makes both positive.
    [least + 0.0, greatest + 0.0]
}

/// Subtracts the weighted mean, so that later sums do not cancel. Returns the total weight and the
/// mean.
#[inline(always)]
fn subtract_mean<S: Simd>(
    values: &mut [[Floats<S>; 4]],
    weights: &[[Floats<S>; 4]],
) -> [Floats<S>; 2] {
    let [mut total, mut sum] = [values[0][0].splat(0.0_f32); 2];
    for (values, weights) in values.iter().zip(weights) {
        (total, sum) =
            (add_four(total, *weights), add_four(sum, build!(|i| weights[i] * values[i])));
    }
    let mean = sum / total;
    for four in values {
        *four = map!(*four, |x| x - mean);
    }
    [total, mean]
}

/// The weighted sums of one trial.
#[derive(Clone, Copy)]
struct Sums<S: Simd> {
    levels: Floats<S>,
    /// Of the squares of the levels.
    squares: Floats<S>,
    /// Of the levels times their values.
    products: Floats<S>,
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn new(
        values: &[[Floats<S>; 4]],
        weights: &[[Floats<S>; 4]],
        level: impl Fn(Floats<S>) -> Floats<S>,
    ) -> Self {
        let zero = values[0][0].splat(0.0_f32);
        let mut sums = Self { levels: zero, squares: zero, products: zero };
        for (values, weights) in values.iter().zip(weights) {
            let levels = map!(*values, |x| level(x));
            let weighted = build!(|i| weights[i] * levels[i]);
            sums = Self {
                levels: add_four(sums.levels, weighted),
                squares: add_four(sums.squares, build!(|i| weighted[i] * levels[i])),
                products: add_four(sums.products, build!(|i| weighted[i] * values[i])),
            };
        }
        sums
    }

    /// The best scale for these levels, and how far its error is below that of a scale of zero.
    #[inline(always)]
    fn fit(self) -> (Fit<S>, Floats<S>) {
        let scale = self.products / (self.squares + NEVER_ZERO);
        let fit = Fit { scale, scale_cost: self.squares, ..Fit::zero(scale.splat(0.0)) };
        (fit, scale * self.products)
    }

    /// The same with an offset, which stays at or below zero if it is `capped`. `group` has the mean
    /// and the total weight, and `guess` is the scale that gave the levels.
    #[inline(always)]
    fn fit_with_offset(
        self,
        group: &Fit<S>,
        guess: Floats<S>,
        capped: bool,
    ) -> (Fit<S>, Floats<S>) {
        let Fit { mean, total_weight, .. } = *group;
        let mean_level = self.levels * inverse(total_weight);
        // If the levels are all the same, any scale fits. A slight pull to the guess settles that.
        let pull = self.squares * (1.0 / 65536.0) + NEVER_ZERO;
        let scale_cost = self.squares - self.levels * mean_level + pull;
        let (mut dividend, mut divisor) = (self.products + pull * guess, scale_cost);
        let mut loss = pull * guess * guess;
        if capped {
            // Where the best offset is above zero, fit the scale to an offset of zero.
            let above = (mean * divisor).gt(dividend * mean_level);
            dividend = dividend.replace(above, dividend + self.levels * mean);
            divisor = divisor.replace(above, divisor + self.levels * mean_level);
            loss = loss.replace(above, loss + total_weight * mean * mean);
        }
        let scale = dividend / divisor;
        (Fit { scale, scale_cost, mean_level, ..*group }, scale * dividend - loss)
    }
}
