//! Where each block type keeps its codes and scales.
//!
//! Each function gets a block's bytes and its `f16` fields. Codes come out as `i8`, or as indexes
//! into the type's table. They move a row of 16 at a time.

use core::array::from_fn;

use ndcast_kernels::internal::scaled::Row;

use super::unpacked::Block;

/// The values of the codes of `IQ4_NL` and `IQ4_XS`.
pub(super) const NON_LINEAR: [f32; 16] = [
    -127.0, -104.0, -83.0, -65.0, -49.0, -35.0, -22.0, -10.0, 1.0, 13.0, 25.0, 38.0, 53.0, 69.0,
    89.0, 113.0,
];

/// Twice the values of `f4e2m1`, but without a negative zero.
pub(super) const DOUBLED_FP4: [f32; 16] =
    [0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 0.0, -1.0, -2.0, -3.0, -4.0, -6.0, -8.0, -12.0];

#[inline(always)]
fn load(block: &[u8], offset: usize) -> Row {
    // Not through a `Result`, whose layout makes the compiler load the bytes one by one.
    Row::new(block[offset..].as_chunks().0[0])
}

/// A field of `bits` bits, `shift` bits up, from each of the 16 bytes at `offset`.
#[inline(always)]
fn field(block: &[u8], offset: usize, shift: usize, bits: usize) -> Row {
    load(block, offset).field(shift, bits)
}

/// Row `row` of nibbles that start at `offset`, where each `width` rows of bytes give as many rows
/// from their low halves and then from their high halves.
#[inline(always)]
fn nibbles(block: &[u8], offset: usize, width: usize, row: usize) -> Row {
    field(block, offset + 16 * (row / (2 * width) * width + row % width), 4 * (row / width % 2), 4)
}

/// Row `row` of two-bit fields, where each 32 bytes give 128 codes.
#[inline(always)]
fn pairs(block: &[u8], offset: usize, row: usize) -> Row {
    field(block, offset + 16 * (row / 8 * 2 + row % 2), 2 * (row / 2 % 4), 2)
}

/// Row `row` of single bits, where 32 bytes give 256 codes.
#[inline(always)]
fn bit_planes(block: &[u8], offset: usize, row: usize) -> Row {
    field(block, offset + 16 * (row % 2), row / 2, 1)
}

/// Row `row` of single bits in their order, lowest first.
#[inline(always)]
fn bit_stream(block: &[u8], offset: usize, row: usize) -> Row {
    Row::from_bits([block[offset + 2 * row], block[offset + 2 * row + 1]])
}

/// Fills at most 16 rows of codes. It is unrolled, so that each row's shifts are constants.
#[inline(always)]
fn fill_rows<const LEN: usize>(codes: &mut [u8; LEN], mut row: impl FnMut(usize) -> Row) {
    let (rows, _) = codes.as_chunks_mut::<16>();
    macro_rules! unrolled {
        ($($i:literal)*) => {$(
            if let Some(codes) = rows.get_mut($i) {
                *codes = row($i).to_bytes();
            }
        )*};
    }
    unrolled!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
}

macro_rules! rows {
    ($out:ident, |$row:ident| $body:expr) => {
        fill_rows(
            $out.codes,
            #[inline(always)]
            |$row| $body,
        )
    };
}

#[inline(always)]
pub(super) fn q1_0(block: &[u8; 18], scale: [f32; 1], out: Block<'_, 128, 1>) {
    *out.scales = scale;
    rows!(out, |row| Row::new([0; 16]).with_high(bit_stream(block, 2, row), 1).less(1));
}

#[inline(always)]
pub(super) fn q2_0(block: &[u8; 18], scale: [f32; 1], out: Block<'_, 64, 1>) {
    *out.scales = scale;
    for (codes, byte) in out.codes.as_chunks_mut::<4>().0.iter_mut().zip(&block[2..]) {
        *codes = from_fn(|i| (byte >> (2 * i) & 3).wrapping_sub(1));
    }
}

#[inline(always)]
pub(super) fn q4_0(block: &[u8; 18], scale: [f32; 1], out: Block<'_, 32, 1>) {
    *out.scales = scale;
    rows!(out, |row| nibbles(block, 2, 1, row).less(8));
}

#[inline(always)]
pub(super) fn q4_1(block: &[u8; 20], [scale, bias]: [f32; 2], out: Block<'_, 32, 1>) {
    (*out.scales, *out.biases) = ([scale], [bias]);
    rows!(out, |row| nibbles(block, 4, 1, row));
}

#[inline(always)]
pub(super) fn q5_0(block: &[u8; 22], scale: [f32; 1], out: Block<'_, 32, 1>) {
    *out.scales = scale;
    rows!(out, |row| nibbles(block, 6, 1, row).with_high(bit_stream(block, 2, row), 4).less(16));
}

#[inline(always)]
pub(super) fn q5_1(block: &[u8; 24], [scale, bias]: [f32; 2], out: Block<'_, 32, 1>) {
    (*out.scales, *out.biases) = ([scale], [bias]);
    rows!(out, |row| nibbles(block, 8, 1, row).with_high(bit_stream(block, 4, row), 4));
}

#[inline(always)]
pub(super) fn q8_0(block: &[u8; 34], scale: [f32; 1], out: Block<'_, 32, 1>) {
    *out.scales = scale;
    out.codes.copy_from_slice(&block[2..]);
}

#[inline(always)]
pub(super) fn q2_k(block: &[u8; 84], [scale, min]: [f32; 2], out: Block<'_, 256, 16>) {
    *out.scales = field(block, 0, 0, 4).to_bytes().map(|step| scale * f32::from(step));
    *out.biases = field(block, 0, 4, 4).to_bytes().map(|step| -min * f32::from(step));
    rows!(out, |row| pairs(block, 16, row));
}

#[inline(always)]
pub(super) fn q3_k(block: &[u8; 110], [scale]: [f32; 1], out: Block<'_, 256, 16>) {
    let low = u64::from_le_bytes(from_fn(|i| block[96 + i]));
    let high = u32::from_le_bytes(from_fn(|i| block[104 + i]));
    let low = Row::new(bytemuck::cast([low, low >> 4])).field(0, 4);
    let high = Row::new(bytemuck::cast([high, high >> 2, high >> 4, high >> 6])).field(0, 2);
    let steps = low.with_high(high, 4).less(32).to_bytes();
    *out.scales = steps.map(|step| scale * f32::from(step.cast_signed()));
    rows!(out, |row| pairs(block, 32, row).with_high(bit_planes(block, 0, row), 2).less(4));
}

/// The eight scales and biases of `Q4_K` and `Q5_K`, each a multiple of six bits.
#[inline(always)]
fn six_bit_factors(block: &[u8], [scale, min]: [f32; 2], out: &mut Block<'_, 256, 8>) {
    let word = |at: usize| u32::from_le_bytes(from_fn(|i| block[at + i]));
    // The first four are the low six bits of their bytes. The others have their low four bits in
    // the last word, and their high two above the first four.
    let steps = |first: u32, low: u32| -> [u8; 8] {
        let last = low & 0x0f0f_0f0f | first >> 2 & 0x3030_3030;
        bytemuck::cast([(first & 0x3f3f_3f3f).to_le_bytes(), last.to_le_bytes()])
    };
    *out.scales = steps(word(4), word(12)).map(|step| scale * f32::from(step));
    *out.biases = steps(word(8), word(12) >> 4).map(|step| -min * f32::from(step));
}

#[inline(always)]
pub(super) fn q4_k(block: &[u8; 144], fields: [f32; 2], mut out: Block<'_, 256, 8>) {
    six_bit_factors(block, fields, &mut out);
    rows!(out, |row| nibbles(block, 16, 2, row));
}

#[inline(always)]
pub(super) fn q5_k(block: &[u8; 176], fields: [f32; 2], mut out: Block<'_, 256, 8>) {
    six_bit_factors(block, fields, &mut out);
    rows!(out, |row| nibbles(block, 48, 2, row).with_high(bit_planes(block, 16, row), 4));
}

#[inline(always)]
pub(super) fn q6_k(block: &[u8; 210], [scale]: [f32; 1], out: Block<'_, 256, 16>) {
    *out.scales = from_fn(|group| scale * f32::from(block[192 + group].cast_signed()));
    rows!(out, |row| nibbles(block, 0, 4, row).with_high(pairs(block, 128, row), 4).less(32));
}

#[inline(always)]
pub(super) fn q8_k(block: &[u8; 292], []: [f32; 0], out: Block<'_, 256, 1>) {
    *out.scales = [f32::from_le_bytes(from_fn(|i| block[i]))];
    out.codes.copy_from_slice(&block[4..260]);
}

#[inline(always)]
pub(super) fn iq4_nl(block: &[u8; 18], scale: [f32; 1], out: Block<'_, 32, 1>) {
    *out.scales = scale;
    rows!(out, |row| nibbles(block, 2, 1, row));
}

#[inline(always)]
pub(super) fn iq4_xs(block: &[u8; 136], [scale]: [f32; 1], out: Block<'_, 256, 8>) {
    *out.scales = from_fn(|group| {
        let low = block[4 + group / 2] >> (4 * (group % 2)) & 15;
        let high = block[2 + group / 4] >> (2 * (group % 4)) & 3;
        scale * f32::from((low | high << 4).cast_signed() - 32)
    });
    rows!(out, |row| nibbles(block, 8, 1, row));
}

/// A byte is a fraction of 256, whose digits in base 3 are the codes.
#[inline(always)]
pub(super) fn tq1_0(block: &[u8; 54], scale: [f32; 1], out: Block<'_, 256, 1>) {
    *out.scales = scale;
    // The last four bytes give one row, so each copy of them starts a digit further on.
    let last = Row::new(from_fn(|i| block[48 + i % 4].wrapping_mul([1, 3, 9, 27][i / 4])));
    let mut fractions = [load(block, 0), load(block, 16), load(block, 32), last];
    rows!(out, |row| {
        let fraction = &mut fractions[if row < 10 { row % 2 } else { 2 + row / 15 }];
        let digit;
        (digit, *fraction) = fraction.ternary_digit();
        digit.less(1)
    });
}

#[inline(always)]
pub(super) fn tq2_0(block: &[u8; 66], scale: [f32; 1], out: Block<'_, 256, 1>) {
    *out.scales = scale;
    rows!(out, |row| pairs(block, 0, row).less(1));
}

/// The scale is half that of `f8e8m0`, since the table is doubled, and no byte is NaN.
#[inline(always)]
pub(super) fn mxfp4(block: &[u8; 17], []: [f32; 0], out: Block<'_, 32, 1>) {
    let exponent = u32::from(block[0]);
    *out.scales =
        [f32::from_bits(if exponent < 2 { 1 << (21 + exponent) } else { (exponent - 1) << 23 })];
    rows!(out, |row| nibbles(block, 1, 1, row));
}

#[inline(always)]
pub(super) fn nvfp4(block: &[u8; 36], []: [f32; 0], out: Block<'_, 64, 4>) {
    /// Half of each `f8e4m3fn`, without its sign. Only the positive NaN is 0; the other is a number.
    static SCALES: [f32; 256] = {
        let mut scales = [0.0; 256];
        let mut byte = 0;
        while byte < 256 {
            let (exponent, mantissa) = (byte >> 3 & 15, byte & 7);
            let units = if exponent == 0 { mantissa } else { (8 + mantissa) << (exponent - 1) };
            scales[byte] = if byte == 127 { 0.0 } else { units as f32 / 1024.0 };
            byte += 1;
        }
        scales
    };
    *out.scales = from_fn(|group| SCALES[usize::from(block[group])]);
    rows!(out, |row| {
        let bytes = u64::from_le_bytes(from_fn(|i| block[4 + 8 * row + i]));
        Row::new(bytemuck::cast([bytes, bytes >> 4])).field(0, 4)
    });
}
