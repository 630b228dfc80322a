//! ONNX's linear quantisation.

use bytemuck::Pod;
use ndcast_dtype::{DType, Element};

use crate::{Decoder, Encoder, Error, Grid, Scales, Values};

/// ONNX's `QuantizeLinear`: `y = saturate(round(x ÷ scale) + zero_point)`.
///
/// `grid` says whether there is a scale for the tensor, an axis or blocks. `y` gets the zero
/// points' dtype, or `u8` if there are none. The division is exact, where ONNX rounds it to the
/// scale's dtype.
///
/// ```
/// use ndcast_quant::{Grid, Values, quantize_linear};
///
/// let (x, mut y) = ([0.0_f32, 2.0, 3.0, 1000.0, -254.0, -1000.0], [0; 6]);
/// let (scale, zero_point) = (Values::of(&[2.0_f32]), Values::of(&[128_u8]));
/// quantize_linear(&x, Grid::tensor(&[6])?, scale, Some(zero_point), &mut y)?;
/// assert_eq!(y, [128, 129, 130, 255, 1, 0]);
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Scales::new`], [`Encoder::new`] and [`Encoder::run`].
pub fn quantize_linear<T: Element>(
    x: &[T],
    grid: Grid,
    scale: Values<'_>,
    zero_point: Option<Values<'_>>,
    y: &mut [u8],
) -> Result<(), Error> {
    let codes = zero_point.map_or(DType::U8, |zeros| zeros.dtype);
    Encoder::new(T::DTYPE, codes)?.run(
        &scales(grid, scale, zero_point)?,
        bytemuck::cast_slice(x),
        y,
    )
}

/// ONNX's `DequantizeLinear`: `y = (x − zero_point) · scale`, rounded once.
///
/// ```
/// use ndcast_quant::{Grid, Values, dequantize_linear};
///
/// let (x, mut y) = (Values::of(&[0_u8, 3, 128, 255]), [0.0_f32; 4]);
/// let (scale, zero_point) = (Values::of(&[2.0_f32]), Values::of(&[128_u8]));
/// dequantize_linear(x, Grid::tensor(&[4])?, scale, Some(zero_point), &mut y)?;
/// assert_eq!(y, [-256.0, -250.0, 0.0, 254.0]);
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
///
/// # Errors
///
/// As for [`Scales::new`], [`Decoder::new`] and [`Decoder::run`].
pub fn dequantize_linear<T: Element + Pod>(
    x: Values<'_>,
    grid: Grid,
    scale: Values<'_>,
    zero_point: Option<Values<'_>>,
    y: &mut [T],
) -> Result<(), Error> {
    let scales = scales(grid, scale, zero_point)?;
    Decoder::new(x.dtype, T::DTYPE)?.run(&scales, x.bytes, bytemuck::cast_slice_mut(y)).map(drop)
}

fn scales<'a>(
    grid: Grid,
    scale: Values<'a>,
    zero_point: Option<Values<'a>>,
) -> Result<Scales<'a>, Error> {
    let scales = Scales::new(grid, scale)?;
    let Some(zeros) = zero_point else {
        return Ok(scales);
    };
    let with_zeros = scales.zero_points(zeros)?;
    // Models often give zero points of 0 only to name the dtype, and the kernels gain without them.
    Ok(if zeros.bytes.iter().all(|&byte| byte == 0) && zeros.dtype.min() <= 0.0 {
        scales
    } else {
        with_zeros
    })
}
