//! Decoding packed blocks in one pass. The caller's code for taking them apart is inlined into the
//! loop, so the codes go from the block to their values without a visit to memory.

use core::marker::PhantomData;

use ndcast_dtype::DType;

use super::batch::{self, BF16, F16, F32, Floats};
use crate::Backend;
use crate::backend::{Compiled, Routine};
use crate::raw::{self, Output};
use crate::simd::{Extensions, Simd, Vector};
use crate::steps::floats::narrow_normals_to_bf16;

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

/// Fills `dst` with spans of `f32`, `f16` or `bf16`, and says whether it could. `unpack` is given
/// each span's number. A group has `LEN / GROUPS` elements, and a bias if `FIELDS` is 2.
pub fn decode_spans<const LEN: usize, const GROUPS: usize, const FIELDS: usize, U>(
    backend: Backend,
    to: DType,
    dst: &mut [u8],
    unpack: U,
) -> bool
where
    U: Fn(usize, &mut Span),
{
    let routine = match to {
        DType::F32 => Compiled::new::<Spans<U, LEN, GROUPS, FIELDS, F32>>(),
        DType::F16 => Compiled::new::<Spans<U, LEN, GROUPS, FIELDS, F16>>(),
        DType::BF16 => Compiled::new::<Spans<U, LEN, GROUPS, FIELDS, BF16>>(),
        _ => return false,
    };
    routine.run(backend, &[], Output::new(dst), &unpack)
}

struct Spans<U, const LEN: usize, const GROUPS: usize, const FIELDS: usize, const WIDE: u8>(
    PhantomData<U>,
);

impl<U, const LEN: usize, const GROUPS: usize, const FIELDS: usize, const WIDE: u8> Routine
    for Spans<U, LEN, GROUPS, FIELDS, WIDE>
where
    U: Fn(usize, &mut Span),
{
    type Params = U;
    type Result = bool;

    const GAINS_FROM: Extensions = if WIDE == BF16 { Extensions::BF16 } else { Extensions::NONE };

    #[inline(always)]
    fn run<S: Simd>(simd: S, _: &[u8], dst: &mut Output, unpack: &U) -> bool {
        let size = batch::size(WIDE);
        // With narrow registers the arithmetic takes the time, and a second pass costs little.
        if const { S::BYTES == 16 } || !dst.len().is_multiple_of(SPAN * size) {
            return false;
        }
        for (index, dst) in dst.chunks_exact_mut(SPAN * size).enumerate() {
            let mut span = Span { codes: [0; SPAN], scales: [0.0; _], biases: [0.0; _] };
            unpack(index, &mut span);
            let _: [(); SPAN / 32] = build!(|i| if i < SPAN / S::BYTES {
                let values = values(simd, &span, i * S::BYTES, LEN / GROUPS, FIELDS == 2);
                store::<S, WIDE>(values, &mut dst[i * S::BYTES * size..]);
            });
        }
        true
    }
}

/// The batch that starts at element `at`.
#[inline(always)]
fn values<S: Simd>(simd: S, span: &Span, at: usize, group_len: usize, biased: bool) -> Floats<S> {
    let codes = simd.widen_bytes::<i8>(simd.join_lanes128(
        #[inline(always)]
        |row| raw::read(&span.codes[at + 16 * row..]),
    ));
    build!(|i| {
        let code = Vector::<S, f32>::new(simd, simd.i32_to_f32(codes[i]));
        let group = (at + i * S::BYTES / 4) / group_len;
        let [scale, bias] = map!([span.scales[group], span.biases[group]], |x| code.splat(x));
        match simd.mul_add(map!([code, scale, bias], |x| x.register)) {
            _ if !biased => code * scale,
            Some(sum) => code.with(sum),
            None => code * scale + bias,
        }
    })
}

#[inline(always)]
fn store<S: Simd, const WIDE: u8>(values: Floats<S>, dst: &mut Output) {
    match narrow_normals_to_bf16(true, values) {
        Some(rounded) if WIDE == BF16 => batch::store(batch::bitcast(rounded), dst),
        _ => batch::store_wide::<S, WIDE>(values, false, dst),
    }
}
