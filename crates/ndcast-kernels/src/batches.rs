//! The loop that all casts share, and the one routine that gives it a partial last batch.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use crate::backend::{Filler, FillsOutput, Routine};
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
use crate::non_temporal::Fence;
use crate::prefetch::{LINE, prefetch_line};
use crate::raw::{self, Output};
use crate::simd::{Simd, Vector};
use crate::steps::Params;
use crate::{Backend, Losses};

/// A loop over whole batches, which [`fill`](Self::fill) runs for any number of elements.
///
/// With a last batch of its own, each loop would hold its arithmetic twice, and take half as long
/// again to compile.
pub(crate) struct Batched {
    pub(crate) whole: Filler<Params, Losses>,
    /// The registers in a batch of the input, and in one of the output. Each is a power of two.
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    /// Whether batches may overlap: the loop counts nothing, and its elements are whole bytes.
    pub(crate) may_overlap: bool,
}

impl Batched {
    /// Writes all of `dst`. Returns the bytes written, and what was lost.
    #[inline]
    pub(crate) fn fill<'a>(
        &'static self,
        backend: Backend,
        src: &[u8],
        dst: &'a mut Output,
        params: &Params,
    ) -> (&'a [u8], Losses) {
        static PADDED: Filler<Padded, Losses> = Filler::new::<Padded>();

        let [src_batch, dst_batch] =
            [self.inputs, self.outputs].map(|n| n * backend.register_size());
        let [src_end, dst_end] = [src.len() & !(src_batch - 1), dst.len() & !(dst_batch - 1)];
        if src_end == src.len() && dst_end == dst.len() {
            return self.whole.fill(backend, src, dst, params);
        }
        if dst_end == 0 || !self.may_overlap {
            let padded = Padded { code: self, backend, params: *params };
            return PADDED.fill(backend, src, dst, &padded);
        }
        let [src_last, dst_last] = [src.len() - src_batch, dst.len() - dst_batch];
        self.whole.fill(backend, &src[..src_end], &mut dst[..dst_end], params);
        self.whole.fill(backend, &src[src_last..], &mut dst[dst_last..], params);
        // SAFETY: the two calls wrote the whole batches, and then the batch that ends with `dst`.
        (unsafe { dst.assume_init() }, Losses::default())
    }
}

/// Runs a loop whose last batch is partial. That batch is padded with zeros, and goes through the
/// same arithmetic as the others.
struct Padded {
    code: &'static Batched,
    backend: Backend,
    params: Params,
}

/// The registers in a batch of the widest dtype.
const WIDEST: usize = 8;

// SAFETY: `run` has a `Filler` write the whole batches of `dst`, and `store_short` the rest.
unsafe impl FillsOutput for Padded {}

impl Routine for Padded {
    type Params = Self;
    type Result = Losses;

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, job: &Self) -> Losses {
        let Self { code: &Batched { ref whole, inputs, outputs, .. }, backend, ref params } = *job;
        let batches = (src.len() >> inputs.ilog2()).min(dst.len() >> outputs.ilog2()) / S::BYTES;
        let (src, src_rest) = src.split_at(batches * inputs * S::BYTES);
        let (dst, dst_rest) = dst.split_at_mut(batches * outputs * S::BYTES);

        let padded = map!(load_short::<S, WIDEST>(simd, src_rest), |x| x.register);
        let mut results = [S::Register::zeroed(); WIDEST];
        let (padded, room) = (&padded[..inputs], &mut results[..outputs]);
        let (_, mut losses) =
            whole.fill(backend, cast_slice(padded), Output::new(cast_slice_mut(room)), params);
        store_short(simd, map!(results, |x| Vector::new(simd, x)), dst_rest);
        if losses.overflowed > 0 && params.to.min > 0.0 {
            // The target has no zero, so the padding was counted too.
            losses.overflowed -= (S::BYTES - src_rest.len() / inputs) as u64;
        }

        if batches > 0 {
            losses += whole.fill(backend, src, dst, params).1;
        }
        losses
    }
}

/// How a loop writes its registers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stores {
    Whole,
    Halves,
    /// Past the caches, on x86-64 if the output starts a cache line. Otherwise as `Whole`.
    NonTemporal,
}

/// Converts all of `src` into all of `dst`, `I` registers in and `O` out at a time. They must be the
/// same whole number of batches.
///
/// It writes every byte of `dst` or panics, whatever the lengths. The implementations of
/// [`FillsOutput`] rely on that for soundness.
#[inline(always)]
pub(crate) fn each_batch<S: Simd, const I: usize, const O: usize>(
    simd: S,
    src: &[u8],
    dst: &mut Output,
    stores: Stores,
    mut convert: impl FnMut([Vector<S, u8>; I]) -> [Vector<S, u8>; O],
) {
    assert!(dst.len() == src.len() / (I * S::BYTES) * (O * S::BYTES));

    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    let fence =
        (stores == Stores::NonTemporal && dst.as_ptr().addr().is_multiple_of(LINE)).then(|| Fence);

    for (src, dst) in src.chunks_exact(I * S::BYTES).zip(dst.chunks_exact_mut(O * S::BYTES)) {
        let registers = build!(|i| if I == 1 && O >= 4 {
            simd.load_quarters(src)
        } else {
            raw::read(&src[i * S::BYTES..])
        });
        let batch = convert(map!(registers, |x| Vector::new(simd, x)));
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
