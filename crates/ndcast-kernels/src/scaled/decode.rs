//! From codes to `(code − zero) · scale + bias`.

use core::marker::PhantomData;

use ndcast_dtype::DType;

use super::batch::{self, BF16, F16, F32, Floats, Known, fold, from_f64, to_f64};
use super::codes::{Codes, INTEGERS, NIBBLES, PAIRS, Reader, SHIFTED, TABLE};
use super::exponents;
use super::factors::{FACTORS, Factors, Global, Tile};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::{self, Output};
use crate::simd::{Extensions, Mask, Simd, Vector};
use crate::steps::rarely;

/// Decodes a tile to `f32`, `f16` or `bf16`, and says whether it could. If not, `dst` holds
/// anything. Panics if a buffer is too short.
pub fn decode(
    backend: Backend,
    codes: &Codes<'_>,
    to: DType,
    tile: &Tile<'_>,
    src: &[u8],
    dst: &mut [u8],
) -> bool {
    let quick =
        if to == DType::BF16 { exponents::decode(backend, codes, tile, src, dst) } else { None };
    quick.unwrap_or_else(|| by_arithmetic(backend, codes, to, tile, src, dst))
}

/// As [`decode`], by working out each value.
pub(super) fn by_arithmetic(
    backend: Backend,
    codes: &Codes<'_>,
    to: DType,
    tile: &Tile<'_>,
    src: &[u8],
    dst: &mut [u8],
) -> bool {
    fn routine<'a, const READING: u8>(to: DType) -> Option<Compiled<Job<'a>, bool>> {
        match to {
            DType::F32 => Some(Compiled::new::<Decode<'a, READING, F32>>()),
            DType::F16 => Some(Compiled::new::<Decode<'a, READING, F16>>()),
            DType::BF16 => Some(Compiled::new::<Decode<'a, READING, BF16>>()),
            _ => None,
        }
    }
    let routine = match codes.reading() {
        INTEGERS => routine::<INTEGERS>(to),
        NIBBLES if to == DType::BF16 && tile.shift > 0 && !codes.of_blocks => {
            Some(Compiled::new::<Decode<'_, PAIRS, BF16>>())
        }
        NIBBLES => routine::<NIBBLES>(to),
        SHIFTED => routine::<SHIFTED>(to),
        _ => routine::<TABLE>(to),
    };
    let job = Job { codes, tile, limit: to.max() };
    routine.is_some_and(|routine| routine.run(backend, src, Output::new(dst), &job))
}

struct Job<'a> {
    codes: &'a Codes<'a>,
    tile: &'a Tile<'a>,
    /// The target's largest value.
    limit: f64,
}

/// The arithmetic that gives a tile the right bits.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    /// `f32`, which gives either the exact value or the final rounding of it.
    Direct,
    /// `f32` is within three roundings of the value, so only results near a tie need `f64`.
    Checked,
    Double,
}

/// What to do after the product with the scale.
#[derive(Clone, Copy, PartialEq)]
enum Then {
    Nothing,
    Multiply,
    Divide,
    AddBias,
}

struct Decode<'a, const READING: u8, const WIDE: u8>(PhantomData<&'a ()>);

impl<'a, const READING: u8, const WIDE: u8> Routine for Decode<'a, READING, WIDE> {
    type Params = Job<'a>;
    type Result = bool;

    const GAINS_FROM: Extensions =
        if WIDE == BF16 && READING != PAIRS { Extensions::BF16 } else { Extensions::NONE };

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, job: &Job<'a>) -> bool {
        let (codes, tile, paired) = (*job.codes, *job.tile, READING == PAIRS);
        let reader = Reader::<READING>::new::<S>(&codes);
        let Some((method, factor, then)) = plan(simd, job, WIDE == F32, reader.unit) else {
            return false;
        };
        let mut worst = Vector::<S, u8>::new(simd, simd.splat(0_u8));
        let is_plain = method == Method::Direct && matches!(then, Then::Nothing | Then::AddBias);
        let done = match READING == INTEGERS && is_plain && tile.shift > 0 {
            true => plain_integers::<S, READING, WIDE>(simd, &reader, &tile, src, dst),
            false => 0,
        };
        for at in (done..tile.len).step_by(S::BYTES) {
            let bytes = reader.load(simd, src, at);
            if READING == SHIFTED || READING == TABLE {
                worst = worst.max((bytes & codes.faults.mask) ^ codes.faults.flip);
            }
            let mut steps = reader.widen(bytes);
            if let (INTEGERS | NIBBLES | PAIRS, Some(zeros)) = (READING, tile.zeros) {
                let zeros = tile.spread_as(simd, paired, zeros, at);
                steps = build!(|i| steps[i] - zeros[i]);
            }
            let scales = tile.spread_as(simd, paired, tile.scales, at);
            let products: Floats<S> = match factor == 1.0 {
                true => build!(|i| steps[i] * scales[i]),
                false => build!(|i| steps[i] * (scales[i] * factor)),
            };
            let mut values = match (then, tile.biases) {
                (Then::Multiply, _) if WIDE == F32 => {
                    map!(products, |x| x * tile.global.multiplier)
                }
                (Then::Divide, _) if WIDE == F32 => map!(products, |x| x / tile.global.divisor),
                (Then::AddBias, Some(biases)) => {
                    let biases = tile.spread_as(simd, paired, biases, at);
                    // With a separate rounding, `plan` has made sure that the product is exact.
                    match READING {
                        INTEGERS => build!(|i| steps[i].mul_add(scales[i], biases[i])),
                        _ => build!(|i| products[i] + biases[i]),
                    }
                }
                _ => products,
            };
            if method != Method::Direct
                && (method == Method::Double || any_near_tie::<S, WIDE>(values, paired))
            {
                rarely();
                let steps = map!(steps, |x| x * reader.unit);
                values = from_f64(in_f64(&tile, at, paired, steps, scales), WIDE != F32);
            }
            let known = if paired { Known::Paired } else { Known::Nothing };
            batch::store_wide::<S, WIDE>(values, known, &mut dst[at * batch::size(WIDE)..]);
        }
        fold(worst, u8::max) <= codes.faults.limit
    }
}

/// Decodes the whole batches of a tile of integers that `f32` gets right with no global scale, and
/// says how many elements those are. This common case gets a loop with no choices left in it.
#[inline(always)]
fn plain_integers<S: Simd, const READING: u8, const WIDE: u8>(
    simd: S,
    reader: &Reader<'_, READING>,
    tile: &Tile<'_>,
    src: &[u8],
    dst: &mut Output,
) -> usize {
    // Subtracting 0 and adding −0 change nothing, not even the sign of a zero.
    static NO_ZEROS: Factors = [0.0; FACTORS];
    static NO_BIASES: Factors = [-0.0; FACTORS];

    let factors = [tile.zeros.unwrap_or(&NO_ZEROS), tile.scales, tile.biases.unwrap_or(&NO_BIASES)];
    let (whole, size) = (tile.len - tile.len % S::BYTES, batch::size(WIDE));
    let outputs = dst[..whole * size].chunks_exact_mut(S::BYTES * size);
    for (index, (src, dst)) in src[..whole].chunks_exact(S::BYTES).zip(outputs).enumerate() {
        let codes = reader.widen(Vector::new(simd, raw::read(src)));
        let values = build!(|i| {
            let entry = (((4 * index + i) * S::BYTES / 4) >> tile.shift) % FACTORS;
            let [zero, scale, bias] = map!(factors, |all| codes[i].splat(all[entry]));
            (codes[i] - zero).mul_add(scale, bias)
        });
        batch::store_wide::<S, WIDE>(values, Known::Nothing, dst);
    }
    whole
}

/// Chooses the arithmetic, a factor for the scales, and the last operation. Gives `None` if a value
/// might not be finite in the target.
#[inline(always)]
fn plan<S: Simd>(simd: S, job: &Job<'_>, to_f32: bool, unit: f32) -> Option<(Method, f32, Then)> {
    let Job { codes, tile, limit } = *job;
    let Global { multiplier, divisor } = tile.global;
    let scales = tile.survey(simd, tile.scales);
    let (smallest_bias, largest_bias) = match tile.biases {
        Some(biases) => {
            let biases = tile.survey(simd, biases);
            (biases.smallest, biases.largest)
        }
        None => (0.0, 0.0),
    };
    let largest_step = f64::from(codes.largest) + if tile.zeros.is_some() { 255.0 } else { 0.0 };
    let global = (f64::from(multiplier) / f64::from(divisor)).abs();
    let bound = largest_step * f64::from(scales.largest) * global + f64::from(largest_bias);
    if bound.is_nan() || bound >= limit {
        return None;
    }

    let exact = codes.precision + scales.precision <= 24 && scales.is_moderate(unit);
    // An integer times a scale, plus a bias, is exact in `f64` if their bits span at most 53 places.
    let fused = codes.reading() == INTEGERS
        && simd.mul_add([simd.splat(0_u8); 3]).is_some()
        && bound < f64::from(scales.smallest.min(smallest_bias)) * f64::from(1 << 28);
    let rounds_once = if to_f32 { Method::Direct } else { Method::Checked };
    let folded = unit * tile.global.ratio();
    Some(match (tile.biases.is_some(), multiplier != 1.0, divisor != 1.0) {
        (false, ..) if codes.of_blocks => (Method::Direct, unit, Then::Nothing),
        (true, ..) if codes.of_blocks => (Method::Direct, unit, Then::AddBias),
        (false, false, false) if exact => (Method::Direct, unit, Then::Nothing),
        (false, false, false) if (scales.largest * unit).is_finite() => {
            (rounds_once, unit, Then::Nothing)
        }
        (true, false, false) if exact || fused => (rounds_once, unit, Then::AddBias),
        (false, true, false) if exact && to_f32 => (Method::Direct, unit, Then::Multiply),
        (false, false, true) if exact && to_f32 => (Method::Direct, unit, Then::Divide),
        (false, ..) if !to_f32 && tile.global.ratio().is_normal() && scales.is_moderate(folded) => {
            (Method::Checked, folded, Then::Nothing)
        }
        _ => (Method::Double, 1.0, Then::Nothing),
    })
}

/// Whether an error of three units in the last place could change how a value rounds.
#[inline(always)]
fn any_near_tie<S: Simd, const WIDE: u8>(values: Floats<S>, paired: bool) -> bool {
    match WIDE {
        F32 => false,
        F16 => Mask::any(map!(values, |x| {
            // Subnormals have the spacing of the lowest normal numbers, so move them there.
            let (x, min_normal) = (x.abs(), 1.0 / 16384.0);
            let x = x.replace(x.lt(min_normal), x + min_normal);
            ((x.to_bits() - 0xffc) & 0x1ff8).eq(0)
        })),
        _ => Mask::any(map!(batch::halves(values, paired), |[lower, _]| (lower - 0x7ffc).lt(8))),
    }
}

/// The formula itself, from each code less its zero point.
#[inline(always)]
fn in_f64<S: Simd>(
    tile: &Tile<'_>,
    at: usize,
    paired: bool,
    steps: Floats<S>,
    scales: Floats<S>,
) -> [[Vector<S, f64>; 2]; 4] {
    let Global { multiplier, divisor } = tile.global;
    let mut values = build!(|i| {
        let (steps, scales) = (to_f64(steps[i]), to_f64(scales[i]));
        [steps[0] * scales[0], steps[1] * scales[1]]
    });
    if multiplier != 1.0 {
        values = map!(values, |pair| map!(pair, |x| x * f64::from(multiplier)));
    }
    if divisor != 1.0 {
        values = map!(values, |pair| map!(pair, |x| x / f64::from(divisor)));
    }
    if let Some(biases) = tile.biases {
        let biases = map!(tile.spread_as(steps[0].simd, paired, biases, at), |x| to_f64(x));
        values = build!(|i| [values[i][0] + biases[i][0], values[i][1] + biases[i][1]]);
    }
    values
}
