//! Changing byte order.

use ndcast_dtype::DType;

use crate::backend::{Filler, FillsOutput, Routine};
use crate::error::{Cause, Side, check_length};
use crate::kernel::{Stores, each_batch};
use crate::raw::{Output, Scratch};
use crate::simd::{Simd, Vector};
use crate::{Backend, Error};

/// How many bytes [`swap_bytes`] swaps at a time, through a buffer on the stack.
const SCRATCH_LEN: usize = 2048;

/// Reverses the bytes of each element, or of each part of a complex one.
///
/// ```
/// use ndcast_dtype::DType;
///
/// let mut bytes = [0x3f, 0xc0, 0x00, 0x00];
/// ndcast_kernels::swap_bytes(DType::F32, &mut bytes)?;
/// assert_eq!(f32::from_le_bytes(bytes), 1.5);
/// # Ok::<(), ndcast_kernels::Error>(())
/// ```
///
/// # Errors
///
/// If the length is not a whole number of elements.
pub fn swap_bytes(dtype: DType, bytes: &mut [u8]) -> Result<(), Error> {
    whole_elements(dtype, bytes.len())?;
    let Some(routine) = routine(dtype) else {
        return Ok(());
    };
    let mut scratch = Scratch::<SCRATCH_LEN>::new();
    for chunk in bytes.chunks_mut(SCRATCH_LEN) {
        let swapped = &mut scratch.output()[..chunk.len()];
        let (swapped, ()) = routine.fill(Backend::best(), chunk, swapped, &());
        chunk.copy_from_slice(swapped);
    }
    Ok(())
}

/// As [`swap_bytes`], from one buffer into another.
///
/// ```
/// use ndcast_dtype::DType;
///
/// let mut swapped = [0; 4];
/// ndcast_kernels::swap_bytes_into(DType::I16, &[1, 2, 3, 4], &mut swapped)?;
/// assert_eq!(swapped, [2, 1, 4, 3]);
/// # Ok::<(), ndcast_kernels::Error>(())
/// ```
///
/// # Errors
///
/// If the lengths differ, or are not a whole number of elements.
pub fn swap_bytes_into(dtype: DType, src: &[u8], dst: &mut [u8]) -> Result<(), Error> {
    check_length(Side::Target, dtype, whole_elements(dtype, src.len())?, dst.len())?;
    match routine(dtype) {
        Some(routine) => {
            routine.fill(Backend::best(), src, Output::new(dst), &());
        }
        None => dst.copy_from_slice(src),
    }
    Ok(())
}

fn whole_elements(dtype: DType, len: usize) -> Result<usize, Error> {
    match dtype.bits() as usize / 8 {
        0 => Ok(2 * len),
        size if len.is_multiple_of(size) => Ok(len / size),
        _ => Err(Error(Cause::Ragged { dtype, len })),
    }
}

fn routine(dtype: DType) -> Option<&'static Filler<(), ()>> {
    static ROUTINES: [Filler<(), ()>; 3] =
        [Filler::new::<Swap<2>>(), Filler::new::<Swap<4>>(), Filler::new::<Swap<8>>()];
    let doublings = dtype.component().bits().ilog2().checked_sub(16_u32.ilog2())?;
    Some(&ROUTINES[doublings as usize])
}

/// Reverses the bytes of each `SIZE`-byte element.
struct Swap<const SIZE: usize>;

// SAFETY: `run` passes all of `dst` to `each_batch`.
unsafe impl<const SIZE: usize> FillsOutput for Swap<SIZE> {}

impl<const SIZE: usize> Routine for Swap<SIZE> {
    type Params = ();
    type Result = ();

    #[inline(always)]
    fn run<S: Simd>(simd: S, src: &[u8], dst: &mut Output, (): &()) {
        let reversed = simd.join_lanes128(|_| core::array::from_fn(|i| (i ^ (SIZE - 1)) as u8));
        each_batch(
            simd,
            src,
            dst,
            Stores::Whole,
            #[inline(always)]
            |batch: [Vector<S, u8>; 2], _| {
                map!(batch, |x| x.with(simd.shuffle(x.register, reversed)))
            },
        );
    }
}
