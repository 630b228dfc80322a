//! Encoding GGUF's `Q8_0`, with libggml's bytes.
//!
//! A block is an `f16` scale and 32 signed bytes. There is nothing to search for and nothing to pack,
//! so unlike [`fit`](super::fit) this keeps the elements in their order, which is faster.

use ndcast_dtype::DType;

use super::batch::{self, BF16, F16, F32};
use super::fit::{FIT_LEN, inverse, to_halves};
use super::peaks::{Band, Side, peaks};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::prefetch::{LINE, prefetch_line};
use crate::raw::Output;
use crate::simd::{Simd, Vector};
use crate::steps::integers;

const LEN: usize = 32;
const SIZE: usize = 2 + LEN;
const BLOCKS: usize = FIT_LEN / LEN;

/// Every back end keeps this many partial sums, so that all add in the same order.
const SUMS: usize = 16;

/// Encodes from 1 to [`FIT_LEN`] / 32 blocks of `f32`, `f16` or `bf16`. Returns the sum of the
/// squares of the errors, and that of the values.
///
/// A value that is not finite, or is beyond the reach of a scale, gives any bytes.
pub fn encode_byte_blocks(backend: Backend, from: DType, src: &[u8], dst: &mut [u8]) -> [f64; 2] {
    let (blocks, mut largest) = (dst.len() / SIZE, [0.0; BLOCKS]);
    let band = Band { rows: 1, stride: 0, len: blocks * LEN, run: LEN };
    peaks(backend, from, Side::Both, band, src, &mut largest[..blocks]);
    let routine = match from {
        DType::F16 => Compiled::new::<ByteBlocks<F16>>(),
        DType::BF16 => Compiled::new::<ByteBlocks<BF16>>(),
        _ => Compiled::new::<ByteBlocks<F32>>(),
    };
    routine.run(backend, src, Output::new(dst), &largest)
}

struct ByteBlocks<const WIDE: u8>;

impl<const WIDE: u8> Routine for ByteBlocks<WIDE> {
    /// Each block's largest magnitude.
    type Params = [f32; BLOCKS];
    type Result = [f64; 2];

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, peaks: &[f32; BLOCKS]) -> [f64; 2] {
        let (lanes, size) = (S::BYTES / 4, batch::size(WIDE));
        let zero = Vector::<S, f32>::new(simd, simd.splat(0.0_f32));
        // The factor comes from the scale before it is rounded for storing.
        let (mut factors, mut scales, mut bits) = ([0.0; BLOCKS], [0.0; BLOCKS], [0_u32; BLOCKS]);
        for at in (0..BLOCKS).step_by(lanes) {
            let [peak] = batch::load(simd, bytemuck::cast_slice(&peaks[at..]));
            let scale = peak.bitcast::<f32>() / 127.0;
            let ([stored, _], halves) = to_halves([scale, zero]);
            batch::store_lanes(inverse(scale), &mut factors[at..]);
            batch::store_lanes(stored, &mut scales[at..]);
            batch::store_lanes(halves, &mut bits[at..]);
        }

        let mut sums = [[zero; SUMS / 4]; 2];
        for (batch, src) in src.chunks(S::BYTES * size).enumerate() {
            for line in (0..S::BYTES * size).step_by(LINE) {
                // The next call's values, whose peaks are found first.
                prefetch_line(src.as_ptr().wrapping_add(FIT_LEN * size + line));
            }
            let (values, start) = (batch::load_wide::<S, WIDE>(simd, src), batch * S::BYTES);
            let codes = build!(|i| {
                let (x, block) = (values[i], (start + i * lanes) / LEN % BLOCKS);
                // Ties go away from zero. A whole half would carry the number just below it up to 1.
                let nudged = x * factors[block] + ((x & -0.0) | 0.5_f32.next_down());
                let code = simd.f32_to_i32(nudged.register);
                let error = x - x.with::<f32>(simd.i32_to_f32(code)) * scales[block];
                let sum = i % (SUMS / lanes);
                (sums[0][sum], sums[1][sum]) = (sums[0][sum] + error * error, sums[1][sum] + x * x);
                x.with(code)
            });
            let codes = integers::pack_bytes::<S, i8>(codes).order_packed::<4>().register;
            for (i, codes) in bytemuck::bytes_of(&codes).chunks_exact(LEN.min(S::BYTES)).enumerate()
            {
                let block = start / LEN + i;
                // The last batch may have room for a block more than there is.
                if let Some(dst) = dst.get_mut(block * SIZE..(block + 1) * SIZE) {
                    dst.write(bits[block % BLOCKS] as u16);
                    dst[2 + start % LEN..][..codes.len()].copy_from_slice(codes);
                }
            }
        }
        map!(sums, |sums| {
            let registers = map!(sums, |sum| sum.register);
            bytemuck::cast_slice::<_, f32>(&registers)[..SUMS].iter().copied().map(f64::from).sum()
        })
    }
}
