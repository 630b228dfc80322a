//! From the signed 8- and 4-bit floats to `bf16`, which holds each of their values exactly.

use ndcast_dtype::{DType, bf16};

use super::signed_minifloat;
use crate::simd::{Simd, Vector};
use crate::steps::{Context, widening};

/// The constants for [`decode`].
///
/// A normal number becomes a `bf16` by a shift and a new bias. Every other code is among the first
/// 16 or the last 16 magnitudes, and tables hold the bits in which those differ from that rule.
pub(crate) struct Decoder {
    mantissa_bits: u32,
    /// What is added to the code before the shift, and to the upper byte after it.
    rebias: [u8; 2],
    /// The lower and upper bytes to flip for magnitudes 15 down to 0.
    first: [[u8; 16]; 2],
    /// The lower and upper bytes to flip for magnitudes 0x70 up to 0x7f.
    last: [[u8; 16]; 2],
    /// Whether the pattern of negative zero is NaN.
    has_lone_nan: bool,
    /// The `bf16` bits of every code, for back ends that have no byte shuffle.
    values: [u16; 256],
    /// The lower and upper bytes of each magnitude, for back ends that can look up so many at once.
    magnitudes: [[u8; 128]; 2],
}

impl Decoder {
    pub(crate) const fn new(dtype: DType) -> Self {
        let mut decoder = Self {
            mantissa_bits: 0,
            rebias: [0; 2],
            first: [[0; 16]; 2],
            last: [[0; 16]; 2],
            has_lone_nan: false,
            values: [0; 256],
            magnitudes: [[0; 128]; 2],
        };
        let Some(format) = signed_minifloat(dtype) else {
            return decoder;
        };
        let mut i = 0;
        while i < 256 {
            decoder.values[i] = bf16::from_f64_const(format.decode(i as u64)).to_bits();
            i += 1;
        }
        let mut i = 0;
        while i < 128 {
            [decoder.magnitudes[0][i], decoder.magnitudes[1][i]] =
                (decoder.values[i] & 0x7fff).to_le_bytes();
            i += 1;
        }
        let rebias = (127 - format.bias()) as u8;
        decoder.mantissa_bits = format.mantissa_bits();
        decoder.rebias = [(rebias % 2) << format.mantissa_bits(), rebias / 2];
        decoder.has_lone_nan = !format.has_negative_zero();
        decoder.first = decoder.differences(15, -1);
        decoder.last = decoder.differences(0x70, 1);
        decoder
    }

    /// The lower and upper bytes in which 16 magnitudes differ from the rule, from `start` on by
    /// `step` and modulo 128.
    const fn differences(&self, start: i32, step: i32) -> [[u8; 16]; 2] {
        let Self { mantissa_bits, rebias, .. } = *self;
        let (mut lower, mut upper, mut i) = ([0; 16], [0; 16], 0);
        while i < 16 {
            let code = (start + step * i as i32) as u16 % 128;
            let by_rule =
                ((code + rebias[0] as u16) << (7 - mantissa_bits)) + ((rebias[1] as u16) << 8);
            [lower[i], upper[i]] = ((self.values[code as usize] & 0x7fff) ^ by_rule).to_le_bytes();
            i += 1;
        }
        [lower, upper]
    }
}

#[inline(always)]
pub(crate) fn decode<S: Simd, const E4M3FN: bool>(
    cx: &mut Context,
    [x]: [Vector<S, u8>; 1],
) -> [Vector<S, u16>; 2] {
    decode_unordered::<S, E4M3FN>(cx, x.order_to_widen::<2>())
}

#[inline(always)]
pub(crate) fn decode_to_f32<S: Simd, const E4M3FN: bool>(
    cx: &mut Context,
    [x]: [Vector<S, u8>; 1],
) -> [Vector<S, f32>; 4] {
    let halves = decode_unordered::<S, E4M3FN>(cx, x.order_to_widen::<4>());
    widening!(halves, |x| x.splat(0_u16).join_unordered(x))
}

/// Widens to `bf16` within each 128-bit lane. The lower and upper bytes of the results are computed
/// in separate registers. `E4M3FN` says that the codes are known to be `f8e4m3fn`.
#[inline(always)]
fn decode_unordered<S: Simd, const E4M3FN: bool>(
    cx: &Context,
    x: Vector<S, u8>,
) -> [Vector<S, u16>; 2] {
    let format = &cx.params.from.decoder;
    if !S::SHUFFLES {
        let values = map!(bytemuck::cast::<_, [u8; 16]>(x.register), |code| format.values
            [usize::from(code)]);
        return map!(bytemuck::cast::<_, [S::Register; 2]>(values), |half| x.with(half));
    }
    let [mut lower, mut upper] =
        match build!(|i| x.simd.look_up_128(&format.magnitudes[i], x.register)) {
            [Some(lower), Some(upper)] => [x.with(lower), x.with(upper)],
            _ if E4M3FN => return decode_e4m3fn(x),
            _ => decode_magnitudes(format, x & 0x7f),
        };
    if format.has_lone_nan && !E4M3FN {
        lower = lower.replace(x.eq(0x80), 0xc0);
        upper = upper.replace(x.eq(0x80), 0x7f);
    }
    lower.join_unordered(upper | (x & 0x80))
}

/// The lower and upper bytes of each magnitude's `bf16`, by the rule and its two short tables.
#[inline(always)]
fn decode_magnitudes<S: Simd>(format: &Decoder, magnitude: Vector<S, u8>) -> [Vector<S, u8>; 2] {
    let rebiased = magnitude + format.rebias[0];
    let lower = rebiased << (7 - format.mantissa_bits);
    let upper = (rebiased >> (format.mantissa_bits + 1)) + format.rebias[1];

    // An index outside its table has its top bit set, so the look-up gives zero.
    let (first, last) = (magnitude.splat(15_u8) - magnitude, magnitude - 0x70);
    let by_rule = [lower, upper];
    build!(|i| by_rule[i] ^ first.look_up(format.first[i]) ^ last.look_up(format.last[i]))
}

/// A quicker way that only the commonest format allows. By its rule each nibble of a code gives one
/// byte, and its NaN and its subnormals fit in one table.
#[inline(always)]
fn decode_e4m3fn<S: Simd>(x: Vector<S, u8>) -> [Vector<S, u16>; 2] {
    const DECODER: Decoder = Decoder::new(DType::F8E4M3Fn);
    const PATCHES: [[u8; 16]; 2] = DECODER.differences(14, -1);
    const REBIAS: u8 = DECODER.rebias[1];

    let upper = (x >> 4).look_up(build!(|i| (i as u8 & 8) << 4 | (REBIAS + (i as u8 & 7))));
    // Adding one wraps the NaN round to the subnormals. Any other index has its top bit set.
    let index = x.splat(15_u8) - ((x + 1) & 0x7f);
    let [lower, upper] = map!([(x << 4, PATCHES[0]), (upper, PATCHES[1])], |(bytes, patch)| {
        bytes ^ index.look_up(patch)
    });
    lower.join_unordered(upper)
}
