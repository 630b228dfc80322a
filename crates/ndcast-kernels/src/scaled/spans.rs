//! Decoding packed blocks in one pass. The caller's code for taking them apart is inlined into the
//! loop, so the codes go from the block to their values without a visit to memory.

use core::marker::PhantomData;

use ndcast_dtype::DType;

use super::batch::{self, BF16, F16, F32, Known};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::{self, Output};
use crate::simd::{Extensions, Simd, Vector};

/// The elements in a [`Span`].
pub const SPAN: usize = 256;

/// Some elements, each `code · scale + bias`. That product must be exact in `f32`, and the sum
/// neither subnormal in `f32` nor out of the target's range.
#[derive(Debug)]
pub struct Span {
    /// The codes, as `i8`.
    pub codes: [u8; SPAN],
    /// One scale for each group, from the start.
    pub scales: [f32; SPAN / 16],
    /// One bias for each group, where there are any.
    pub biases: [f32; SPAN / 16],
}

/// Packed blocks, which can be taken apart a [`Span`] at a time.
pub trait Unpack {
    /// How many elements share a scale: a multiple of 16.
    const GROUP_LEN: usize;
    /// Whether each group has a bias too.
    const HAS_BIASES: bool;

    /// Fills in span number `index`. It must be inlined, to be compiled for each back end.
    fn unpack(&self, index: usize, span: &mut Span);
}

/// Fills `dst` with spans of `f32`, `f16` or `bf16`, and says whether it could.
pub fn decode_spans<U: Unpack>(backend: Backend, to: DType, blocks: &U, dst: &mut [u8]) -> bool {
    let routine = match to {
        DType::F32 => Compiled::new::<Spans<U, F32>>(),
        DType::F16 => Compiled::new::<Spans<U, F16>>(),
        DType::BF16 => Compiled::new::<Spans<U, BF16>>(),
        _ => return false,
    };
    routine.run(backend, &[], Output::new(dst), blocks)
}

struct Spans<U, const WIDE: u8>(PhantomData<U>);

impl<U: Unpack, const WIDE: u8> Routine for Spans<U, WIDE> {
    type Params = U;
    type Result = bool;

    const GAINS_FROM: Extensions = if WIDE == BF16 { Extensions::BF16 } else { Extensions::NONE };

    #[inline(always)]
    fn run<S: Simd>(simd: S, _: &[u8], dst: &mut Output, blocks: &U) -> bool {
        let size = batch::size(WIDE);
        if !dst.len().is_multiple_of(SPAN * size) {
            return false;
        }
        for (index, dst) in dst.chunks_exact_mut(SPAN * size).enumerate() {
            let mut span = Span { codes: [0; SPAN], scales: [0.0; _], biases: [0.0; _] };
            blocks.unpack(index, &mut span);
            // Unrolling keeps the span in registers. Narrow ones cannot hold it anyway.
            if const { S::BYTES == 16 } {
                for at in (0..SPAN).step_by(S::BYTES) {
                    decode_batch::<S, U, WIDE>(simd, &span, at, dst);
                }
            } else {
                let _: [(); SPAN / 32] = build!(|i| if i < SPAN / S::BYTES {
                    decode_batch::<S, U, WIDE>(simd, &span, i * S::BYTES, dst);
                });
            }
        }
        true
    }
}

/// Decodes the batch that starts at element `at` to its place in `dst`.
#[inline(always)]
fn decode_batch<S: Simd, U: Unpack, const WIDE: u8>(
    simd: S,
    span: &Span,
    at: usize,
    dst: &mut Output,
) {
    let codes = simd.widen_bytes::<i8>(simd.join_lanes128(
        #[inline(always)]
        |row| raw::read(&span.codes[at + 16 * row..]),
    ));
    let values = build!(|i| {
        let code = Vector::<S, f32>::new(simd, simd.i32_to_f32(codes[i]));
        let group = (at + i * S::BYTES / 4) / U::GROUP_LEN;
        let [scale, bias] = map!([span.scales[group], span.biases[group]], |x| code.splat(x));
        if U::HAS_BIASES { code.mul_add(scale, bias) } else { code * scale }
    });
    batch::store_wide::<S, WIDE>(values, Known::AllNormal, &mut dst[at * batch::size(WIDE)..]);
}
