//! From values to the nearest codes.

use core::marker::PhantomData;

use ndcast_dtype::{DType, Kind};

use super::batch::{self, BF16, F16, F32, Floats, bitcast, fold, from_f64, load, to_f64};
use super::factors::{Global, Tile};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::Output;
use crate::simd::{Mask, Simd, Vector};
use crate::steps::{apply, rarely};

/// Encodes a tile of `f32`, `f16` or `bf16` as a 4- or 8-bit dtype, and says whether it could. If
/// not, `dst` holds anything. Panics if a buffer is too short.
pub fn encode(
    backend: Backend,
    from: DType,
    to: DType,
    tile: &Tile<'_>,
    src: &[u8],
    dst: &mut [u8],
) -> bool {
    fn routine<'a, const FLOAT: bool>(from: DType) -> Option<Compiled<Job<'a>, bool>> {
        match from {
            DType::F32 => Some(Compiled::new::<Encode<'a, F32, FLOAT>>()),
            DType::F16 => Some(Compiled::new::<Encode<'a, F16, FLOAT>>()),
            DType::BF16 => Some(Compiled::new::<Encode<'a, BF16, FLOAT>>()),
            _ => None,
        }
    }
    let routine = match to.kind() {
        _ if tile.biases.is_some() || to == DType::F8E8M0 => None,
        Kind::Float => routine::<true>(from),
        _ => routine::<false>(from),
    };
    routine.is_some_and(|routine| routine.run(backend, src, Output::new(dst), &Job { tile, to }))
}

struct Job<'a> {
    tile: &'a Tile<'a>,
    to: DType,
}

/// Adding 1.5 × 2²³ rounds a small `f32` to an integer, and leaves that in the low bits.
const ROUNDER: f32 = 12_582_912.0;

struct Encode<'a, const WIDE: u8, const FLOAT: bool>(PhantomData<&'a ()>);

impl<'a, const WIDE: u8, const FLOAT: bool> Routine for Encode<'a, WIDE, FLOAT> {
    type Params = Job<'a>;
    type Result = bool;

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, job: &Job<'a>) -> bool {
        let (tile, to) = (*job.tile, job.to);
        let scales = tile.survey(simd, tile.scales);
        if scales.has_zero || !scales.largest.is_finite() {
            return false;
        }
        // The most significant bits that a number halfway between two codes can have. Less a
        // zero point, an integer code is at most 383 from zero.
        let tie_bits = match tile.zeros {
            Some(_) => 10,
            None => 1 + if FLOAT { to.precision() } else { to.bits() },
        };
        let (plain, factor) = (tile.global == Global::NONE, tile.global.ratio());
        // If each tie times each scale is an `f32`, a quotient rounds to a tie only if it is one.
        let direct = plain && tie_bits + scales.precision <= 24;
        // With such scales, the remainder of a quotient that is near a tie cannot underflow.
        let to_odd = plain && scales.smallest > 1e-20;
        let double = !plain && !scales.is_moderate(factor);

        let (mut cx, packed) = (batch::context(to), to.bits() == 4);
        let range = [to.min() as i16, to.max() as i16];
        let mut largest = Vector::<S, u8>::new(simd, simd.splat(0_u8));
        for at in (0..tile.len).step_by(S::BYTES) {
            let values = load_values::<S, WIDE>(&src[at * batch::size(WIDE)..], &mut largest);
            let scales = tile.spread(simd, tile.scales, at);
            let quotients = if direct {
                build!(|i| values[i] / scales[i])
            } else if let Some(quotients) = divide_to_odd(to_odd, values, scales) {
                quotients
            } else {
                let quotients = build!(|i| values[i] / (scales[i] * factor));
                if double || any_near_short(quotients, tie_bits) {
                    rarely();
                    from_f64(in_f64(values, scales, tile.global), true)
                } else {
                    quotients
                }
            };
            let codes = match FLOAT {
                true => apply::F32ToMini(&mut cx, bitcast(quotients))[0],
                false => to_integers(&tile, at, quotients, range),
            };
            if packed {
                store_nibbles(codes, &mut dst[at / 2..]);
            } else {
                batch::store([codes], &mut dst[at..]);
            }
        }
        match WIDE {
            F32 => fold(largest.bitcast(), i32::max) < 0x7f80_0000,
            F16 => fold(largest.bitcast(), i16::max) < 0x7c00,
            _ => fold(largest.bitcast(), i16::max) < 0x7f80,
        }
    }
}

/// Loads a batch as `f32`, and keeps the bits of the largest magnitude of each lane in `largest`.
#[inline(always)]
fn load_values<S: Simd, const WIDE: u8>(src: &[u8], largest: &mut Vector<S, u8>) -> Floats<S> {
    if WIDE == F32 {
        let values: Floats<S> = bitcast(load(largest.simd, src));
        let top = reduce!(map!(values, |x| x.abs().bitcast::<i32>()), |a, b| a.max(b));
        *largest = top.max(largest.bitcast()).bitcast();
        return values;
    }
    let halves = load(largest.simd, src);
    let [a, b] = map!(halves, |x| x.bitcast::<i16>() & 0x7fff);
    *largest = a.max(b).max(largest.bitcast()).bitcast();
    batch::widen_halves::<S, WIDE>(halves)
}

#[inline(always)]
fn divide_to_odd<S: Simd>(
    allowed: bool,
    values: Floats<S>,
    scales: Floats<S>,
) -> Option<Floats<S>> {
    if !allowed {
        return None;
    }
    let [a, b, c, d] =
        build!(|i| values[i].simd.div_to_odd(values[i].register, scales[i].register));
    Some(map!([a?, b?, c?, d?], |x| values[0].with(x)))
}

#[inline(always)]
fn in_f64<S: Simd>(
    values: Floats<S>,
    scales: Floats<S>,
    Global { multiplier, divisor }: Global,
) -> [[Vector<S, f64>; 2]; 4] {
    build!(|i| {
        let (values, scales) = (to_f64(values[i]), to_f64(scales[i]));
        build!(|j| (values[j] * f64::from(divisor)) / (scales[j] * f64::from(multiplier)))
    })
}

/// Rounds, adds the zero points, and saturates to `range`.
#[inline(always)]
fn to_integers<S: Simd>(
    tile: &Tile<'_>,
    at: usize,
    quotients: Floats<S>,
    [min, max]: [i16; 2],
) -> Vector<S, u8> {
    let simd = quotients[0].simd;
    let mut sums = map!(quotients, |x| x + ROUNDER);
    if let Some(zeros) = tile.zeros {
        let zeros = tile.spread(simd, zeros, at);
        sums = build!(|i| sums[i] + zeros[i]);
    }
    // The bits of positive floats are in order, so whatever is out of range stays so. The lowest
    // code becomes 0, and packing saturates there.
    let lowest = ROUNDER + f32::from(min);
    let above = map!(sums, |x| (x.max(lowest).to_bits() - lowest.to_bits()).register);
    Vector::<S, u8>::new(simd, simd.pack_bytes::<u8>(above)).min((max - min) as u8) + min as u8
}

/// Packs the low half of each byte, and stores as much as `dst` has room for.
#[inline(always)]
fn store_nibbles<S: Simd>(codes: Vector<S, u8>, dst: &mut Output) {
    let pairs = codes.bitcast::<u16>() & 0x0f0f;
    let pairs = pairs | (pairs >> 4);
    let [packed, _] = Vector::<S, u8>::split([pairs, pairs]);
    match dst.get_mut(..S::BYTES / 2) {
        Some(whole) => codes.simd.store_partial(packed.register, whole),
        None => codes.simd.store_partial(packed.register, dst),
    }
}

/// Whether any value but zero is within four units in the last place of a number with at most
/// `bits` significant bits. Three roundings in `f32` move a value by less than that.
#[inline(always)]
fn any_near_short<S: Simd>(batch: Floats<S>, bits: u32) -> bool {
    let dropped = (1 << (24 - bits)) - 8;
    Mask::any(map!(batch, |x| ((x.to_bits() + 4) & dropped).eq(0) & !x.eq(0.0)))
}
