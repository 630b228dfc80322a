//! Moving between blocks in memory and vectors that have a block to each lane.

use crate::raw;
use crate::simd::{Simd, Vector};

/// One number for each of several blocks.
pub(crate) type Floats<S> = Vector<S, f32>;

/// Sixteen elements in a row of each of several blocks, in fours.
pub(super) type Row<S> = [[Floats<S>; 4]; 4];

/// Adding this to a small number rounds it to an integer, ties to even, and leaves that integer in
/// the sum's low bits.
pub(super) const ROUNDER: f32 = (3 << 22) as f32;

/// The least weight of an element, as a share of the greatest in its group. A column that is said
/// not to matter still keeps roughly its value.
pub(crate) const LEAST_WEIGHT: f32 = 1.0 / 65536.0;

#[inline(always)]
pub(crate) fn round<S: Simd>(x: Floats<S>) -> Floats<S> {
    x + ROUNDER - ROUNDER
}

#[inline(always)]
pub(crate) fn clamp<S: Simd>(x: Floats<S>, [lowest, highest]: [f32; 2]) -> Floats<S> {
    x.max(lowest).min(highest)
}

/// Adds four terms to a sum. They are added in pairs first, so that only one addition waits for it.
#[inline(always)]
pub(crate) fn add_four<S: Simd>(sum: Floats<S>, [a, b, c, d]: [Floats<S>; 4]) -> Floats<S> {
    sum + ((a + b) + (c + d))
}

/// `1 / x`, or zero if `x` is so small that no block could store it.
#[inline(always)]
pub(crate) fn inverse<S: Simd>(x: Floats<S>) -> Floats<S> {
    (x.splat(1.0_f32) / x).replace(x.abs().lt(1e-30), 0.0)
}

/// Rounds two vectors to `f16`. Gives their values, and their bits side by side.
#[inline(always)]
pub(crate) fn to_halves<S: Simd>([a, b]: [Floats<S>; 2]) -> ([Floats<S>; 2], Vector<S, u32>) {
    let simd = a.simd;
    let halves = simd.f32_to_f16([a.register, b.register]);
    let [first, second] = map!(simd.widen::<u16>(halves), |bits| a.with::<u32>(bits));
    (map!(simd.f16_to_f32(halves), |value| a.with(value)), first | (second << 16))
}

/// Transposes the four by four words in each 128-bit lane.
#[inline(always)]
pub(crate) fn transpose<S: Simd>(simd: S, [a, b, c, d]: [S::Register; 4]) -> [S::Register; 4] {
    let ([ab0, ab1], [cd0, cd1]) = (simd.zip_lanes128::<u32>(a, b), simd.zip_lanes128::<u32>(c, d));
    let ([w, x], [y, z]) = (simd.zip_lanes128::<u64>(ab0, cd0), simd.zip_lanes128::<u64>(ab1, cd1));
    [w, x, y, z]
}

/// Fills `rows` from the start of each lane's block. The blocks are `stride` elements apart.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, src: &[f32], stride: u16, rows: &mut [Row<S>]) {
    let stride = usize::from(stride);
    for (at, row) in rows.iter_mut().enumerate() {
        // One check serves all the lanes.
        let src = &src[16 * at..][..(S::BYTES / 4 - 1) * stride + 16];
        *row = build!(|four| {
            let registers = build!(|i| simd.join_lanes128(
                #[inline(always)]
                |part| {
                    let start = (4 * part + i) * stride + 4 * four;
                    // SAFETY: `part` is below `S::BYTES / 16`, and `i` and `four` are below 4. So
                    // these four elements are among a lane's sixteen, and `src` has every lane's.
                    unsafe { src.as_ptr().add(start).cast::<[u8; 16]>().read() }
                }
            ));
            map!(transpose(simd, registers), |x| Vector::new(simd, x))
        });
    }
}

/// Joins four vectors of numbers below 256 into words, the first in the lowest byte. Each number
/// comes with `excess` added to it.
#[inline(always)]
pub(super) fn word<S: Simd>([a, b, c, d]: [Vector<S, u32>; 4], excess: u32) -> S::Register {
    (a + (b << 8) + (c << 16) + (d << 24) - excess.wrapping_mul(0x0101_0101)).register
}

/// Stores each lane's four words, `stride` bytes after those of the lane before.
#[inline(always)]
pub(super) fn store_words<S: Simd>(simd: S, words: [S::Register; 4], stride: u16, dst: &mut [u8]) {
    let (registers, stride) = (transpose(simd, words), usize::from(stride));
    let dst = &mut dst[..(S::BYTES / 4 - 1) * stride + 16];
    let _: [(); 16] = build!(|lane| if lane < S::BYTES / 4 {
        let part: [u8; 16] = raw::read(&bytemuck::bytes_of(&registers[lane % 4])[lane / 4 * 16..]);
        // SAFETY: `dst` has room for sixteen bytes at the last lane's place, and so at this one's.
        unsafe { dst.as_mut_ptr().add(lane * stride).cast::<[u8; 16]>().write(part) };
    });
}
