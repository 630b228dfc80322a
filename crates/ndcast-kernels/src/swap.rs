//! Changing byte order.

use ndcast_dtype::DType;

use crate::error::{Cause, Side, check_length};
use crate::kernel::{Kernel, SWAPS};
use crate::raw::{Output, Scratch};
use crate::steps::Params;
use crate::{Backend, Error};

/// How many bytes [`swap_bytes`] swaps at a time, through a buffer on the stack.
const SCRATCH_LEN: usize = 2048;

/// Swapping reads none of them.
const PARAMS: Params = Params::new(DType::U8, DType::U8);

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
    let Some(kernel) = kernel(dtype) else {
        return Ok(());
    };
    let mut scratch = Scratch::<SCRATCH_LEN>::new();
    for chunk in bytes.chunks_mut(SCRATCH_LEN) {
        let swapped = &mut scratch.output()[..chunk.len()];
        let (swapped, _) = kernel.code.fill(Backend::best(), chunk, swapped, &PARAMS);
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
    match kernel(dtype) {
        Some(kernel) => {
            kernel.code.fill(Backend::best(), src, Output::new(dst), &PARAMS);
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

/// The kernel for a dtype, unless its parts have no more than one byte.
fn kernel(dtype: DType) -> Option<&'static Kernel> {
    let doublings = dtype.component().bits().ilog2().checked_sub(16_u32.ilog2())?;
    Some(&SWAPS[doublings as usize])
}
