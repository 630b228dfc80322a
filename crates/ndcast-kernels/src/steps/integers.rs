//! Integers to integers.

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
    narrowing!(batch, |[a, b]| a.with(a.simd.pack_i16([a.register, b.register])))
}

#[inline(always)]
pub(super) fn saturate_to_byte<S: Simd, T: Lane>(
    _: &mut Context,
    batch: [Vector<S, i32>; 4],
) -> [Vector<S, T>; 1] {
    let first = batch[0];
    [first.with(first.simd.pack_bytes::<T>(map!(batch, |x| x.register)))]
}
