//! The largest magnitude in each of many runs.

use bytemuck::Zeroable;
use ndcast_dtype::DType;

use super::batch::{self, BF16, F16, F32, load};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::Output;
use crate::simd::{Lane, Simd, Vector};

/// Which values a peak is taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// All of them.
    Both,
    /// Those without a sign bit.
    Positive,
    /// Those with a sign bit.
    Negative,
}

/// Rows that are each cut into runs, of which the last may be short.
#[derive(Clone, Copy, Debug)]
pub struct Band {
    /// The number of rows. It is not 0.
    pub rows: usize,
    /// The elements from the start of one row to that of the next.
    pub stride: usize,
    /// The elements in a row.
    pub len: usize,
    /// The elements in a run.
    pub run: usize,
}

/// Finds the largest magnitude in each column of runs of `src`, which is `f32`, `f16` or `bf16`. A
/// peak is 0 if there is none, and NaN if any value is. `dst` has an item for each run of a row.
pub fn peaks(backend: Backend, dtype: DType, side: Side, band: Band, src: &[u8], dst: &mut [f32]) {
    let routine = match dtype {
        DType::F16 => Compiled::new::<Peaks<F16>>(),
        DType::BF16 => Compiled::new::<Peaks<BF16>>(),
        _ => Compiled::new::<Peaks<F32>>(),
    };
    routine.run(backend, src, Output::new(bytemuck::cast_slice_mut(dst)), &(side, band));
}

struct Peaks<const WIDE: u8>;

impl<const WIDE: u8> Routine for Peaks<WIDE> {
    type Params = (Side, Band);
    type Result = ();

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, &(side, band): &(Side, Band)) {
        match WIDE {
            F32 => find::<S, i32, WIDE>(simd, src, dst, side, band),
            _ => find::<S, i16, WIDE>(simd, src, dst, side, band),
        }
    }
}

/// How many registers are reduced together. It is a multiple of the lanes in any register.
const REGISTERS: usize = 64;

/// Floats are compared as the signed integers `T`, which order the positive ones.
///
/// Each run is first reduced to one register, unless several fit in one evenly. Then neighbouring
/// lanes are joined, halving the number of registers each time, until each run has one lane.
#[inline(always)]
fn find<S: Simd, T: Lane, const WIDE: u8>(
    simd: S,
    src: &[u8],
    dst: &mut Output,
    side: Side,
    Band { rows, stride, len, run }: Band,
) {
    let (size, lanes) = (size_of::<T>(), S::BYTES / size_of::<T>());
    let sign = 1 << (8 * size - 1);
    let mask = T::from_int(if side == Side::Both { !sign } else { !0 });
    let flip = T::from_int(if side == Side::Negative { sign } else { 0 });
    let zero = Vector::<S, T>::new(simd, S::Register::zeroed());
    // How many lanes a run has in the registers, and how many bytes of a row go to each register.
    let (width, share) = match lanes.is_multiple_of(run) {
        true => (run, S::BYTES),
        false => (lanes, run * size),
    };

    let (chunk, runs) = (share.saturating_mul(REGISTERS), REGISTERS * lanes / width);
    let (mut registers, keys) = ([zero; REGISTERS], [mask, flip]);
    for (start, done) in (0..len * size).step_by(chunk).zip((0..).step_by(runs)) {
        let bytes = chunk.min(len * size - start);
        let mut count = bytes.div_ceil(share);
        for row in 0..rows {
            let (src, registers) =
                (&src[row * stride * size + start..][..bytes], &mut registers[..count]);
            // The shortest shares get loops of their own, with no loop inside.
            match share {
                _ if share == S::BYTES => raise(src, S::BYTES, keys, row == 0, registers),
                _ if share == 2 * S::BYTES => raise(src, 2 * S::BYTES, keys, row == 0, registers),
                _ => raise(src, share, keys, row == 0, registers),
            }
        }
        for _ in 0..width.ilog2() {
            count = count.div_ceil(2);
            for i in 0..count.min(REGISTERS / 2) {
                let [even, odd] = Vector::<S, T>::split([registers[2 * i], registers[2 * i + 1]]);
                registers[i] = even.max(odd);
            }
        }
        for (i, peaks) in registers[..count].iter().enumerate() {
            let (peaks, dst) = (peaks.bitcast(), &mut dst[4 * (done + i * lanes)..]);
            if WIDE == F32 {
                batch::store([peaks], dst);
            } else {
                let [a, b, ..] = batch::widen_halves::<S, WIDE>([peaks; 2]);
                batch::store([a.bitcast(), b.bitcast()], dst);
            }
        }
    }
}

/// Raises each register to the largest keys in its `share` of `src`; from zero if this is the
/// `first` row.
#[inline(always)]
fn raise<S: Simd, T: Lane>(
    src: &[u8],
    share: usize,
    keys: [T; 2],
    first: bool,
    registers: &mut [Vector<S, T>],
) {
    let (mut shares, zero) = (src.chunks_exact(share), registers[0].splat(T::zeroed()));
    for (src, top) in (&mut shares).zip(&mut *registers) {
        *top = largest(src, keys, if first { zero } else { *top });
    }
    if let Some(top) = registers.get_mut(src.len() / share) {
        *top = largest(shares.remainder(), keys, if first { zero } else { *top });
    }
}

/// Raises each lane of `top` to the largest key in that lane of `src`.
#[inline(always)]
fn largest<S: Simd, T: Lane>(
    src: &[u8],
    [mask, flip]: [T; 2],
    mut top: Vector<S, T>,
) -> Vector<S, T> {
    let mut fours = src.chunks_exact(4 * S::BYTES);
    for src in &mut fours {
        let keys = map!(load::<S, 4>(top.simd, src), |x| (x.bitcast() & mask) ^ flip);
        top = top.max(reduce!(keys, |a, b| a.max(b)));
    }
    for src in fours.remainder().chunks(S::BYTES) {
        top = top.max((load::<S, 1>(top.simd, src)[0].bitcast() & mask) ^ flip);
    }
    top
}
