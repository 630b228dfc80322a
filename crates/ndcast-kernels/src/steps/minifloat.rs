//! The 8- and 4-bit floats. One decoder and one encoder, driven by constants, serve all that have a
//! sign; a 4-bit float is unpacked to one byte first, like an `i4`.

use ndcast_dtype::{DType, FloatFormat, bf16};

use super::{Context, floats, integers, rarely};
use crate::simd::{Mask, Simd, Vector};

const fn signed_minifloat(dtype: DType) -> Option<FloatFormat> {
    match dtype.float_format() {
        Some(format) if dtype.bits() <= 8 && format.is_signed() => Some(format),
        _ => None,
    }
}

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
    /// The NaN code of a format that uses the pattern of negative zero for it.
    lone_nan: Option<u8>,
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
            lone_nan: None,
            values: [0; 256],
            magnitudes: [[0; 128]; 2],
        };
        let Some(format) = signed_minifloat(dtype) else {
            return decoder;
        };
        let rebias = (127 - format.bias()) as u8;
        decoder.mantissa_bits = format.mantissa_bits();
        decoder.rebias = [(rebias % 2) << format.mantissa_bits(), rebias / 2];
        decoder.lone_nan = if format.has_negative_zero() { None } else { Some(0x80) };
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
        let mut i = 0;
        while i < 16 {
            [decoder.first[0][i], decoder.first[1][i]] = decoder.difference(rebias, 15 - i);
            [decoder.last[0][i], decoder.last[1][i]] = decoder.difference(rebias, 0x70 + i);
            i += 1;
        }
        decoder
    }

    const fn difference(&self, rebias: u8, code: usize) -> [u8; 2] {
        let by_rule = ((code as u16) << (7 - self.mantissa_bits)) + ((rebias as u16) << 7);
        ((self.values[code] & 0x7fff) ^ by_rule).to_le_bytes()
    }
}

/// Widens to `bf16`, which holds every value exactly. The low and high bytes of the results are
/// computed in separate registers.
#[inline(always)]
pub(super) fn decode<S: Simd>(cx: &mut Context, [x]: [Vector<S, u8>; 1]) -> [Vector<S, u16>; 2] {
    let format = &cx.params.from.decoder;
    if !S::SHUFFLES {
        let values = map!(bytemuck::cast::<_, [u8; 16]>(x.register), |code| format.values
            [usize::from(code)]);
        return map!(bytemuck::cast::<_, [S::Register; 2]>(values), |half| x.with(half));
    }
    let [mut lower, mut upper] =
        match build!(|i| x.simd.look_up_128(&format.magnitudes[i], x.register)) {
            [Some(lower), Some(upper)] => [x.with(lower), x.with(upper)],
            _ => decode_magnitudes(format, x & 0x7f),
        };
    if let Some(nan) = format.lone_nan {
        lower = lower.replace(x.eq(nan), 0xc0);
        upper = upper.replace(x.eq(nan), 0x7f);
    }
    lower.join(upper | (x & 0x80))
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

/// The constants for [`encode`].
pub(crate) struct Encoder {
    mantissa_bits: u32,
    min_normal: f32,
    /// Larger magnitudes are replaced by this one: `[without saturation, with it]`.
    ceiling: [f32; 2],
    /// The magnitude that replaces a NaN, because it encodes to the NaN code.
    nan: f32,
    /// Added to a value's exponent bits to make the rounding addend; see [`encode`].
    addend: u32,
    sign: u8,
    /// The code, if any, that must not get a sign bit.
    unsigned: u8,
}

impl Encoder {
    pub(crate) const fn new(dtype: DType) -> Self {
        let Some(format) = signed_minifloat(dtype) else {
            return Self {
                mantissa_bits: 0,
                min_normal: 0.0,
                ceiling: [0.0; 2],
                nan: 0.0,
                addend: 0,
                sign: 0,
                unsigned: 0,
            };
        };
        let (mantissa_bits, max) = (format.mantissa_bits(), format.max_bits());
        let (beyond, nan, unsigned) = match format.nan_bits() {
            Some(nan) if format.has_negative_zero() => (max + 1, nan, 0xff),
            Some(nan) => (max + 1, nan, 0),
            // Only the low four bits are stored, so this code is +0.
            None => (max, 0x10, 0x10),
        };
        let lowest_field = 128 - format.bias() as u32 + 23 - mantissa_bits;
        Self {
            mantissa_bits,
            min_normal: Self::as_if_normal(format, 1 << mantissa_bits),
            ceiling: [Self::as_if_normal(format, beyond), Self::as_if_normal(format, max)],
            nan: Self::as_if_normal(format, nan),
            addend: (23 - mantissa_bits) << 23 | (0x1_0000 - (lowest_field << mantissa_bits)),
            sign: 1 << (dtype.bits() - 1),
            unsigned,
        }
    }

    /// The number that would have this code if every code were a normal number.
    const fn as_if_normal(format: FloatFormat, code: u64) -> f32 {
        f32::from_bits(
            ((code as u32) << (23 - format.mantissa_bits())) + ((127 - format.bias() as u32) << 23),
        )
    }
}

/// Narrows from `f32`.
///
/// One float addition does the rounding, subnormals included: the addend's last place is the
/// target's last place at that magnitude. The sum's upper half then holds the exponent, and its
/// lower half the significand, less a constant in the addend that cancels the bias. A dot product
/// lines the two up and adds them.
#[inline(always)]
pub(super) fn encode<S: Simd>(cx: &mut Context, batch: [Vector<S, f32>; 4]) -> [Vector<S, u8>; 1] {
    let format = &cx.params.to.encoder;
    let ceiling = format.ceiling[usize::from(cx.params.saturate)];
    let gap = 7 - format.mantissa_bits;
    let mut magnitudes = map!(batch, |x| x.abs().min(ceiling));
    if floats::any_nan(cx, batch) {
        rarely();
        magnitudes = build!(|i| magnitudes[i].replace(batch[i].is_nan(), format.nan));
    }
    let codes = map!(magnitudes, |magnitude| {
        let leading = magnitude.max(format.min_normal).to_bits() & 0x7f80_0000;
        let sum = magnitude + (leading + format.addend).bitcast();
        let weights = sum.splat(1_u32 << 16 | 1 << gap);
        (sum.with::<u32>(sum.simd.dot(sum.register, weights.register)) >> gap).bitcast()
    });
    let [codes] = integers::saturate_to_byte::<S, u8>(cx, codes);
    let [signs] = integers::saturate_to_byte::<S, i8>(cx, map!(batch, |x| x.bitcast()));
    with_signs(format, codes, signs)
}

/// Narrows from `bf16`, in 16-bit lanes if the back end can shift each by its own count.
///
/// A code is the magnitude less the difference of the biases, or for a subnormal the significand,
/// shifted right and rounded. The shift is longer by one for each binade below the normal range.
#[inline(always)]
pub(super) fn encode_bf16<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, u16>; 2],
) -> [Vector<S, u8>; 1] {
    let format = &cx.params.to.encoder;
    let ceiling = format.ceiling[usize::from(cx.params.saturate)];
    let [ceiling, nan, min_normal] =
        map!([ceiling, format.nan, format.min_normal], |x| (x.to_bits() >> 16) as i16);
    // The shift that keeps a normal number's code and one more bit.
    let shortest = 6 - format.mantissa_bits as i16;

    let whole = map!(batch, |x| x.bitcast::<i16>() & 0x7fff);
    let mut magnitudes = map!(whole, |x| x.min(ceiling));
    if !cx.in_range && Mask::any([whole[0].max(whole[1]).gt(0x7f80)]) {
        rarely();
        magnitudes = build!(|i| magnitudes[i].replace(whole[i].gt(0x7f80), nan));
    }
    let codes = map!(magnitudes, |x| {
        let exponent = (x.to_bits() >> 7).bitcast::<i16>();
        let shift = (x.splat((min_normal >> 7) + shortest) - exponent).max(shortest);
        let unrounded = (x - (min_normal - 0x80)).max((x & 0x7f) | 0x80);
        let [up, down] =
            map!([unrounded, unrounded - 1], |y| x.simd.shr_each(y.register, shift.register));
        // These round a tie up and down once their extra bit is added. An even code takes the second.
        let (up, down) = (x.with::<u16>(up?), x.with::<u16>(down?));
        Some((up.replace((up & 2).eq(0), down) + 1) >> 1)
    });
    let [Some(a), Some(b)] = codes else {
        let batch = floats::widen_bf16(cx, batch);
        return encode(cx, batch);
    };
    with_signs(format, Vector::split([a, b])[0], Vector::split(batch)[1])
}

/// Gives each code the sign of its byte of `signs`, if the format lets it have one.
#[inline(always)]
fn with_signs<S: Simd>(
    format: &Encoder,
    codes: Vector<S, u8>,
    signs: Vector<S, i8>,
) -> [Vector<S, u8>; 1] {
    [codes.replace(signs.lt(0) & !codes.eq(format.unsigned), codes | format.sign)]
}

#[inline(always)]
pub(super) fn decode_e8m0<S: Simd>(
    _: &mut Context,
    [x]: [Vector<S, u8>; 1],
) -> [Vector<S, u16>; 2] {
    // The leading mantissa bit makes the lowest code 2⁻¹²⁷ and the highest a NaN.
    let lower = x << 7;
    lower.replace(x.eq(0) | x.eq(0xff), lower | 0x40).join(x >> 1)
}

#[inline(always)]
pub(super) fn encode_e8m0<S: Simd>(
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
pub(super) fn keep_positive<S: Simd>(
    _: &mut Context,
    batch: [Vector<S, f64>; 8],
) -> [Vector<S, f64>; 8] {
    map!(batch, |x| x.replace(x.gt(0.0), x.max(const { DType::F8E8M0.min() })))
}
