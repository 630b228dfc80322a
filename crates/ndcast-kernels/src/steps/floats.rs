//! To `f16`, `bf16`, `f32` and `f64`, from integers and from each other.

use ndcast_dtype::Kind;

use super::{Context, narrowing, rarely, widening};
use crate::simd::{Lane, Mask, Simd, Vector};

/// 2ⁿ. Put an integer in the low bits of 2²³ as an `f32`, or of 2⁵² as an `f64`, and the float is
/// the sum of the two.
const fn two_to(exponent: u32) -> f64 {
    (1_u128 << exponent) as f64
}

/// The bias that maps `T` onto the unsigned range: half that range if `T` is signed, else 0.
#[inline(always)]
fn sign_offset<T: Lane>() -> u64 {
    u64::from(const { matches!(T::DTYPE.kind(), Kind::Signed) }) << (8 * size_of::<T>() - 1)
}

#[inline(always)]
pub(super) fn from_i32<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, i32>; 4],
) -> [Vector<S, f32>; 4] {
    map!(batch, |x| x.with(x.simd.i32_to_f32(x.register)))
}

/// Converts each half exactly, so that only their sum rounds.
#[inline(always)]
pub(super) fn from_u32<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, u32>; 4],
) -> [Vector<S, f32>; 4] {
    let (lower_base, upper_base) = (two_to(23) as f32, two_to(23 + 16) as f32);
    map!(batch, |x| {
        if let Some(converted) = x.simd.u32_to_f32(x.register) {
            return x.with(converted);
        }
        let lower = (x & 0xffff).bitcast::<f32>() | lower_base;
        let upper = (x >> 16).bitcast::<f32>() | upper_base;
        (upper - (upper_base + lower_base)) + lower
    })
}

#[inline(always)]
pub(super) fn from_32_bits<S: Simd, T: Lane>(
    _: &mut Context,
    batch: [Vector<S, T>; 4],
) -> [Vector<S, f64>; 8] {
    let (base, offset) = (two_to(52), sign_offset::<T>());
    widening!(batch, |x| {
        if let Some(converted) = x.simd.narrow_int_to_f64::<T>(x.register) {
            return map!(converted, |half| x.with(half));
        }
        let based = (x.bitcast::<u32>() ^ offset as u32).join::<f64>((base.to_bits() >> 32) as u32);
        map!(based, |x| x - (base + offset as f64))
    })
}

/// Converts each half exactly, so that only their sum rounds.
#[inline(always)]
pub(super) fn from_64_bits<S: Simd, T: Lane>(
    _: &mut Context,
    batch: [Vector<S, T>; 8],
) -> [Vector<S, f64>; 8] {
    let (lower_base, upper_base, offset) = (two_to(52), two_to(52 + 32), sign_offset::<T>());
    map!(batch, |x| {
        if let Some(converted) = x.simd.int_to_f64::<T>(x.register) {
            return x.with(converted);
        }
        let x = x.bitcast::<u64>();
        let lower = (x & 0xffff_ffff).bitcast::<f64>() | lower_base;
        let upper = ((x ^ offset) >> 32).bitcast::<f64>() | upper_base;
        (upper - (upper_base + offset as f64 + lower_base)) + lower
    })
}

#[inline(always)]
pub(super) fn f32_from_64_bits<S: Simd, T: Lane>(
    cx: &mut Context,
    batch: [Vector<S, T>; 8],
) -> [Vector<S, f32>; 4] {
    let converted =
        narrowing!(batch, |[a, b]| a.simd.wide_int_to_f32::<T>([a.register, b.register]));
    if let [Some(a), Some(b), Some(c), Some(d)] = converted {
        return map!([a, b, c, d], |x| batch[0].with(x));
    }
    let exact = round_integer_to_odd(cx, batch);
    let wide = from_64_bits(cx, exact);
    narrow_to_f32(cx, wide)
}

/// Clears the lowest `count` bits, and sets the next one if any of them was set.
///
/// This is rounding to odd. It never lands on a tie of a format that has at least two bits fewer,
/// so rounding again to that format gives what rounding once would have.
#[inline(always)]
fn fold_low_bits<S: Simd>(x: Vector<S, u64>, count: u32) -> Vector<S, u64> {
    let low = (1 << count) - 1;
    (x | ((x & low) + low)) & !low
}

/// Rounds a 64-bit integer to odd where needed, so that an `f64` holds it exactly.
#[inline(always)]
pub(super) fn round_integer_to_odd<S: Simd, T: Lane>(
    _: &mut Context,
    batch: [Vector<S, T>; 8],
) -> [Vector<S, T>; 8] {
    map!(batch, |x| {
        let x = x.bitcast::<u64>();
        let fits = ((x + (sign_offset::<T>() >> 11)) >> 53).eq(0);
        fold_low_bits(x, 11).replace(fits, x).bitcast()
    })
}

/// Narrows on the way to a float of 16 bits or fewer, rounding to odd at 14 bits: enough for any of
/// those, and few enough that even a subnormal `f32` holds them wherever `bf16` is not zero.
#[inline(always)]
pub(super) fn narrow_to_odd<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, f64>; 8],
) -> [Vector<S, f32>; 4] {
    if let Some(narrowed) = narrow_to_odd_at_once(batch) {
        return narrowed;
    }
    narrow_to_f32(cx, map!(batch, |x| fold_low_bits(x.to_bits(), 53 - 14).bitcast()))
}

#[inline(always)]
fn narrow_to_odd_at_once<S: Simd>(batch: [Vector<S, f64>; 8]) -> Option<[Vector<S, f32>; 4]> {
    let [a, b, c, d] = narrowing!(batch, |[a, b]| a.simd.f64_to_odd_f32([a.register, b.register]));
    Some(map!([a?, b?, c?, d?], |x| batch[0].with(x)))
}

/// A faster [`narrow_to_odd`] for values with many significant bits. Rounding to nearest causes a
/// double-rounding error only if the result is a tie in the final format. Every such tie ends in 12
/// zero bits, so only batches with such a result fall back to rounding to odd.
#[inline(always)]
pub(super) fn narrow_untied<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, f64>; 8],
) -> [Vector<S, f32>; 4] {
    if let Some(narrowed) = narrow_to_odd_at_once(batch) {
        return narrowed;
    }
    let nearest = narrow_to_f32(cx, batch);
    if Mask::any(map!(nearest, |x| (x.to_bits() & 0xfff).eq(0))) {
        rarely();
        return narrow_to_odd(cx, batch);
    }
    nearest
}

#[inline(always)]
pub(super) fn widen_bf16<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, u16>; 2],
) -> [Vector<S, f32>; 4] {
    widening!(batch, |x| x.splat(0_u16).join(x))
}

#[inline(always)]
pub(super) fn widen_f16<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, u16>; 2],
) -> [Vector<S, f32>; 4] {
    cx.all_normal = true;
    widening!(batch, |x| map!(x.simd.f16_to_f32(x.register), |half| x.with(half)))
}

#[inline(always)]
pub(super) fn widen_f32<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, f32>; 4],
) -> [Vector<S, f64>; 8] {
    widening!(batch, |x| map!(x.simd.f32_to_f64(x.register), |half| x.with(half)))
}

#[inline(always)]
pub(super) fn narrow_to_f32<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, f64>; 8],
) -> [Vector<S, f32>; 4] {
    narrowing!(batch, |[a, b]| a.with(a.simd.f64_to_f32([a.register, b.register])))
}

#[inline(always)]
pub(super) fn narrow_to_f16<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, f32>; 4],
) -> [Vector<S, u16>; 2] {
    narrowing!(batch, |[a, b]| a.with(a.simd.f32_to_f16([a.register, b.register])))
}

#[inline(always)]
pub(super) fn bf16_to_f16<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, u16>; 2],
) -> [Vector<S, u16>; 2] {
    /// The `bf16` bits of the largest number that is finite as an `f16`.
    const MAX: i16 = 0x477f;

    let wide = widen_bf16(cx, batch);
    let converted = narrow_to_f16(cx, wide);
    build!(|i| {
        let is_huge = (batch[i] & 0x7fff).bitcast::<i16>().gt(MAX);
        if i >= S::SOFT_F16 {
            converted[i]
        } else if !cx.in_range && Mask::any([is_huge]) {
            rarely();
            converted[i]
        } else {
            rebias_to_f16(batch[i])
        }
    })
}

/// Turns `bf16` that is in range into `f16`, with no instruction for `f16`.
///
/// A normal number takes a new bias and a shift. Only a subnormal is rounded, by adding 0.5, whose
/// last place is that of the subnormals. Weights have enough of those that a branch would cost more.
#[inline(always)]
fn rebias_to_f16<S: Simd>(x: Vector<S, u16>) -> Vector<S, u16> {
    /// The `bf16` bits of 2⁻¹⁴.
    const MIN_NORMAL: i16 = 0x3880;

    let magnitude = (x & 0x7fff).bitcast::<i16>();
    let small = magnitude.min(MIN_NORMAL);
    let pairs = small.bitcast::<u32>();
    let [even, odd] =
        map!([pairs << 16, pairs & 0xffff_0000], |x| (x.bitcast::<f32>() + 0.5).to_bits());
    let subnormal = (even & 0xffff) | (odd << 16);
    (subnormal.bitcast::<u16>() + ((magnitude - small).to_bits() << 3)) | (x & 0x8000)
}

#[inline(always)]
pub(super) fn narrow_to_bf16<S: Simd>(
    cx: &mut Context,
    mut batch: [Vector<S, f32>; 4],
) -> [Vector<S, u16>; 2] {
    if let Some(narrowed) = narrow_normals_to_bf16(cx.all_normal, batch) {
        return narrowed;
    }
    if any_nan(cx, batch) {
        rarely();
        // Rounding must neither carry out of a NaN nor leave it without a payload.
        batch = map!(batch, |x| x
            .replace(x.is_nan(), ((x.to_bits() & 0xffff_0000) | 0x40_0000).bitcast()));
    }
    // Round to nearest, ties to even: ORing the last kept bit into bit 0 makes a tie round up only
    // when that bit is set.
    let rounded = map!(batch, |x| (x.to_bits() | ((x.to_bits() >> 16) & 1)) + 0x7fff);
    narrowing!(rounded, |pair| Vector::split(pair)[1])
}

/// Narrows with the back end's own instruction, if it has one and the batch has no subnormal. The
/// test for those is left out if the batch is known to be `all_normal`.
#[inline(always)]
pub(crate) fn narrow_normals_to_bf16<S: Simd>(
    all_normal: bool,
    batch: [Vector<S, f32>; 4],
) -> Option<[Vector<S, u16>; 2]> {
    let [a, b] = narrowing!(batch, |[a, b]| a.simd.normal_f32_to_bf16([a.register, b.register]));
    let narrowed = map!([a?, b?], |x| batch[0].with(x));
    if !all_normal && Mask::any(map!(batch, |x| x.is_subnormal())) {
        rarely();
        return None;
    }
    Some(narrowed)
}

#[inline(always)]
pub(super) fn any_nan<S: Simd>(cx: &Context, [a, b, c, d]: [Vector<S, f32>; 4]) -> bool {
    !cx.in_range && Mask::any([a.unordered(b), c.unordered(d)])
}
