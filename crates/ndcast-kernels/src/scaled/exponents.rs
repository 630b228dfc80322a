//! A quicker way from 8-bit floats to `bf16`, which never leaves 16-bit lanes.
//!
//! Doubling a code's value doubles its result, so long as both results are normal numbers. Hence a
//! result is that of a code in the two lowest binades, plus a difference of exponents. There are at
//! most 16 such codes, and a byte shuffle looks them up.

use core::marker::PhantomData;

use ndcast_dtype::DType;

use super::batch::{self, bitcast, fold, load};
use super::codes::Codes;
use super::decode::by_arithmetic;
use super::factors::{Global, Survey, Tile};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::Output;
use crate::simd::portable::Portable;
use crate::simd::{Extensions, Simd, Vector};

/// The lower bytes and the upper bytes of 16 entries. An entry is a code's result less the code
/// itself, shifted into place, so that adding any code of the same mantissa gives its result.
type Table = [[u8; 16]; 2];

/// The most scales whose tables are made at a time.
const TABLES: usize = 256;

/// The codes that a table is for, once for each table.
static LOWEST_CODES: [[u8; 16]; TABLES] =
    [[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]; TABLES];

/// Decodes a tile to `bf16`, if this way suits it.
pub(super) fn decode(
    backend: Backend,
    codes: &Codes<'_>,
    tile: &Tile<'_>,
    src: &[u8],
    dst: &mut [u8],
) -> Option<bool> {
    let dtype = codes.dtype.filter(|dtype| dtype.bits() == 8)?;
    let format = dtype.float_format().filter(|it| it.is_signed() && it.mantissa_bits() <= 3)?;
    if tile.biases.is_some() || tile.shift < 5 {
        return None;
    }
    let scales = Compiled::new::<Look<'_>>().run(backend, &[], Default::default(), tile)?;
    if scales.has_zero || !scales.is_moderate(tile.global.ratio()) {
        return None;
    }
    let mantissa_bits = format.mantissa_bits();
    if scales.precision == 1 && tile.global == Global::NONE {
        let results: [u16; 16] = build!(|i| (codes.values()[i].to_bits() >> 16) as u16);
        let tables = &[to_table(bytemuck::cast(results), mantissa_bits)];
        let job = Job { codes, tile, mantissa_bits, tables };
        return Some(Compiled::new::<Add<'_, true>>().run(backend, src, Output::new(dst), &job));
    }

    // A table is worth making only for a scale that covers many more codes than it holds.
    let count = tile.distinct();
    if tile.shift < 7 || count > TABLES {
        return None;
    }
    let tables = &mut [Table::default(); TABLES][..count];
    let (lowest, short) =
        (LOWEST_CODES[..count].as_flattened(), Tile { len: 16 * count, shift: 4, ..*tile });
    by_arithmetic(backend, codes, DType::BF16, &short, lowest, bytemuck::cast_slice_mut(tables))
        .then_some(())?;
    for table in &mut *tables {
        *table = to_table(*table, mantissa_bits);
    }
    let job = Job { codes, tile, mantissa_bits, tables };
    Some(Compiled::new::<Add<'_, false>>().run(backend, src, Output::new(dst), &job))
}

/// Makes a table from the `bf16` results of the lowest codes.
#[inline(always)]
fn to_table(results: [[u8; 16]; 2], mantissa_bits: u32) -> Table {
    let codes = Vector::<_, u8>::new(Portable, bytemuck::cast(LOWEST_CODES[0])).join::<u16>(0);
    let entries =
        build!(|i| codes[i].with::<u16>(bytemuck::cast(results[i]))
            - (codes[i] << (7 - mantissa_bits)));
    map!(Vector::<_, u8>::split(entries), |half| bytemuck::cast(half.register))
}

/// Surveys a tile's scales, on a back end that has a byte shuffle.
struct Look<'a>(PhantomData<&'a ()>);

impl<'a> Routine for Look<'a> {
    type Params = Tile<'a>;
    type Result = Option<Survey>;

    #[inline(always)]
    fn run<S: Simd>(simd: S, _: &[u8], _: &mut Output, tile: &Tile<'a>) -> Option<Survey> {
        if S::SHUFFLES { Some(tile.survey(simd, tile.scales)) } else { None }
    }
}

struct Job<'a> {
    codes: &'a Codes<'a>,
    tile: &'a Tile<'a>,
    mantissa_bits: u32,
    /// A table for each scale, until the scales repeat.
    tables: &'a [Table],
}

/// With `POWERS`, every scale is a power of two. There is then one table, for a scale of 1, and each
/// scale's exponent is added too.
struct Add<'a, const POWERS: bool>(PhantomData<&'a ()>);

impl<'a, const POWERS: bool> Routine for Add<'a, POWERS> {
    type Params = Job<'a>;
    type Result = bool;

    const GAINS_FROM: Extensions = Extensions::VBMI;

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, job: &Job<'a>) -> bool {
        let Job { codes: &Codes { faults, .. }, tile: &tile, mantissa_bits, tables } = *job;
        let (shift, binade) = (7 - mantissa_bits, 1_u8 << mantissa_bits);
        let kept = 0x8000 | 0x7f << shift;
        let mut worst = Vector::<S, u8>::new(simd, simd.splat(0_u8));
        let run = if POWERS { tile.len } else { 1 << tile.shift };

        let mut next = 0;
        for start in (0..tile.len).step_by(run) {
            let [lower, upper] =
                map!(tables[next], |half| worst.with::<u8>(simd.join_lanes128(|_| half)));
            next = if next + 1 == tables.len() { 0 } else { next + 1 };
            for at in (start..tile.len.min(start + run)).step_by(S::BYTES) {
                let [bytes] = load(simd, &src[at..]);
                worst = worst.max((bytes & faults.mask) ^ faults.flip);
                let index = (bytes & 0x7f).min((bytes & (binade - 1)) | binade).register;
                let [lower, upper] =
                    map!([lower, upper], |it| it.with::<u8>(simd.shuffle(it.register, index)));
                let (entries, wide) = (lower.join::<u16>(upper), simd.widen::<i8>(bytes.register));
                let results: [Vector<S, u16>; 2] = build!(|i| {
                    let result = entries[i] + ((bytes.with::<u16>(wide[i]) << shift) & kept);
                    if !POWERS {
                        return result;
                    }
                    let scale = (tile.scale(at + i * S::BYTES / 2).to_bits() >> 16) as u16;
                    // A zero takes only the scale's sign.
                    let scale = result.splat(scale);
                    result + (scale - 0x3f80).replace((result & 0x7fff).eq(0), scale & 0x8000)
                });
                batch::store(bitcast(results), &mut dst[2 * at..]);
            }
        }
        fold(worst, u8::max) <= faults.limit
    }
}
