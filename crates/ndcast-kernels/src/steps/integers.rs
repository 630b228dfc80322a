//! Integers to integers.

use ndcast_dtype::DType;

use super::{Context, narrowing, widening};
use crate::simd::{Lane, Simd, Vector};

/// Unpacks each nibble into a byte. `SIGN` is a nibble's sign bit, or 0 if it is unsigned.
#[inline(always)]
pub(super) fn unpack_nibbles<S: Simd, const SIGN: u8>(
    _: &mut Context,
    [x]: [Vector<S, u8>; 1],
) -> [Vector<S, u16>; 2] {
    let [first, second] = map!([x & 0xf, x >> 4], |nibble| (nibble ^ SIGN) - SIGN);
    first.join(second)
}

#[inline(always)]
pub(super) fn pack_nibbles<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, u16>; 2],
) -> [Vector<S, u8>; 1] {
    wrap(cx, map!(batch, |pair| (pair & 0x0f) | ((pair >> 4) & 0xf0)))
}

#[inline(always)]
pub(super) fn swap_bytes<S: Simd, T: Lane, const N: usize>(
    _: &mut Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, T>; N] {
    let simd = batch[0].simd;
    let reversed = simd.join_lanes128(|_| build!(|i| (i ^ (size_of::<T>() - 1)) as u8));
    map!(batch, |x| x.with(simd.shuffle(x.register, reversed)))
}

/// Gives 1 for each non-zero element, and 0 for the others.
#[inline(always)]
pub(super) fn non_zero<S: Simd, T: Lane, const N: usize>(
    cx: &mut Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, T>; N] {
    let [zero, one, value_bits] = [0, 1, cx.params.from.value_bits].map(T::from_int);
    map!(batch, |x| match size_of::<T>() {
        1 => x.min(one),
        _ => x.splat(one).replace((x & value_bits).eq(zero), zero),
    })
}

/// Gives 1 as a `T`, which is `u32` or `f32`, for each non-zero byte.
#[inline(always)]
pub(super) fn widen_bools<S: Simd, T: Lane>(
    cx: &mut Context,
    [x]: [Vector<S, u8>; 1],
) -> [Vector<S, T>; 4] {
    if let Some(widened) = x.simd.widen_flags(x.register, x.simd.splat(T::from_int(1))) {
        return map!(widened, |quarter| x.with(quarter));
    }
    map!(widen_bytes::<S, u8, T>(cx, [x.min(1)]), |bits| match T::DTYPE {
        DType::F32 => x.with(x.simd.i32_to_f32(bits.register)),
        _ => bits,
    })
}

#[inline(always)]
pub(super) fn widen<S: Simd, T: Lane, U: Lane, const N: usize, const M: usize>(
    _: &mut Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, U>; M] {
    widening!(batch, |x| map!(x.simd.widen::<T>(x.register), |half| x.with(half)))
}

#[inline(always)]
pub(super) fn widen_bytes<S: Simd, T: Lane, U: Lane>(
    _: &mut Context,
    [x]: [Vector<S, T>; 1],
) -> [Vector<S, U>; 4] {
    map!(x.simd.widen_bytes::<T>(x.register), |quarter| x.with(quarter))
}

/// Keeps the lower half of each lane.
#[inline(always)]
pub(super) fn wrap<S: Simd, T: Lane, U: Lane, const N: usize, const M: usize>(
    _: &mut Context,
    batch: [Vector<S, T>; N],
) -> [Vector<S, U>; M] {
    narrowing!(batch, |pair| Vector::split(pair)[0])
}

/// Saturates to the range of a target of at most 16 bits.
#[inline(always)]
pub(super) fn saturate<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, i32>; 4],
) -> [Vector<S, i32>; 4] {
    let to = cx.params.to;
    map!(batch, |x| x.max(to.int_min as i32).min(to.int_max as i32))
}

#[inline(always)]
pub(super) fn saturate_to_i16<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, i32>; 4],
) -> [Vector<S, i16>; 2] {
    narrowing!(batch, |pair| Vector::pack(pair).order_packed::<2>())
}

#[inline(always)]
pub(super) fn saturate_to_byte<S: Simd, T: Lane>(
    _: &mut Context,
    batch: [Vector<S, i32>; 4],
) -> [Vector<S, T>; 1] {
    [pack_bytes(batch).order_packed::<4>()]
}

/// Saturates to `i8` or `u8`, and leaves the elements as [`Vector::pack`] does.
#[inline(always)]
pub(crate) fn pack_bytes<S: Simd, T: Lane>(batch: [Vector<S, i32>; 4]) -> Vector<S, T> {
    Vector::pack(narrowing!(batch, |pair| Vector::<S, i16>::pack(pair)))
}
