//! `f16` conversions in plain vector arithmetic, with the same bits as F16C.

use super::{Simd, Vector};

/// The difference between the two formats' exponent biases.
const REBIAS: u16 = 127 - 15;
const MIN_NORMAL: f32 = 1.0 / 16384.0;

#[inline(always)]
pub(super) fn widen<S: Simd>(half: Vector<S, u16>) -> [Vector<S, f32>; 2] {
    let magnitude = (half & 0x7fff).bitcast::<i16>();
    let upper = (magnitude.to_bits() >> 3) + (REBIAS << 7);
    let upper = upper.replace(magnitude.gt(0x7bff), upper + (REBIAS << 7));
    let upper = upper.replace(magnitude.gt(0x7c00), upper | 0x40);
    let normals = (half << 13).join::<f32>(upper);

    // Read as a normal number, a subnormal is half of itself plus `MIN_NORMAL`.
    let signs = half.splat(0_u16).join::<f32>(half & 0x8000);
    build!(|i| {
        let x = normals[i];
        x.replace(x.lt(MIN_NORMAL), x + x - MIN_NORMAL) | signs[i]
    })
}

#[inline(always)]
pub(super) fn narrow<S: Simd>(pair: [Vector<S, f32>; 2]) -> Vector<S, u16> {
    let codes = map!(pair, |x| {
        // Adding 2¹³ times the leading bit rounds off the 13 bits that do not fit.
        let magnitude = x.abs().min(65536.0);
        let leading = magnitude.max(MIN_NORMAL).to_bits() & 0x7f80_0000;
        let addend = leading + (13 << 23);
        let units = (magnitude + addend.bitcast()).to_bits() - addend;
        let code = units + ((leading - MIN_NORMAL.to_bits()) >> 13);
        code.replace(x.is_nan(), ((x.to_bits() >> 13) & 0x3ff) | 0x7e00)
    });
    let signs = Vector::<S, i16>::pack(pair).to_bits() & 0x8000;
    (signs | Vector::<S, i16>::pack(codes).to_bits()).order_packed::<2>()
}
