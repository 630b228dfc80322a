//! Steps that count the values that overflow or underflow in the target, and saturate on request.
//!
//! Each runs one quick test on the whole batch, and examines single lanes only if that test fails.

use ndcast_dtype::DType;

use super::{Context, floats, rarely};
use crate::limits::Thresholds;
use crate::simd::{Lane, Mask, Simd, Vector};

#[inline(always)]
pub(super) fn integers<S: Simd, T: Lane, const N: usize>(
    cx: &mut Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, T>; N] {
    let (from, to) = (cx.params.from, cx.params.to);
    let min = (from.int_min as i64).max(to.int_min as i64) as u64;
    let max = from.int_max.min(to.int_max);

    // The range's size is a power of two, so a value is in range exactly when `value - min` has no
    // bits set above `max - min`.
    let [start, higher_bits, zero] = [min, !max.wrapping_sub(min), 0].map(T::from_int);
    let excess = map!(batch, |x| (x - start) & higher_bits);
    let union = reduce!(excess, |a, b| a | b);
    if !Mask::any([!union.eq(zero)]) {
        return batch;
    }

    rarely();
    for x in excess {
        cx.losses.overflowed += (!x.eq(zero)).count();
    }
    if cx.params.saturate { map!(batch, |x| x.max(start).min(T::from_int(max))) } else { batch }
}

#[inline(always)]
pub(super) fn floats<S: Simd, T: Lane, const N: usize>(
    cx: &mut Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, T>; N] {
    let findings = screen_batch::<S, T, T::Unsigned, N>(cx, map!(batch, |x| x.bitcast()));
    examine(cx, batch, findings)
}

/// Widens `bf16` and checks it. The quick test runs before widening, on half as many registers.
#[inline(always)]
pub(super) fn bf16<S: Simd>(cx: &mut Context, batch: [Vector<S, u16>; 2]) -> [Vector<S, f32>; 4] {
    let findings = screen_batch::<S, f32, u16, 2>(cx, batch);
    let batch = floats::widen_bf16(cx, batch);
    examine(cx, batch, findings)
}

/// Checks `bf16` and narrows it to `f16`.
#[inline(always)]
pub(super) fn bf16_to_f16<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, u16>; 2],
) -> [Vector<S, u16>; 2] {
    let checked = bf16(cx, batch);
    if S::SOFT_F16 > 0 && cx.in_range {
        floats::bf16_to_f16(cx, batch)
    } else {
        floats::narrow_to_f16(cx, checked)
    }
}

/// Checks `bf16` and passes it on unchanged, since the encoder of the 8- and 4-bit floats saturates
/// by itself.
#[inline(always)]
pub(super) fn bf16_for_minifloat<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, u16>; 2],
) -> [Vector<S, u16>; 2] {
    bf16(cx, batch);
    batch
}

#[inline(always)]
fn thresholds<T: Lane>(cx: &Context) -> Thresholds {
    cx.params.to.thresholds[usize::from(T::DTYPE == DType::F64)][usize::from(cx.params.nearest)]
}

/// What the quick test could not rule out: nothing, only underflow to zero, or any loss.
#[derive(PartialEq)]
enum Findings {
    Nothing,
    Tiny,
    Anything,
}

/// The quick test: compares a batch's smallest and largest magnitude with the target's
/// [`Screen`](crate::limits::Screen). The elements have the size of `Bits`, and their top 16 bits
/// have the same layout as those of the float `T`, as a `bf16` does for `f32`.
#[inline(always)]
fn screen_batch<S: Simd, T: Lane, Bits: Lane, const N: usize>(
    cx: &Context,
    batch: [Vector<S, u16>; N],
) -> Findings {
    let screen = thresholds::<T>(cx).screen;
    // The comparisons use 16-bit lanes. The mask zeroes all but each element's top lane, and the
    // bounds for the other lanes are chosen so that zero passes.
    let shift = 8 * size_of::<Bits>() - 16;
    let [mask, floor, ceiling] = map!(
        [(screen.mask, 0), (screen.floor, 0), (screen.ceiling, (1 << shift) - 1)],
        |(top, rest)| {
            batch[0].splat(Bits::from_int(u64::from(top) << shift | rest)).bitcast::<u16>()
        }
    );
    let magnitudes = map!(batch, |x| x & mask);
    if Mask::any([!reduce!(magnitudes, |a, b| a.max(b)).lt(ceiling)]) {
        Findings::Anything
    } else if cx.params.count_vanished
        && Mask::any([reduce!(magnitudes, |a, b| a.min(b)).lt(floor)])
    {
        Findings::Tiny
    } else {
        Findings::Nothing
    }
}

#[inline(always)]
fn examine<S: Simd, T: Lane, const N: usize>(
    cx: &mut Context,
    batch: [Vector<S, T>; N],
    findings: Findings,
) -> [Vector<S, T>; N] {
    let (to, thresholds) = (cx.params.to, thresholds::<T>(cx));
    cx.in_range = findings != Findings::Anything;
    if findings == Findings::Nothing {
        return batch;
    }
    if cx.params.count_vanished {
        for x in batch {
            // Subtracting one wraps zero to the unsigned maximum, so zeros are not counted.
            let below = x.abs().to_bits() - T::Unsigned::from_int(1);
            cx.losses.vanished +=
                below.lt(x.splat(T::from_float(thresholds.vanishing)).to_bits()).count();
        }
    }
    if cx.in_range {
        return batch;
    }

    rarely();
    let [lowest, highest, min, max, infinity] =
        map!([thresholds.lowest, thresholds.highest, to.min, to.max, f64::INFINITY], |x| {
            T::from_float(x)
        });
    map!(batch, |x| {
        let mut outside = x.lt(lowest) | x.gt(highest);
        if to.holds_infinity {
            outside = outside & x.abs().lt(infinity);
        }
        let refused = if to.holds_nan { outside } else { outside | x.is_nan() };
        cx.losses.overflowed += refused.count();
        if cx.params.saturate { x.replace(outside, x.max(min).min(max)) } else { x }
    })
}
