//! The list of step sequences that the loop over batches is compiled for.

use crate::Losses;
use crate::backend::{Filler, FillsOutput, Routine};
use crate::batches::{Batched, Stores, each_batch};
use crate::raw::Output;
use crate::simd::{Extensions, Simd};
use crate::steps::{Context, Params, Step, apply, gains_from, may_overlap};

/// A loop that takes each batch through some steps, in registers.
pub(crate) struct Kernel {
    pub(crate) steps: &'static [Step],
    /// The bytes that it writes for each element.
    pub(crate) output_size: usize,
    /// The loop. Its input and output must hold the same number of elements.
    pub(crate) code: Batched,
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
                    |batch| {
                        cx.in_range = false;
                        $(let batch = apply::$step(&mut cx, batch);)+
                        batch
                    },
                );
                cx.losses
            }
        }

        // SAFETY: `run` passes all of `dst` to `each_batch`.
        unsafe impl FillsOutput for Steps {}

        let (first, last) = (STEPS[0], STEPS[STEPS.len() - 1]);
        Kernel {
            steps: STEPS,
            output_size: last.output_size(),
            code: Batched {
                whole: Filler::new::<Steps>(),
                inputs: first.registers()[0],
                outputs: last.registers()[1],
                may_overlap: may_overlap(STEPS),
            },
        }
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
    BoolToU32,
    BoolToF32,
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
    MiniToF32,
    E4M3FnToBF16,
    E4M3FnToF32,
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
    BF16ToF16,
    CheckBF16ToF16,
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

/// The kernels that reverse the bytes of elements of 16, 32 and 64 bits.
pub(crate) static SWAPS: [Kernel; 3] = [kernel!(Swap16), kernel!(Swap32), kernel!(Swap64)];

/// F16C produces halves, and joining them costs a shuffle to save a store. That is slower only for
/// these kernels, which are shuffle-bound.
const fn cached_stores(steps: &[Step]) -> Stores {
    match steps {
        [Step::BF16ToF16 | Step::CheckBF16ToF16] => Stores::Halves,
        _ => Stores::Whole,
    }
}
