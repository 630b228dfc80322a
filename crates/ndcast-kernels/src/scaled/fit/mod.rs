//! Choosing the scales and codes of blocks, such as GGUF's.
//!
//! Each lane of a vector works on a block of its own, one group after another, and no step mixes
//! lanes. Only additions, multiplications and divisions are used, each rounded on its own. So a
//! block's result depends neither on its neighbours nor on the back end.

mod codes;
mod direct;
mod group;
pub(super) mod lanes;
mod rule;
mod units;

use core::cell::RefCell;
use core::marker::PhantomData;

use self::codes::Squares;
use self::group::Fit;
use self::lanes::{Floats, ROUNDER, Row, clamp};
pub(super) use self::lanes::{inverse, to_halves};
pub use self::rule::{Curve, Levels, Method, Rule, Search};
use super::batch::store_lanes;
use crate::backend::{Compiled, Routine};
use crate::raw::Output;
use crate::simd::{Simd, Vector};
use crate::{Backend, prefetch};

/// The most elements in a call: sixteen of the longest blocks, to fill the widest register.
pub const FIT_LEN: usize = 4096;

/// The most blocks in a call.
const BLOCKS: usize = FIT_LEN / 32;

/// The most groups in a block.
const GROUPS: usize = 16;

/// What was chosen for some blocks, not yet packed.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Fitted {
    /// Each element's code.
    pub codes: [u8; FIT_LEN],
    /// Each block's units as `f16`: that of its scales, and above it that of its offsets.
    pub units: [u32; BLOCKS],
    /// For blocks of several groups, each scale's step and then each offset's, less the lowest
    /// step. The offsets are subtracted.
    pub steps: [[[u8; GROUPS]; 2]; FIT_LEN / 256],
    /// The sum of the squares of each block's errors.
    pub errors: [f32; BLOCKS],
    /// The sum of the squares of each block's values.
    pub squares: [f32; BLOCKS],
}

impl Default for Fitted {
    fn default() -> Self {
        let zeros = [0.0; BLOCKS];
        Self {
            codes: [0; _],
            units: [0; _],
            steps: [[[0; _]; _]; _],
            errors: zeros,
            squares: zeros,
        }
    }
}

/// Encodes the first `blocks` blocks of `values`, and perhaps some of those after them.
///
/// `importances` has a finite weight for each value, of zero or more. A block that holds a value
/// which is not finite, or is beyond the reach of its units, gets any result but for its `squares`.
///
/// `next` is the source of the next call's values. It is prefetched a little at a time.
pub fn fit(
    backend: Backend,
    rule: &Rule,
    blocks: usize,
    values: &[f32; FIT_LEN],
    importances: Option<&[f32; FIT_LEN]>,
    next: &[u8],
    fitted: &mut Fitted,
) {
    let job = Job { rule, blocks, values, importances, fitted: RefCell::new(fitted) };
    Compiled::new::<Fitting<'_>>().run(backend, next, Default::default(), &job);
}

struct Job<'a> {
    rule: &'a Rule,
    blocks: usize,
    values: &'a [f32; FIT_LEN],
    importances: Option<&'a [f32; FIT_LEN]>,
    fitted: RefCell<&'a mut Fitted>,
}

struct Fitting<'a>(PhantomData<&'a ()>);

impl<'a> Routine for Fitting<'a> {
    type Params = Job<'a>;
    type Result = ();

    #[inline(always)]
    fn run<S: Simd>(simd: S, next: &[u8], _: &mut Output, job: &Job<'a>) {
        let (rule, fitted) = (job.rule, &mut **job.fitted.borrow_mut());
        let zero = Floats::new(simd, simd.splat(0.0_f32));
        let mut rows = [[[zero; 4]; 4]; 2];
        let share = next.len().div_ceil(job.blocks.div_ceil(S::BYTES / 4).max(1));
        let mut shares = next.chunks(share.max(1));
        for block in (0..job.blocks).step_by(S::BYTES / 4) {
            prefetch(shares.next().unwrap_or_default());
            let start = block * usize::from(rule.stride());
            let (values, mut squares) = (&job.values[start..], [zero; 2]);
            let codes = &mut fitted.codes[start..];
            let units = match &rule.method {
                Method::Direct => {
                    lanes::load(simd, values, 32, &mut rows);
                    direct::encode(rule.levels, &rows, codes, &mut squares)
                }
                Method::Search(search) => {
                    let rows = &mut rows[..rule.group_len / 16];
                    let importances = job.importances.map(|it| &it[start..]);
                    let factors = choose(rule, search, values, importances, rows);
                    if rule.groups > 1 {
                        factors.store_steps(rule, &mut fitted.steps[block..]);
                    }
                    factors.encode(rule, values, rows, codes, &mut squares)
                }
            };
            store_lanes(units, &mut fitted.units[block..]);
            store_lanes(squares[0], &mut fitted.errors[block..]);
            store_lanes(squares[1], &mut fitted.squares[block..]);
        }
    }
}

/// The scales of a block, and then its offsets.
struct Factors<S: Simd> {
    units: [Floats<S>; 2],
    steps: [[Floats<S>; GROUPS]; 2],
}

/// Searches for each group's scale and offset, and then for the block's way to store them.
#[inline(always)]
fn choose<S: Simd>(
    rule: &Rule,
    search: &Search,
    values: &[f32],
    importances: Option<&[f32]>,
    rows: &mut [Row<S>],
) -> Factors<S> {
    let (zero, one) = (rows[0][0][0].splat(0.0_f32), rows[0][0][0].splat(1.0_f32));
    let (mut fits, mut shares) = ([Fit::zero(zero); GROUPS], [one; GROUPS]);
    let (fits, mut greatest) = (&mut fits[..rule.groups], zero);
    for (group, (fit, share)) in fits.iter_mut().zip(&mut shares).enumerate() {
        let weights = &mut [[[one; 4]; 4]; 2][..rows.len()];
        let start = group * rule.group_len;
        if let Some(importances) = importances {
            lanes::load(zero.simd, &importances[start..], rule.stride(), weights);
            *share = group::normalize(weights);
        }
        greatest = greatest.max(*share);
        lanes::load(zero.simd, &values[start..], rule.stride(), rows);
        *fit = group::search(rule, search, rows, weights);
    }

    let mut factors = Factors { units: [zero; 2], steps: [[one; GROUPS]; 2] };
    if let [fit] = fits {
        let scale = units::to_f16(fit.scale);
        factors.units = [scale, units::to_f16(fit.offset(scale))];
        return factors;
    }
    let (per_greatest, mut costs) = (one / greatest, [zero; GROUPS]);
    for kind in 0..if let Levels::Offset(_) = rule.levels { 2 } else { 1 } {
        for (group, fit) in fits.iter().enumerate() {
            // The offsets come second, so that they make up for the rounding of the scales.
            let scale = factors.units[0] * factors.steps[0][group];
            let (target, cost) = match kind {
                0 => (fit.scale, fit.scale_cost),
                _ => (zero - fit.offset(scale).min(0.0), fit.total_weight),
            };
            factors.steps[kind][group] = target;
            costs[group] = cost * (shares[group] * per_greatest);
        }
        let targets = &mut factors.steps[kind][..rule.groups];
        factors.units[kind] = units::choose(targets, &costs, rule.steps, search.unit_trials);
    }
    factors
}

impl<S: Simd> Factors<S> {
    #[inline(always)]
    fn store_steps(&self, rule: &Rule, dst: &mut [[[u8; GROUPS]; 2]]) {
        let dst = dst.as_flattened_mut().as_flattened_mut();
        for (kind, steps) in self.steps.iter().enumerate() {
            let words = build!(|i| {
                let four = build!(|j| (steps[4 * i + j] + (ROUNDER - rule.steps[0])).to_bits());
                lanes::word(four, ROUNDER.to_bits())
            });
            lanes::store_words(steps[0].simd, words, 2 * GROUPS as u16, &mut dst[kind * GROUPS..]);
        }
    }

    /// Gives each value its nearest level, and returns the bits of the units.
    #[inline(always)]
    fn encode(
        &self,
        rule: &Rule,
        values: &[f32],
        rows: &mut [Row<S>],
        codes: &mut [u8],
        squares: &mut Squares<S>,
    ) -> Vector<S, u32> {
        let (range, stride, excess) = (rule.levels.range(), rule.stride(), ROUNDER.to_bits());
        let sign = if rule.groups > 1 { -1.0 } else { 1.0 };
        for group in 0..rule.groups {
            let start = group * rule.group_len;
            lanes::load(squares[0].simd, &values[start..], stride, rows);
            let [scale, offset] = build!(|kind| self.units[kind] * self.steps[kind][group]);
            let (factor, offset, codes) = (inverse(scale), offset * sign, &mut codes[start..]);
            if let Levels::Curve(curve) = rule.levels {
                codes::write(
                    rows,
                    excess,
                    stride,
                    codes,
                    squares,
                    #[inline(always)]
                    |x| {
                        let (code, level) = curve.nearest(x * factor);
                        (code, level * scale)
                    },
                );
            } else {
                let rounder = ROUNDER - range[0];
                codes::write(
                    rows,
                    excess,
                    stride,
                    codes,
                    squares,
                    #[inline(always)]
                    |x| {
                        let code = clamp((x - offset) * factor, range) + rounder;
                        (code.to_bits(), (code - rounder) * scale + offset)
                    },
                );
            }
        }
        to_halves(self.units).1
    }
}
