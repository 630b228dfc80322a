//! The one loop, and the list of the runs of steps that get a copy of it.

use crate::Losses;
use crate::backend::{Compiled, Routine};
use crate::prefetch::{LINE, prefetch_run};
use crate::raw::{self, Access, Output};
use crate::simd::{Simd, Vector};
use crate::steps::{Context, Params, Step, apply};

/// A loop that takes each batch through some steps, in registers.
pub(crate) struct Kernel {
    pub(crate) steps: &'static [Step],
    /// The bytes that it writes for each element.
    pub(crate) output_size: usize,
    /// Writes all of its output, which must be the size that suits its input.
    pub(crate) code: Compiled<Params, Losses>,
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
                    Access { in_halves: const { stores_halves(STEPS) }, ..params.access },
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

        Kernel { steps: STEPS, output_size: STEPS[STEPS.len() - 1].output_size(), code: Compiled::new::<Steps>() }
    }};
}

macro_rules! kernels {
    ($($($step:ident)+,)*) => {
        /// Every kernel. A route takes the longest that fits its next steps, so a line here is all
        /// that it takes to fuse a pair.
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
    NonZero32 ClampToU8,
    NonZero64 Wrap64To32 ClampToU8,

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
    F32ToI32 ClampToI16,
    CheckF32 F32ToI32 ClampToI16,
    F32ToI32 ClampToI8,
    CheckF32 F32ToI32 ClampToI8,
    F32ToI32 ClampToU8,
    CheckF32 F32ToI32 ClampToU8,
    F32ToI32 ClampI32 Wrap32To16,
    CheckF32 F32ToI32 ClampI32 Wrap32To16,
    F32ToI64,
    CheckF32 F32ToI64,
    F64To32Bits,
    F64ToI64,
    F64ToU64,
}

/// F16C makes each register in two halves. Joining them takes a shuffle and spares a store, which is
/// a loss only where shuffles are what holds the loop back.
const fn stores_halves(steps: &[Step]) -> bool {
    matches!(steps, [Step::BF16ToF32 | Step::CheckBF16ToF32, Step::F32ToF16])
}

/// Converts all of `src` into all of `dst`, `I` registers in and `O` out at a time.
///
/// The last batch is filled with zeros, and `convert` is told how many. It goes through the same
/// arithmetic as the others.
#[inline(always)]
pub(crate) fn each_batch<S: Simd, const I: usize, const O: usize>(
    simd: S,
    src: &[u8],
    dst: &mut Output,
    access: Access,
    mut convert: impl FnMut([Vector<S, u8>; I], usize) -> [Vector<S, u8>; O],
) {
    let (mut src, mut src_rest, mut dst, mut dst_rest) = (&[][..], src, &mut [][..], dst);
    if dst_rest.len() >= O * S::BYTES {
        let batches = (src_rest.len() / (I * S::BYTES)).min(dst_rest.len() / (O * S::BYTES));
        (src, src_rest) = src_rest.split_at(batches * I * S::BYTES);
        (dst, dst_rest) = dst_rest.split_at_mut(batches * O * S::BYTES);
    }

    // The last batch goes first, so that a short call returns before the loop is set up.
    if !dst_rest.is_empty() {
        assert!(dst_rest.len() <= O * S::BYTES, "the output is too long for the input");
        let batch = build!(|i| {
            let register = match src_rest.get(i * S::BYTES..) {
                None | Some([]) => simd.splat(0_u8),
                Some(src) if src.len() >= S::BYTES => raw::read(src),
                Some(src) => simd.load_partial(src),
            };
            Vector::new(simd, register)
        });
        let batch = convert(batch, S::BYTES - src_rest.len() / I);
        let _: [(); O] = build!(|i| match dst_rest.get_mut(i * S::BYTES..) {
            None | Some([]) => {}
            Some(dst) if dst.len() >= S::BYTES => raw::write(batch[i].register, dst),
            Some(dst) => simd.store_partial(batch[i].register, dst),
        });
    }
    if dst.is_empty() {
        return;
    }

    let streams = access.streams && dst.as_ptr().addr().is_multiple_of(S::BYTES);
    for (src, dst) in src.chunks_exact(I * S::BYTES).zip(dst.chunks_exact_mut(O * S::BYTES)) {
        let batch = build!(|i| Vector::new(simd, raw::read(&src[i * S::BYTES..])));
        if access.far_source {
            prefetch_run(src.as_ptr().wrapping_add(16 * LINE), src.len());
        }
        let batch = convert(batch, 0);
        if streams {
            let registers = dst.as_mut_ptr().cast::<S::Register>();
            // SAFETY: the chunk is `O` aligned registers long, and whoever asked for this fences.
            let _: [(); O] =
                build!(|i| unsafe { simd.stream(batch[i].register, registers.add(i)) });
            continue;
        }
        // The processor's own prefetching serves stores badly, which shows with wide registers.
        if S::BYTES > 16 {
            prefetch_run(dst.as_ptr().wrapping_add(8 * LINE), dst.len());
        }
        let _: [(); O] = build!(|i| match (batch[i].register, &mut dst[i * S::BYTES..]) {
            (register, dst) if access.in_halves => simd.store_halves(register, dst),
            (register, dst) => raw::write(register, dst),
        });
    }
}
