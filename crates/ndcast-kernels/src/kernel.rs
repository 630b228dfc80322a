//! The loop that all casts share, and the list of step sequences that it is instantiated for.

use crate::Losses;
use crate::backend::{Filler, FillsOutput, Routine};
use crate::prefetch::{LINE, prefetch_line};
use crate::raw::{self, Output};
use crate::simd::{Simd, Vector};
use crate::steps::{Context, Params, Step, apply};

/// A loop that takes each batch through some steps, in registers.
pub(crate) struct Kernel {
    pub(crate) steps: &'static [Step],
    /// The bytes that it writes for each element.
    pub(crate) output_size: usize,
    /// The loop. Its input and output must hold the same number of elements.
    pub(crate) code: Filler<Params, Losses>,
}

/// Makes a [`Kernel`] of the named steps.
macro_rules! kernel {
    ($($step:ident)+) => {{
        const STEPS: &[Step] = &[$(Step::$step),+];

        struct Steps;

        impl Routine for Steps {
            type Params = Params;
            type Result = Losses;

            #[inline(always)]
            fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, params: &Params) -> Losses {
                let mut cx = Context { params: *params, losses: Losses::default(), padding: 0, in_range: false };
                each_batch(
                    simd,
                    src,
                    dst,
                    const { stores_halves(STEPS) },
                    #[inline(always)]
                    |batch, padding| {
                        (cx.padding, cx.in_range) = (padding, false);
                        $(let batch = apply::$step(&mut cx, batch);)+
                        batch
                    },
                );
                cx.losses
            }
        }

        // SAFETY: `run` passes all of `dst` to `each_batch`.
        unsafe impl FillsOutput for Steps {}

        Kernel { steps: STEPS, output_size: STEPS[STEPS.len() - 1].output_size(), code: Filler::new::<Steps>() }
    }};
}

macro_rules! kernels {
    ($($($step:ident)+,)*) => {
        /// Every kernel. A route picks the longest kernel that matches its next steps, so adding a
        /// line here is enough to fuse those steps into one loop.
        pub(crate) static KERNELS: &[Kernel] = &[$(kernel!($($step)+)),*];
    };
}

kernels! {
    UnpackU4,
    UnpackI4,
    PackNibbles,

    // From and to `bool`.
    NonZero8,
    NonZero8 U8ToU32,
    NonZero8 U8ToU32 I32ToF32,
    NonZero16 Wrap16To8,
    NonZero32 SaturateToU8,
    NonZero64 Wrap64To32 SaturateToU8,

    // Integers to integers.
    U8ToU16,
    I8ToI16,
    U8ToU32,
    I8ToI32,
    U16ToU32,
    I16ToI32,
    U32ToU64,
    I32ToI64,
    Wrap16To8,
    Wrap32To16,
    Wrap32To16 Wrap16To8,
    Wrap64To32,
    CheckU8,
    CheckI8,
    CheckU16,
    CheckI16,
    CheckU32,
    CheckI32,
    CheckU64,
    CheckI64,
    CheckI64 Wrap64To32,

    // Integers to floats.
    U8ToU32 I32ToF32,
    I8ToI32 I32ToF32,
    U16ToU32 I32ToF32,
    I16ToI32 I32ToF32,
    I32ToF32,
    U32ToF32,
    I32ToF64,
    U32ToF64,
    I64ToF64,
    U64ToF64,
    OddI64 I64ToF64,
    OddU64 U64ToF64,

    // Floats to wider floats.
    MiniToBF16,
    MiniToBF16 BF16ToF32,
    E8M0ToBF16,
    BF16ToF32,
    F16ToF32,
    F32ToF64,

    // Floats to narrower floats.
    CheckF32,
    CheckF64,
    CheckBF16ToF32,
    F64ToF32,
    CheckF64 F64ToF32,
    F64ToOddF32,
    F64ToUntiedF32,
    F64ToUntiedF32 F32ToF16,
    CheckF64 F64ToUntiedF32 F32ToF16,
    F32ToF16,
    CheckF32 F32ToF16,
    BF16ToF32 F32ToF16,
    CheckBF16ToF32 F32ToF16,
    F32ToBF16,
    CheckF32 F32ToBF16,
    F16ToF32 F32ToBF16,
    F32ToMini,
    CheckF32 F32ToMini,
    BF16ToF32 F32ToMini,
    CheckBF16ToF32 F32ToMini,
    F32ToE8M0,
    KeepPositive,

    // Floats to integers.
    F32ToI32,
    CheckF32 F32ToI32,
    F32ToI32 SaturateToI16,
    CheckF32 F32ToI32 SaturateToI16,
    F32ToI32 SaturateToI8,
    CheckF32 F32ToI32 SaturateToI8,
    F32ToI32 SaturateToU8,
    CheckF32 F32ToI32 SaturateToU8,
    F32ToI32 SaturateI32 Wrap32To16,
    CheckF32 F32ToI32 SaturateI32 Wrap32To16,
    F32ToI64,
    CheckF32 F32ToI64,
    F64To32Bits,
    F64ToI64,
    F64ToU64,
}

/// Whether to store each register as two halves. F16C produces halves, and joining them costs a
/// shuffle to save a store. That is slower only for these kernels, which are shuffle-bound.
const fn stores_halves(steps: &[Step]) -> bool {
    matches!(steps, [Step::BF16ToF32 | Step::CheckBF16ToF32, Step::F32ToF16])
}

/// Converts all of `src` into all of `dst`, `I` registers in and `O` out at a time. A partial last
/// batch is padded with zeros and goes through the same arithmetic as the others. The second
/// argument of `convert` is the number of padding elements.
///
/// It writes every byte of `dst` or panics, whatever the lengths. The implementations of
/// [`FillsOutput`] rely on that for soundness.
#[inline(always)]
pub(crate) fn each_batch<S: Simd, const I: usize, const O: usize>(
    simd: S,
    src: &[u8],
    dst: &mut Output,
    in_halves: bool,
    mut convert: impl FnMut([Vector<S, u8>; I], usize) -> [Vector<S, u8>; O],
) {
    let (src, src_rest, dst, dst_rest) = if dst.len() < O * S::BYTES {
        let (none, all) = dst.split_at_mut(0);
        (&src[..0], src, none, all)
    } else {
        let batches = (src.len() / (I * S::BYTES)).min(dst.len() / (O * S::BYTES));
        let (src, src_rest) = src.split_at(batches * I * S::BYTES);
        let (dst, dst_rest) = dst.split_at_mut(batches * O * S::BYTES);
        (src, src_rest, dst, dst_rest)
    };

    // The last batch goes first, so that a short call returns before the loop is set up.
    if !dst_rest.is_empty() {
        let batch = convert(load_short(simd, src_rest), S::BYTES - src_rest.len() / I);
        store_short(simd, batch, dst_rest);
    }

    for (src, dst) in src.chunks_exact(I * S::BYTES).zip(dst.chunks_exact_mut(O * S::BYTES)) {
        let batch = build!(|i| Vector::new(simd, raw::read(&src[i * S::BYTES..])));
        // Hardware prefetching does little for stores, which slows loops with wide registers.
        let _: [(); O] = build!(|i| if S::BYTES > 16 && (i * S::BYTES).is_multiple_of(LINE) {
            prefetch_line(dst.as_ptr().wrapping_add(i * S::BYTES + 8 * LINE));
        });
        let batch = convert(batch, 0);
        let _: [(); O] = build!(|i| {
            let (register, dst) = (batch[i].register, &mut dst[i * S::BYTES..]);
            if in_halves {
                simd.store_halves(register, dst);
            } else {
                dst.write(register);
            }
        });
    }
}

/// Loads a partial batch, padded with zeros.
#[inline(always)]
pub(crate) fn load_short<S: Simd, const N: usize>(simd: S, src: &[u8]) -> [Vector<S, u8>; N] {
    let (whole, part) = src.split_at(src.len() - src.len() % S::BYTES);
    let zeros = simd.splat(0_u8);
    let mut next = if part.is_empty() { zeros } else { simd.load_partial(part) };
    build!(|i| match whole.get(i * S::BYTES..(i + 1) * S::BYTES) {
        Some(src) => Vector::new(simd, raw::read(src)),
        None => Vector::new(simd, core::mem::replace(&mut next, zeros)),
    })
}

/// Writes all of `dst` from the start of a batch. Panics if `dst` is longer than the batch.
#[inline(always)]
pub(crate) fn store_short<S: Simd, const N: usize>(
    simd: S,
    batch: [Vector<S, u8>; N],
    dst: &mut Output,
) {
    assert!(dst.len() <= N * S::BYTES, "the output is too long for the input");
    let (whole, part) = dst.split_at_mut(dst.len() - dst.len() % S::BYTES);
    let mut next = batch[0];
    let _: [(); N] =
        build!(|i| if let Some(dst) = whole.get_mut(i * S::BYTES..(i + 1) * S::BYTES) {
            dst.write(batch[i].register);
            next = batch[(i + 1) % N];
        });
    if !part.is_empty() {
        simd.store_partial(next.register, part);
    }
}
