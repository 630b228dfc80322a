//! Steps that count the values that the target will lose, and clamp them on request.
//!
//! Each tests a whole batch at once, and looks closer only if something is out of range.

use ndcast_dtype::DType;

use super::{Context, rarely};
use crate::simd::{Lane, Mask, Simd, Vector};

#[inline(always)]
pub(super) fn integers<S: Simd, T: Lane, const N: usize>(
    cx: &mut Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, T>; N] {
    let (from, to) = (cx.params.from, cx.params.to);
    let min = (from.int_min as i64).max(to.int_min as i64) as u64;
    let max = from.int_max.min(to.int_max);

    // The range holds a power of two of values: counted from its start, they have no higher bits.
    let [start, higher_bits, zero] = [min, !max.wrapping_sub(min), 0].map(T::from_int);
    let excess = map!(batch, |x| (x - start) & higher_bits);
    let mut union = excess[0];
    for &x in &excess[1..] {
        union = union | x;
    }
    if !Mask::any([!union.eq(zero)]) {
        return batch;
    }

    rarely();
    for x in excess {
        cx.losses.overflowed += (!x.eq(zero)).count();
    }
    if cx.params.saturate {
        map!(batch, |x| x.max(start).min(T::from_int(max)))
    } else {
        batch
    }
}

#[inline(always)]
pub(super) fn floats<S: Simd, T: Lane, const N: usize>(
    cx: &mut Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, T>; N] {
    let to = cx.params.to;
    let thresholds =
        to.thresholds[usize::from(T::DTYPE == DType::F64)][usize::from(cx.params.nearest)];
    let [lowest, highest, vanishing] =
        [thresholds.lowest, thresholds.highest, thresholds.vanishing].map(T::from_float);

    if cx.params.count_vanished {
        for x in batch {
            // Subtracting one takes zero to the far end of the unsigned range.
            let below = x.abs().to_bits() - T::Unsigned::from_int(1);
            cx.losses.vanished += below.lt(x.splat(vanishing).to_bits()).count();
        }
    }

    if !Mask::any(map!(batch, |x| !(x.ge(lowest) & x.le(highest)))) {
        return batch;
    }

    rarely();
    let [min, max, infinity] = [to.min, to.max, f64::INFINITY].map(T::from_float);
    let batch = map!(batch, |x| {
        let mut outside = x.lt(lowest) | x.gt(highest);
        if to.holds_infinity {
            outside = outside & x.abs().lt(infinity);
        }
        cx.losses.overflowed += if to.holds_nan {
            outside
        } else {
            outside | x.is_nan()
        }
        .count();
        if cx.params.saturate {
            x.replace(outside, x.max(min).min(max))
        } else {
            x
        }
    });
    if thresholds.lowest > 0.0 {
        cx.losses.overflowed -= cx.padding as u64;
    }
    batch
}
