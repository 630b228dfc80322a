//! `f8e8m0`, which is an exponent alone.

use ndcast_dtype::DType;

use crate::simd::{Simd, Vector};
use crate::steps::{Context, integers};

#[inline(always)]
pub(crate) fn decode_e8m0<S: Simd>(
    _: &mut Context,
    [x]: [Vector<S, u8>; 1],
) -> [Vector<S, u16>; 2] {
    // The leading mantissa bit makes the lowest code 2⁻¹²⁷ and the highest a NaN.
    let lower = x << 7;
    lower.replace(x.eq(0) | x.eq(0xff), lower | 0x40).join(x >> 1)
}

#[inline(always)]
pub(crate) fn encode_e8m0<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, f32>; 4],
) -> [Vector<S, u8>; 1] {
    let codes = map!(batch, |x| {
        // Half of the leading bit carries into the exponent; among subnormals it is one bit lower.
        let code = (x.to_bits() + 0x40_0000) >> 23;
        code.replace(x.bitcast::<i32>().lt(0x60_0000), 0).replace(!x.gt(0.0), 0xff).bitcast()
    });
    integers::saturate_to_byte(cx, codes)
}

/// Keeps a positive value from becoming zero as an `f32`, which `f8e8m0` would take for NaN.
#[inline(always)]
pub(crate) fn keep_positive<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, f64>; 8],
) -> [Vector<S, f64>; 8] {
    map!(batch, |x| x.replace(x.gt(0.0), x.max(const { DType::F8E8M0.min() })))
}
