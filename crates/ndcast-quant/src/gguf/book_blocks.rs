//! The block types whose codes are runs from a [code book](super::code_books).
//!
//! Each function is as those of [`blocks`](super::blocks), and gives `i8` codes, eight at a time.
//! Every product here is exact in `f32`, so factors can move between a scale and its codes.

use core::array::from_fn;

use ndcast_dtype::f16;

use super::code_books::{IQ1, IQ2_S, IQ2_XS, IQ2_XXS, IQ3_S, IQ3_XXS};
use super::unpacked::Block;

/// For each eight bits, eight bytes that are all ones where the bit is set.
static MASKS: [u64; 256] = {
    let (mut masks, mut i) = ([0; 256], 0);
    while i < 8 * 256 {
        masks[i / 8] |= (0xff * ((i as u64 / 8) >> (i % 8) & 1)) << (8 * (i % 8));
        i += 1;
    }
    masks
};

/// The same for seven bits, and an eighth that makes the number of set bits even.
static EVEN_MASKS: [u64; 128] = {
    let (mut masks, mut i) = ([0; 128], 0);
    while i < 128 {
        masks[i] = MASKS[i | (i.count_ones() as usize % 2) << 7];
        i += 1;
    }
    masks
};

/// Negates the levels under `mask`. None is zero, so no carry leaves its byte.
#[inline(always)]
fn negate(levels: [u8; 8], mask: u64) -> [u8; 8] {
    ((u64::from_le_bytes(levels) ^ mask) + (mask & (u64::MAX / 0xff))).to_le_bytes()
}

/// The little-endian number in `N` bytes at `offset`.
#[inline(always)]
fn number<const N: usize>(block: &[u8], offset: usize) -> usize {
    let mut bytes = [0; 4];
    bytes[..N].copy_from_slice(&block[offset..][..N]);
    u32::from_le_bytes(bytes) as usize
}

/// `unit` times the odd number that a scale's `step` stands for.
#[inline(always)]
fn odd_multiple(unit: f32, step: usize) -> f32 {
    unit * f32::from(2 * step as u8 + 1)
}

/// Scales whose steps are the nibbles of `bytes`, low half first.
#[inline(always)]
fn nibble_scales<const N: usize>(unit: f32, bytes: &[u8]) -> [f32; N] {
    from_fn(|i| odd_multiple(unit, usize::from(bytes[i / 2] >> (4 * (i % 2)) & 15)))
}

/// Fills the codes with `run(part, i)`: run `i` of the four in each part of 32 elements.
#[inline(always)]
fn fill_runs(codes: &mut [u8; 256], run: impl Fn(usize, usize) -> [u8; 8]) {
    for (part, runs) in codes.as_chunks_mut().0.as_chunks_mut().0.iter_mut().enumerate() {
        *runs = [run(part, 0), run(part, 1), run(part, 2), run(part, 3)];
    }
}

macro_rules! runs {
    ($out:ident, |$part:ident, $i:ident| $body:expr) => {
        fill_runs(
            $out.codes,
            #[inline(always)]
            |$part, $i| $body,
        )
    };
}

/// An entry of [`IQ1`] with its eighth subtracted instead, if `bit` is 1.
#[inline(always)]
fn shifted(entry: usize, bit: usize) -> [u8; 8] {
    // Flipping the top bits turns the levels into unsigned numbers, so that none borrows.
    const TOPS: u64 = u64::MAX / 0xff * 0x80;
    let twos = bit as u64 * (u64::MAX / 0xff * 2);
    (((u64::from_le_bytes(IQ1[entry]) ^ TOPS) - twos) ^ TOPS).to_le_bytes()
}

#[inline(always)]
pub(super) fn iq1_s(block: &[u8; 50], [scale]: [f32; 1], out: Block<'_, 256, 8>) {
    // Each part has the high bits of four entries, then a step, then a sign for its eighth.
    let rest = |part: usize| number::<2>(block, 34 + 2 * part);
    *out.scales = from_fn(|part| odd_multiple(scale / 8.0, rest(part) >> 12 & 7));
    runs!(out, |part, i| {
        let entry = number::<1>(block, 2 + 4 * part + i) | (rest(part) >> (3 * i) & 7) << 8;
        shifted(entry, rest(part) >> 15)
    });
}

#[inline(always)]
pub(super) fn iq1_m(block: &[u8; 56], []: [f32; 0], out: Block<'_, 256, 16>) {
    // Each of four words has four steps, and above them a nibble of the block's scale.
    let word = |i: usize| number::<2>(block, 48 + 2 * i);
    let bits = (0..4).fold(0, |bits, i| bits | word(i) >> 12 << (4 * i));
    let unit = f16::from_bits(bits as u16).to_f32() / 8.0;
    *out.scales = from_fn(|group| odd_multiple(unit, word(group / 4) >> (3 * (group % 4)) & 7));
    runs!(out, |part, i| {
        let rest = number::<2>(block, 32 + 2 * part) >> (4 * i);
        shifted(number::<1>(block, 4 * part + i) | (rest & 7) << 8, rest >> 3 & 1)
    });
}

#[inline(always)]
pub(super) fn iq2_xxs(block: &[u8; 66], [scale]: [f32; 1], out: Block<'_, 256, 8>) {
    // After each part's four entries come their signs, and then a step.
    let rest = |part: usize| number::<4>(block, 6 + 8 * part);
    *out.scales = from_fn(|part| odd_multiple(scale / 8.0, rest(part) >> 28));
    runs!(out, |part, i| {
        let levels = IQ2_XXS[number::<1>(block, 2 + 8 * part + i)];
        negate(levels, EVEN_MASKS[rest(part) >> (7 * i) & 127])
    });
}

#[inline(always)]
pub(super) fn iq2_xs(block: &[u8; 74], [scale]: [f32; 1], out: Block<'_, 256, 16>) {
    *out.scales = nibble_scales(scale / 8.0, &block[66..]);
    runs!(out, |part, i| {
        let word = number::<2>(block, 2 + 8 * part + 2 * i);
        negate(IQ2_XS[word & 511], EVEN_MASKS[word >> 9])
    });
}

#[inline(always)]
pub(super) fn iq2_s(block: &[u8; 82], [scale]: [f32; 1], out: Block<'_, 256, 16>) {
    *out.scales = nibble_scales(scale / 8.0, &block[74..]);
    runs!(out, |part, i| {
        let high = number::<1>(block, 66 + part) >> (2 * i) & 3;
        let levels = IQ2_S[number::<1>(block, 2 + 4 * part + i) | high << 8];
        negate(levels, MASKS[number::<1>(block, 34 + 4 * part + i)])
    });
}

#[inline(always)]
pub(super) fn iq3_xxs(block: &[u8; 98], [scale]: [f32; 1], out: Block<'_, 256, 8>) {
    // Each part has the signs of its four runs, and then a step.
    let rest = |part: usize| number::<4>(block, 66 + 4 * part);
    *out.scales = from_fn(|part| odd_multiple(scale / 4.0, rest(part) >> 28));
    runs!(out, |part, i| {
        let half = |j: usize| IQ3_XXS[number::<1>(block, 2 + 8 * part + j)];
        let levels = bytemuck::cast([half(2 * i), half(2 * i + 1)]);
        negate(levels, EVEN_MASKS[rest(part) >> (7 * i) & 127])
    });
}

#[inline(always)]
pub(super) fn iq3_s(block: &[u8; 110], [scale]: [f32; 1], out: Block<'_, 256, 8>) {
    *out.scales = nibble_scales(scale, &block[106..]);
    runs!(out, |part, i| {
        let highs = number::<1>(block, 66 + part);
        let half = |j: usize| IQ3_S[number::<1>(block, 2 + 8 * part + j) | (highs >> j & 1) << 8];
        let levels = bytemuck::cast([half(2 * i), half(2 * i + 1)]);
        negate(levels, MASKS[number::<1>(block, 74 + 4 * part + i)])
    });
}
