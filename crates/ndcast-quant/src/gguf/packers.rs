//! Putting codes and scales in their places in each type of block: the reverse of
//! [`blocks`](super::blocks).

use core::array::from_fn;

use ndcast_kernels::internal::scaled::{Fitted, Row};

/// What was chosen for one block of `ROWS` rows of 16 elements. Codes and steps count from their
/// lowest.
pub(super) struct Chosen<'a, const ROWS: usize> {
    codes: &'a [[u8; 16]; ROWS],
    /// The `f16` unit of the scales, then that of the offsets.
    units: [u8; 4],
    /// The steps of the scales, then those of the offsets.
    steps: &'a [[u8; 16]; 2],
}

/// Fills `dst` with blocks of `SIZE` bytes.
#[inline(always)]
pub(super) fn pack<const SIZE: usize, const ROWS: usize>(
    fitted: &Fitted,
    dst: &mut [u8],
    pack: impl Fn(Chosen<'_, ROWS>, &mut [u8; SIZE]),
) {
    let chosen = fitted.codes.as_chunks().0.as_chunks().0.iter().zip(&fitted.units);
    for (i, (block, (codes, units))) in dst.as_chunks_mut().0.iter_mut().zip(chosen).enumerate() {
        // Blocks of one group have no steps.
        let steps = &fitted.steps[i % fitted.steps.len()];
        pack(Chosen { codes, units: units.to_le_bytes(), steps }, block);
    }
}

impl<const ROWS: usize> Chosen<'_, ROWS> {
    /// Stores `bits` bits of each code, from `shift` bits up. Each `width` rows of bytes take as
    /// many rows of codes in their lowest bits, then as many in the next, until they are full.
    #[inline(always)]
    fn put_fields(&self, shift: usize, bits: usize, width: usize, dst: &mut [u8]) {
        let fields = 8 / bits;
        for (at, dst) in dst.as_chunks_mut().0[..ROWS / fields].iter_mut().enumerate() {
            let first = at / width * width * fields + at % width;
            let field = |i: usize| Row::new(self.codes[first + i * width]).field(shift, bits);
            let row =
                (1..fields).fold(field(0), |row, i| row.with_high(field(i), (i * bits) as u32));
            *dst = row.to_bytes();
        }
    }

    /// Stores the fifth bit of each code, in their order.
    #[inline(always)]
    fn put_bit_stream(&self, dst: &mut [u8]) {
        for (dst, &codes) in dst.as_chunks_mut().0.iter_mut().zip(self.codes) {
            *dst = Row::new(codes).to_bits(4);
        }
    }

    #[inline(always)]
    fn put_scale(&self, dst: &mut [u8]) {
        dst[..2].copy_from_slice(&self.units[..2]);
    }

    #[inline(always)]
    fn put_scale_and_offset(&self, dst: &mut [u8]) {
        dst[..4].copy_from_slice(&self.units);
    }

    /// Stores the eight pairs of six-bit steps of `Q4_K` and `Q5_K`.
    #[inline(always)]
    fn put_six_bit_steps(&self, dst: &mut [u8]) {
        let [scales, offsets] = self.steps.map(words);
        let firsts = |steps: [u32; 4]| steps[0] | (steps[1] & 0x3030_3030) << 2;
        let lows = scales[1] & 0x0f0f_0f0f | (offsets[1] & 0x0f0f_0f0f) << 4;
        let words = [firsts(scales), firsts(offsets), lows].map(u32::to_le_bytes);
        dst[..12].copy_from_slice(words.as_flattened());
    }
}

#[inline(always)]
fn words(bytes: [u8; 16]) -> [u32; 4] {
    from_fn(|i| u32::from_le_bytes(bytes.as_chunks().0[i]))
}

/// Also `IQ4_NL`.
#[inline(always)]
pub(super) fn q4_0(chosen: Chosen<'_, 2>, block: &mut [u8; 18]) {
    chosen.put_scale(block);
    chosen.put_fields(0, 4, 1, &mut block[2..]);
}

#[inline(always)]
pub(super) fn q4_1(chosen: Chosen<'_, 2>, block: &mut [u8; 20]) {
    chosen.put_scale_and_offset(block);
    chosen.put_fields(0, 4, 1, &mut block[4..]);
}

#[inline(always)]
pub(super) fn q5_0(chosen: Chosen<'_, 2>, block: &mut [u8; 22]) {
    chosen.put_scale(block);
    chosen.put_bit_stream(&mut block[2..]);
    chosen.put_fields(0, 4, 1, &mut block[6..]);
}

#[inline(always)]
pub(super) fn q5_1(chosen: Chosen<'_, 2>, block: &mut [u8; 24]) {
    chosen.put_scale_and_offset(block);
    chosen.put_bit_stream(&mut block[4..]);
    chosen.put_fields(0, 4, 1, &mut block[8..]);
}

#[inline(always)]
pub(super) fn q2_k(chosen: Chosen<'_, 16>, block: &mut [u8; 84]) {
    let [scales, offsets] = chosen.steps.map(Row::new);
    block[..16].copy_from_slice(&scales.with_high(offsets, 4).to_bytes());
    chosen.put_fields(0, 2, 2, &mut block[16..]);
    chosen.put_scale_and_offset(&mut block[80..]);
}

#[inline(always)]
pub(super) fn q3_k(chosen: Chosen<'_, 16>, block: &mut [u8; 110]) {
    chosen.put_fields(2, 1, 2, block);
    chosen.put_fields(0, 2, 2, &mut block[32..]);
    let steps = words(chosen.steps[0]);
    let lows = |i: usize| steps[i] & 0x0f0f_0f0f | (steps[i + 2] & 0x0f0f_0f0f) << 4;
    let highs = (0..4).fold(0, |highs, i| highs | (steps[i] >> 4 & 0x0303_0303) << (2 * i));
    block[96..108].copy_from_slice([lows(0), lows(1), highs].map(u32::to_le_bytes).as_flattened());
    chosen.put_scale(&mut block[108..]);
}

#[inline(always)]
pub(super) fn q4_k(chosen: Chosen<'_, 16>, block: &mut [u8; 144]) {
    chosen.put_scale_and_offset(block);
    chosen.put_six_bit_steps(&mut block[4..]);
    chosen.put_fields(0, 4, 2, &mut block[16..]);
}

#[inline(always)]
pub(super) fn q5_k(chosen: Chosen<'_, 16>, block: &mut [u8; 176]) {
    chosen.put_scale_and_offset(block);
    chosen.put_six_bit_steps(&mut block[4..]);
    chosen.put_fields(4, 1, 2, &mut block[16..]);
    chosen.put_fields(0, 4, 2, &mut block[48..]);
}

#[inline(always)]
pub(super) fn q6_k(chosen: Chosen<'_, 16>, block: &mut [u8; 210]) {
    chosen.put_fields(0, 4, 4, block);
    chosen.put_fields(4, 2, 2, &mut block[128..]);
    block[192..208].copy_from_slice(&Row::new(chosen.steps[0]).less(128).to_bytes());
    chosen.put_scale(&mut block[208..]);
}

#[inline(always)]
pub(super) fn iq4_xs(chosen: Chosen<'_, 16>, block: &mut [u8; 136]) {
    chosen.put_scale(block);
    let steps = &chosen.steps[0];
    let highs: [u8; 2] =
        from_fn(|i| (0..4).fold(0, |byte, j| byte | steps[4 * i + j] >> 4 << (2 * j)));
    let lows: [u8; 4] = from_fn(|i| steps[2 * i] & 15 | steps[2 * i + 1] << 4);
    block[2..4].copy_from_slice(&highs);
    block[4..8].copy_from_slice(&lows);
    chosen.put_fields(0, 4, 1, &mut block[8..]);
}
