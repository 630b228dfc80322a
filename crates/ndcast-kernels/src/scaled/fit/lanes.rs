//! Moving between blocks in memory and vectors that have a block to each lane.

use crate::raw::{self, Output};
use crate::simd::{Lane, Simd, Vector};

/// One number for each of several blocks.
pub(super) type Floats<S> = Vector<S, f32>;

/// Sixteen elements in a row of each of several blocks, in fours.
pub(super) type Row<S> = [[Floats<S>; 4]; 4];

/// Adding this to a small number rounds it to an integer, ties to even, and leaves that integer in
/// the sum's low bits.
pub(super) const ROUNDER: f32 = (3 << 22) as f32;

#[inline(always)]
pub(super) fn round<S: Simd>(x: Floats<S>) -> Floats<S> {
    x + ROUNDER - ROUNDER
}

#[inline(always)]
pub(super) fn clamp<S: Simd>(x: Floats<S>, [lowest, highest]: [f32; 2]) -> Floats<S> {
    x.max(lowest).min(highest)
}

/// `1 / x`, or zero if `x` is so small that no block could store it.
#[inline(always)]
pub(super) fn inverse<S: Simd>(x: Floats<S>) -> Floats<S> {
    (x.splat(1.0_f32) / x).replace(x.abs().lt(1e-30), 0.0)
}

/// Rounds two vectors to `f16`. Gives their values, and their bits side by side.
#[inline(always)]
pub(super) fn to_halves<S: Simd>([a, b]: [Floats<S>; 2]) -> ([Floats<S>; 2], Vector<S, u32>) {
    let simd = a.simd;
    let halves = simd.f32_to_f16([a.register, b.register]);
    let [first, second] = map!(simd.widen::<u16>(halves), |bits| a.with::<u32>(bits));
    (map!(simd.f16_to_f32(halves), |value| a.with(value)), first | (second << 16))
}

/// Transposes the four by four words in each 128-bit lane.
#[inline(always)]
fn transpose<S: Simd>(simd: S, [a, b, c, d]: [S::Register; 4]) -> [S::Register; 4] {
    let ([ab0, ab1], [cd0, cd1]) = (simd.zip_lanes128::<u32>(a, b), simd.zip_lanes128::<u32>(c, d));
    let ([w, x], [y, z]) = (simd.zip_lanes128::<u64>(ab0, cd0), simd.zip_lanes128::<u64>(ab1, cd1));
    [w, x, y, z]
}

/// Fills `rows` from the start of each lane's block. The blocks are `stride` elements apart.
#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, src: &[f32], stride: usize, rows: &mut [Row<S>]) {
    let (src, stride) = (src.as_chunks::<16>().0, stride / 16);
    for (at, row) in rows.iter_mut().enumerate() {
        let blocks: [&[u8; 64]; 16] =
            build!(|lane| bytemuck::cast_ref(&src[at + lane % (S::BYTES / 4) * stride]));
        *row = build!(|four| {
            let registers = build!(|i| simd.join_lanes128(
                #[inline(always)]
                |part| raw::read(&blocks[4 * part + i][16 * four..])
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
pub(super) fn store_words<S: Simd>(
    simd: S,
    words: [S::Register; 4],
    stride: usize,
    dst: &mut [u8],
) {
    let (registers, dst) = (transpose(simd, words), Output::new(dst));
    let _: [(); 16] = build!(|lane| if lane < S::BYTES / 4 {
        let part: [u8; 16] = raw::read(&bytemuck::bytes_of(&registers[lane % 4])[lane / 4 * 16..]);
        dst[lane * stride..].write(part);
    });
}

/// Stores a vector at the start of `dst`.
#[inline(always)]
pub(super) fn store<S: Simd, T: Lane>(x: Vector<S, T>, dst: &mut [T]) {
    Output::new(bytemuck::cast_slice_mut(dst)).write(x.register);
}
