//! The loop that all casts share, and the list of step sequences that it is instantiated for.

use crate::Losses;
use crate::backend::{Filler, FillsOutput, Routine};
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
use crate::non_temporal::Fence;
use crate::prefetch::{LINE, prefetch_line};
use crate::raw::{self, Output};
use crate::simd::{Extensions, Simd, Vector};
use crate::steps::{Context, Params, Step, apply, gains_from};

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

            const GAINS_FROM: Extensions = gains_from(STEPS);

            #[inline(always)]
            fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, params: &Params) -> Losses {
                let mut cx = Context::new(*params);
                each_batch(
                    simd,
                    src,
                    dst,
                    if params.streams { Stores::NonTemporal } else { const { cached_stores(STEPS) } },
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
    U8ToU32 U32ToU64,
    I8ToI32 I32ToI64,
    U16ToU32 U32ToU64,
    I16ToI32 I32ToI64,
    Wrap16To8,
    Wrap32To16,
    Wrap32To16 Wrap16To8,
    Wrap64To32,
    Wrap64To32 Wrap32To16,
    Wrap64To32 Wrap32To16 Wrap16To8,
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
    I64ToF32,
    U64ToF32,
    U8ToU32 I32ToF64,
    I8ToI32 I32ToF64,
    U16ToU32 I32ToF64,
    I16ToI32 I32ToF64,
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
    BF16ToMini,
    CheckBF16 BF16ToMini,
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

/// How a loop writes its registers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stores {
    Whole,
    Halves,
    /// Past the caches, on x86-64 if the output starts a cache line. Otherwise as `Whole`.
    NonTemporal,
}

/// F16C produces halves, and joining them costs a shuffle to save a store. That is slower only for
/// these kernels, which are shuffle-bound.
const fn cached_stores(steps: &[Step]) -> Stores {
    match steps {
        [Step::BF16ToF32 | Step::CheckBF16ToF32, Step::F32ToF16] => Stores::Halves,
        _ => Stores::Whole,
    }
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
    stores: Stores,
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

    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    let fence =
        (stores == Stores::NonTemporal && dst.as_ptr().addr().is_multiple_of(LINE)).then(|| Fence);

    for (src, dst) in src.chunks_exact(I * S::BYTES).zip(dst.chunks_exact_mut(O * S::BYTES)) {
        let batch = convert(build!(|i| Vector::new(simd, raw::read(&src[i * S::BYTES..]))), 0);
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        if fence.is_some() {
            let _: [(); O] = build!(|i| {
                let dst = dst[i * S::BYTES..][..S::BYTES].as_mut_ptr();
                // SAFETY: the slice is one register long, and a whole number of registers from the
                // start of a cache line. Nothing touches it again before `fence` is dropped.
                unsafe { simd.stream(batch[i].register, dst.cast()) };
            });
            continue;
        }
        let _: [(); O] = build!(|i| {
            // Hardware prefetching does little for stores, which slows loops with wide registers.
            if S::BYTES > 16 && (i * S::BYTES).is_multiple_of(LINE) {
                prefetch_line(dst.as_ptr().wrapping_add(i * S::BYTES + 8 * LINE));
            }
            let (register, dst) = (batch[i].register, &mut dst[i * S::BYTES..]);
            if stores == Stores::Halves {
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
