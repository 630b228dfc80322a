//! From pixels to a model's input.

use bytemuck::Pod;
use ndcast_dtype::{DType, Element};

use crate::error::Cause;
use crate::{Decoder, Error, Grid, Scales, Values};

const MAX_CHANNELS: usize = 64;

/// Turns `u8` pixels into `(pixel ÷ 255 − mean) ÷ deviation`, by channel, in the same layout.
///
/// `axis` is the axis of the channels in `shape`. Each channel's formula becomes one scale and one
/// bias, each rounded to `f32`; the result is `pixel · scale + bias`, rounded once.
///
/// ```
/// // One row of two pixels, with interleaved channels.
/// let (pixels, mut input) = ([0, 255, 0, 255, 0, 0], [0.0_f32; 6]);
/// ndcast_quant::normalize_image(&pixels, &[1, 2, 3], 2, &[0.5; 3], &[0.25; 3], &mut input)?;
/// assert!(input.iter().zip([-2.0, 2.0, -2.0, 2.0, -2.0, -2.0]).all(|(a, b)| (a - b).abs() < 1e-6));
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
///
/// # Errors
///
/// If there is no such axis or it has more than 64 channels, a length does not suit the shape, or
/// `T` is not a float of at least 16 bits.
pub fn normalize_image<T: Element + Pod>(
    pixels: &[u8],
    shape: &[usize],
    axis: isize,
    means: &[f32],
    deviations: &[f32],
    dst: &mut [T],
) -> Result<(), Error> {
    let grid = Grid::axis(shape, axis)?;
    let channels = grid.scale_count();
    if channels > MAX_CHANNELS {
        return Err(Error(Cause::Shape("an image can have at most 64 channels")));
    }
    for (role, numbers) in [("means", means), ("deviations", deviations)] {
        crate::error::check_length(role, 32, channels, size_of_val(numbers))?;
    }
    let (mut scales, mut biases) = ([0.0_f32; MAX_CHANNELS], [0.0_f32; MAX_CHANNELS]);
    for i in 0..channels {
        scales[i] = (1.0 / (255.0 * f64::from(deviations[i]))) as f32;
        biases[i] = -means[i] / deviations[i];
    }
    let scales = Scales::new(grid, Values::of(&scales[..channels]))?;
    let scales = scales.biases(Values::of(&biases[..channels]))?;
    Decoder::new(DType::U8, T::DTYPE)?.run(&scales, pixels, bytemuck::cast_slice_mut(dst)).map(drop)
}
