//! From `f32` and `bf16` to the signed 8- and 4-bit floats.
//!
//! Both ways round the magnitudes, and pack them into bytes before they deal with the range and the
//! signs. That work is then done once for the batch.

use ndcast_dtype::DType;

use super::signed_minifloat;
use crate::simd::{Mask, Simd, Vector};
use crate::steps::{Context, floats, integers, narrowing, rarely};

/// The constants for [`encode`] and [`encode_bf16`].
#[derive(Clone, Copy)]
pub(crate) struct Encoder {
    mantissa_bits: u32,
    /// The exponent field of the smallest normal number, as an `f32`.
    min_exponent: u16,
    /// The code of the largest number, and that of a larger value without saturation.
    max: u8,
    beyond: u8,
    /// The code for NaN, or for +0 if there is none.
    nan: u8,
    /// Turns a value's leading bit into its rounding addend; see [`encode`].
    to_addend: f32,
    signs: Signs,
}

/// Where a format has its sign bit, and which codes take it.
#[derive(Clone, Copy, PartialEq)]
enum Signs {
    All,
    AllButZero,
    /// All of a 4-bit format's.
    Nibbles,
}

impl Encoder {
    pub(crate) const fn new(dtype: DType) -> Self {
        let Some(format) = signed_minifloat(dtype) else {
            return Self {
                mantissa_bits: 0,
                min_exponent: 0,
                max: 0,
                beyond: 0,
                nan: 0,
                to_addend: 0.0,
                signs: Signs::All,
            };
        };
        let (mantissa_bits, max) = (format.mantissa_bits(), format.max_bits() as u8);
        let (beyond, nan, signs) = match format.nan_bits() {
            Some(nan) if format.has_negative_zero() => (max + 1, nan as u8, Signs::All),
            Some(nan) => (max + 1, nan as u8, Signs::AllButZero),
            None => (max, 0, Signs::Nibbles),
        };
        let (min_exponent, dropped) = (128 - format.bias() as u32, 23 - mantissa_bits);
        let unbias = 0x1_0000 - ((min_exponent + dropped) << mantissa_bits);
        Self {
            mantissa_bits,
            min_exponent: min_exponent as u16,
            max,
            beyond,
            nan,
            to_addend: f32::from_bits((127 + dropped) << 23 | unbias),
            signs,
        }
    }

    /// The code that replaces any larger one.
    #[inline(always)]
    fn ceiling(&self, cx: &Context) -> u8 {
        if cx.params.saturate { self.max } else { self.beyond }
    }

    /// Gives each code the sign of its byte of `signs`, if the format lets it have one.
    #[inline(always)]
    fn sign<S: Simd>(&self, codes: Vector<S, u8>, signs: Vector<S, i8>) -> Vector<S, u8> {
        let signs = signs.to_bits() & 0x80;
        codes
            | match self.signs {
                Signs::All => signs,
                Signs::AllButZero => signs & (codes + 0x7f),
                Signs::Nibbles => (signs.bitcast::<u16>() >> 4).bitcast(),
            }
    }

    /// Replaces each code whose byte of `flags` is not zero with NaN. A NaN that becomes zero loses
    /// its sign.
    #[inline(always)]
    fn mark_nans<S: Simd>(
        &self,
        flags: Vector<S, u8>,
        codes: &mut Vector<S, u8>,
        signs: &mut Vector<S, i8>,
    ) {
        *codes = codes.replace(!flags.eq(0), self.nan);
        if self.nan == 0 {
            *signs = signs.replace(!flags.eq(0), 0);
        }
    }
}

/// Narrows from `f32`.
///
/// One float addition does the rounding, subnormals included: the addend's last place is the
/// target's last place at that magnitude. The sum's upper half then holds the exponent, and its
/// lower half the significand, less a constant in the addend that cancels the bias. A dot product
/// lines the two up and adds them. For a huge value the sum is infinite, which gives a large code.
#[inline(always)]
pub(crate) fn encode<S: Simd>(cx: &mut Context, batch: [Vector<S, f32>; 4]) -> [Vector<S, u8>; 1] {
    [encode_magnitudes(cx, map!(batch, |x| x.abs()), batch)]
}

/// As [`encode`], but takes only the signs and the NaNs from `batch`.
#[inline(always)]
pub(crate) fn encode_magnitudes<S: Simd>(
    cx: &Context,
    magnitudes: [Vector<S, f32>; 4],
    batch: [Vector<S, f32>; 4],
) -> Vector<S, u8> {
    let format = &cx.encoder;
    let gap = 7 - format.mantissa_bits;
    let [min_normal, weights] =
        map!([u32::from(format.min_exponent) << 23, 1 << 16 | 1 << gap], |x| batch[0].splat(x));
    let shifted = map!(magnitudes, |x| {
        let leading = (x.to_bits() & 0x7f80_0000).bitcast::<i16>().max(min_normal.bitcast());
        // The product is exact.
        let sum = leading.bitcast::<f32>().mul_add(x.splat(format.to_addend), x);
        x.with::<i32>(x.simd.dot(sum.register, weights.register))
    });
    let codes = narrowing!(shifted, |pair| Vector::<S, i16>::pack(pair).to_bits() >> gap);
    let mut codes = Vector::<S, u8>::pack(codes).min(format.ceiling(cx));
    let mut signs = integers::pack_bytes(map!(batch, |x| x.bitcast()));
    if floats::any_nan(cx, batch) {
        rarely();
        let flags = integers::pack_bytes(map!(batch, |x| x.splat(0).replace(x.is_nan(), 1)));
        format.mark_nans(flags, &mut codes, &mut signs);
    }
    format.sign(codes, signs).order_packed::<4>()
}

/// Narrows from `bf16` in 16-bit lanes, if the back end has a byte shuffle.
///
/// A code is the magnitude less the difference of the biases, or for a subnormal the significand,
/// shifted right and rounded. The shift is longer by one for each binade below the normal range, and
/// is done as a multiplication by a power of two that is looked up.
#[inline(always)]
pub(crate) fn encode_bf16<S: Simd>(
    cx: &mut Context,
    batch: [Vector<S, u16>; 2],
) -> [Vector<S, u8>; 1] {
    /// For each binade from the last one that rounds to zero up to the first normal one.
    const FACTORS: [u8; 16] = [0, 1, 2, 4, 8, 16, 32, 0, 0, 0, 0, 0, 0, 0, 0, 0];

    if !S::SHUFFLES {
        let batch = floats::widen_bf16(cx, batch);
        return encode(cx, batch);
    }
    let format = &cx.encoder;
    let binades = format.mantissa_bits as u16 + 2;
    let [vanishing, normal, rebias, one] = map!(
        [
            (format.min_exponent - binades) << 8 | 0xff,
            binades << 8,
            (format.min_exponent - 1) << 8,
            1 << 8
        ],
        |x| batch[0].splat(x).bitcast::<u8>()
    );
    // Doubling drops the sign, and leaves the exponent and the mantissa a byte each.
    let doubled = map!(batch, |x| x + x);
    let rounded = map!(doubled, |x| {
        let bytes = x.bitcast::<u8>();
        let factor =
            bytes.saturating_sub(vanishing).min(normal).look_up(FACTORS).bitcast::<u16>() >> 2;
        let unrounded = bytes.saturating_sub(rebias).max(one).bitcast::<u16>();
        // This rounds ties up. Where that gives an odd code, a nudge sends a tie down instead.
        let up = x.with::<u16>(x.simd.mul_fraction(unrounded.register, factor.register));
        x.with::<u16>(x.simd.mul_fraction((unrounded - (up & 1)).register, factor.register))
    });
    // Packing turns a huge value or a NaN, which came out negative, into 0x80, and stops the others at
    // 127. So every code that needs more work is above `max`.
    let (mut codes, mut signs) = (Vector::<S, i8>::pack(rounded).to_bits(), Vector::pack(batch));
    let max = format.max.min(126);
    if !cx.in_range && Mask::any([(codes + (127 - max)).bitcast::<i8>().lt(0)]) {
        rarely();
        let ceiling = format.ceiling(cx);
        codes = Vector::pack(map!(rounded, |x| x.min(u16::from(ceiling))));
        let flags = Vector::pack(map!(doubled, |x| x.saturating_sub(0xff00)));
        if Mask::any([!flags.eq(0)]) {
            format.mark_nans(flags, &mut codes, &mut signs);
        }
    }
    [format.sign(codes, signs).order_packed::<2>()]
}
