//! Floats to integers. All of these saturate, and give zero for NaN.

use ndcast_dtype::DType;

use super::{Context, floats, integers, rarely};
use crate::simd::{Lane, Mask, Simd, Vector};

/// Rounds to whole numbers, ties to even, if the caller asked for that.
#[inline(always)]
fn round_on_request<S: Simd, T: Lane, const N: usize>(
    cx: &Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, T>; N] {
    if !cx.params.nearest {
        return batch;
    }
    // Every float from this value up is an integer, so adding it to a smaller magnitude and
    // subtracting it again rounds that magnitude to an integer.
    let whole = T::from_int(1 << if T::DTYPE == DType::F32 { 23 } else { 52 });
    map!(batch, |x| {
        let (magnitude, sign) = (x.abs(), x ^ x.abs());
        x.replace(magnitude.lt(whole), ((magnitude + whole) - whole) | sign)
    })
}

/// Truncates, but unless the back end saturates it gives `i32::MIN` for NaN and for whatever `i32`
/// cannot hold.
#[inline(always)]
fn truncate<S: Simd>(batch: [Vector<S, f32>; 4]) -> [Vector<S, i32>; 4] {
    map!(batch, |x| x.with(x.simd.f32_to_i32(x.register)))
}

#[inline(always)]
fn any_is_min<S: Simd>(whole: [Vector<S, i32>; 4]) -> bool {
    Mask::any(map!(whole, |x| x.eq(i32::MIN)))
}

#[inline(always)]
pub(super) fn f32_to_i32<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, f32>; 4],
) -> [Vector<S, i32>; 4] {
    let batch = round_on_request(cx, batch);
    let whole = truncate(batch);
    if S::SATURATES || cx.in_range || !any_is_min(whole) {
        return whole;
    }
    rarely();
    build!(|i| {
        let x = batch[i];
        whole[i].replace(x.ge(i32::MAX as f32), i32::MAX).replace(x.is_nan(), 0)
    })
}

#[inline(always)]
pub(super) fn f32_to_i64<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, f32>; 4],
) -> [Vector<S, i64>; 8] {
    let batch = round_on_request(cx, batch);
    let whole = truncate(batch);
    if !S::SATURATES && !any_is_min(whole) {
        return integers::widen(cx, whole);
    }
    map!(floats::widen_f32(cx, batch), |x| x.with(x.simd.f64_to_int::<i64>(x.register)))
}

/// Converts `f64` to any integer of at most 32 bits.
#[inline(always)]
pub(super) fn f64_to_32_bits<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, f64>; 8],
) -> [Vector<S, u32>; 4] {
    let to = cx.params.to;
    let mut batch = map!(batch, |x| x.replace(x.is_nan(), 0.0).max(to.min).min(to.max));
    if !cx.params.nearest {
        batch = map!(batch, |x| x.with(x.simd.trunc_f64(x.register)));
    }
    // Adding 1.5 × 2⁵² rounds to an integer, and leaves it in the low 32 bits in two's complement.
    integers::wrap(cx, map!(batch, |x| x + (3_u64 << 51) as f64))
}

#[inline(always)]
pub(super) fn f64_to_64_bits<S: Simd, T: Lane>(
    cx: &mut Context,
    batch: [Vector<S, f64>; 8],
) -> [Vector<S, T>; 8] {
    map!(round_on_request(cx, batch), |x| x.with(x.simd.f64_to_int::<T>(x.register)))
}
