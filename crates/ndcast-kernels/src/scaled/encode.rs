//! From values to the nearest codes.

use core::marker::PhantomData;

use ndcast_dtype::{DType, Kind};

use super::batch::{self, BF16, F16, F32, Floats, bitcast, fold, load};
use super::divider::{Divider, ROUNDER};
use super::factors::Tile;
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::Output;
use crate::simd::{Simd, Vector};
use crate::steps::{integers, minifloat};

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

struct Encode<'a, const WIDE: u8, const FLOAT: bool>(PhantomData<&'a ()>);

impl<'a, const WIDE: u8, const FLOAT: bool> Routine for Encode<'a, WIDE, FLOAT> {
    type Params = Job<'a>;
    type Result = bool;

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, job: &Job<'a>) -> bool {
        let (tile, to) = (*job.tile, job.to);
        let Some(divider) = Divider::new::<S, WIDE, FLOAT>(simd, &tile, to) else {
            return false;
        };
        let reciprocals = &divider.reciprocals(simd, &tile);

        let (cx, packed) = (batch::context(to), to.bits() == 4);
        let range = [to.min() as i16, to.max() as i16];
        let mut largest = Vector::<S, u8>::new(simd, simd.splat(0_u8));
        for at in (0..tile.len).step_by(S::BYTES) {
            let values = load_values::<S, WIDE>(&src[at * batch::size(WIDE)..], &mut largest);
            let [magnitudes, quotients] =
                divider.divide::<S, FLOAT>(values, &tile, reciprocals, at);
            let codes = match FLOAT {
                true => minifloat::encode_magnitudes(&cx, magnitudes, quotients),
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
    let above = map!(sums, |x| (x.max(lowest).to_bits() - lowest.to_bits()).bitcast());
    integers::pack_bytes::<S, u8>(above).order_packed::<4>().min((max - min) as u8) + min as u8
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
