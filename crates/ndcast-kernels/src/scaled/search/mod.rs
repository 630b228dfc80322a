//! Trying other scales for groups of 4-bit codes, and keeping the one with the least error.
//!
//! Each lane of a vector works on a group of its own, and no step mixes lanes or fuses roundings.
//! So a group's result depends neither on its neighbours nor on the back end. Every trial is a scale
//! that can be stored, and the first is the one that the caller gave.

mod groups;
mod trials;

use core::cell::RefCell;
use core::marker::PhantomData;

use ndcast_dtype::DType;

use self::groups::{Groups, LANES};
use self::trials::{TRIALS, Trial, round_to_fp4};
use super::batch::{bitcast, load, store};
use super::fit::lanes::{Floats, LEAST_WEIGHT, add_four, round};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::Output;
use crate::simd::Simd;

/// What the codes are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Nibbles {
    /// `i4`, with every zero point 0.
    Integers,
    /// `i4`, with zero points that are searched for too.
    ShiftedIntegers,
    /// `f4e2m1`, with `f8e4m3fn` scales.
    Floats,
}

/// Groups of finite values, and how they are stored.
#[derive(Clone, Copy, Debug)]
pub struct Grouping<'a> {
    /// `f32`, `f16` or `bf16`.
    pub from: DType,
    /// The elements in a group: a multiple of 8.
    pub len: usize,
    /// What the codes are.
    pub codes: Nibbles,
    /// The float that holds a scale.
    pub scale: DType,
    /// What every scale is divided by.
    pub global: f32,
    /// A finite weight, of zero or more, for each column. The columns are whole groups.
    pub importance: Option<&'a [f32]>,
}

/// Improves the scales and zero points of the groups in `values`, which start at the group `first`
/// of a matrix. The three slices must have the same number of groups.
pub fn search(
    backend: Backend,
    grouping: &Grouping<'_>,
    first: usize,
    values: &[u8],
    scales: &mut [f32],
    zeros: &mut [f32],
) {
    let job = Job { grouping, first, chosen: RefCell::new([scales, zeros]) };
    Compiled::new::<Searching<'_>>().run(backend, values, Default::default(), &job);
}

struct Job<'a> {
    grouping: &'a Grouping<'a>,
    first: usize,
    chosen: RefCell<[&'a mut [f32]; 2]>,
}

struct Searching<'a>(PhantomData<&'a ()>);

impl<'a> Routine for Searching<'a> {
    type Params = Job<'a>;
    type Result = ();

    #[inline(always)]
    fn run<S: Simd>(simd: S, values: &[u8], _: &mut Output, job: &Job<'a>) {
        let (Grouping { from, len, importance, .. }, lanes) = (*job.grouping, S::BYTES / 4);
        let [scales, zeros] = &mut *job.chosen.borrow_mut();
        let chunks = scales.chunks_mut(lanes).zip(zeros.chunks_mut(lanes));
        for ((scales, zeros), first) in chunks.zip((0..).step_by(lanes)) {
            // Spare lanes repeat the last group.
            let last = scales.len() - 1;
            let places: [_; LANES] = build!(|lane| first + lane.min(last));
            let values = Groups::new(simd, from, values, len, places);
            let weights = importance.map(|row| Groups::of_row(simd, row, len, job.first + first));
            let given = map!([&*scales, &*zeros], |numbers| {
                bitcast::<S, u8, f32, 1>(load(simd, bytemuck::cast_slice(numbers)))[0]
            });
            let [scale, zero] = best(job.grouping, &values, weights.as_ref(), given);
            store(bitcast([scale]), Output::new(bytemuck::cast_slice_mut(scales)));
            store(bitcast([zero]), Output::new(bytemuck::cast_slice_mut(zeros)));
        }
    }
}

/// The best scale and zero point of each lane's group.
#[inline(always)]
fn best<S: Simd>(
    grouping: &Grouping<'_>,
    values: &Groups<'_, S>,
    weights: Option<&Groups<'_, S>>,
    [scale, zero]: [Floats<S>; 2],
) -> [Floats<S>; 2] {
    // Values are measured in steps of the given scale, so that no square overflows or vanishes. At
    // the very ends of the range they are taken for zeros, and then the given scale stays.
    let (nothing, factor) = (scale.splat(0.0_f32), scale.splat(grouping.global) / scale);
    let factor = nothing.replace(factor.gt(1e-30) & factor.lt(1e30), factor);
    let trials = match grouping.codes {
        Nibbles::Integers => trials::of_integers(grouping.scale, scale),
        Nibbles::Floats => trials::of_floats(grouping.scale, scale),
        Nibbles::ShiftedIntegers => {
            let [least, greatest] = values.extremes();
            let middle = (least * factor + greatest * factor) * 0.5;
            trials::of_shifted_integers(grouping.scale, scale, zero, middle)
        }
    };
    let errors = errors(grouping, values, weights, factor, &trials);

    let (mut best, mut least) = ([scale, zero], errors[0]);
    for (trial, error) in trials.iter().zip(errors).skip(1) {
        let error = error / (trial.factor * trial.factor);
        let better = error.lt(least);
        best = build!(|i| best[i].replace(better, [trial.scale, trial.zero][i]));
        least = least.replace(better, error);
    }
    best
}

/// Each trial's weighted sum of squared errors, in steps of its own scale.
#[inline(always)]
fn errors<S: Simd>(
    grouping: &Grouping<'_>,
    values: &Groups<'_, S>,
    weights: Option<&Groups<'_, S>>,
    factor: Floats<S>,
    trials: &[Trial<S>; TRIALS],
) -> [Floats<S>; TRIALS] {
    let one = factor.splat(1.0_f32);
    let per_greatest = match weights {
        Some(weights) => one / weights.extremes()[1].max(1e-30),
        None => one,
    };
    let mut totals = [factor.splat(0.0_f32); TRIALS];
    for at in (0..grouping.len).step_by(8) {
        let values = map!(values.eight(at), |x| x * factor);
        let weights = match weights {
            Some(weights) => map!(weights.eight(at), |x| x * per_greatest + LEAST_WEIGHT),
            None => [one; 8],
        };
        if grouping.codes == Nibbles::Floats {
            let values = map!(values, |x| x.abs());
            for (trial, total) in trials.iter().zip(&mut totals) {
                let quotients = map!(values, |x| x * trial.factor);
                add_squares(total, map!(quotients, |x| x - round_to_fp4(x)), weights);
            }
        } else {
            for (trial, total) in trials.iter().zip(&mut totals) {
                let (lowest, highest) = (one.splat(-8.0) - trial.zero, one.splat(7.0) - trial.zero);
                let quotients = map!(values, |x| x * trial.factor);
                let errors = map!(quotients, |x| x - round(x.max(lowest).min(highest)));
                add_squares(total, errors, weights);
            }
        }
    }
    totals
}

#[inline(always)]
fn add_squares<S: Simd>(total: &mut Floats<S>, errors: [Floats<S>; 8], weights: [Floats<S>; 8]) {
    let [first, second] = build!(|half| build!(|i| errors[4 * half + i]
        * errors[4 * half + i]
        * weights[4 * half + i]));
    *total = add_four(add_four(*total, first), second);
}
