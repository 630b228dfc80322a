//! MXFP4, MXFP8 and NVFP4: short blocks of tiny floats, each with a scale of one byte.

use bytemuck::Pod;
use ndcast_dtype::{DType, Element};

use crate::{
    Decoder, Encoder, Error, Grid, MxRule, Recipe, Scales, Values, largest_magnitude,
    nvfp4_global_scale,
};

const MX_BLOCK: usize = 32;
const NVFP4_BLOCK: usize = 16;

/// Encodes `values` as MXFP4: `f4e2m1` codes, and an `f8e8m0` scale for each 32 by the OCP rule.
///
/// The last block may be short. For another rule, or rows that are not whole blocks, use a
/// [`Recipe`] and an [`Encoder`].
///
/// # Errors
///
/// If `T` is not `f32`, `f16` or `bf16`, a length is wrong, or a value is NaN or infinite.
pub fn encode_mxfp4<T: Element>(
    values: &[T],
    codes: &mut [u8],
    scales: &mut [u8],
) -> Result<(), Error> {
    let recipe = Recipe::mx(DType::F4E2M1, MxRule::Floor)?;
    encode(recipe, blocks(values.len(), MX_BLOCK)?, 1.0, Values::of(values), codes, scales)
}

/// Encodes `values` as MXFP8: as [`encode_mxfp4`], with `f8e4m3fn` codes.
///
/// # Errors
///
/// As for [`encode_mxfp4`].
pub fn encode_mxfp8<T: Element>(
    values: &[T],
    codes: &mut [u8],
    scales: &mut [u8],
) -> Result<(), Error> {
    let recipe = Recipe::mx(DType::F8E4M3Fn, MxRule::Floor)?;
    encode(recipe, blocks(values.len(), MX_BLOCK)?, 1.0, Values::of(values), codes, scales)
}

/// Encodes `values` as NVFP4: `f4e2m1` codes, and an `f8e4m3fn` scale for each 16. Returns the
/// global scale, which divides the decoded values, as in compressed-tensors.
///
/// ```
/// let (values, mut codes, mut scales) = ([3.0_f32, -1.0, 0.25, 0.3], [0; 2], [0; 1]);
/// let global = ndcast_quant::encode_nvfp4(&values, &mut codes, &mut scales)?;
///
/// let mut decoded = [0.0_f32; 4];
/// ndcast_quant::decode_nvfp4(&codes, &scales, global, &mut decoded)?;
/// assert_eq!((global, decoded), (896.0, [3.0, -1.0, 0.25, 0.25]));
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
///
/// # Errors
///
/// As for [`encode_mxfp4`].
pub fn encode_nvfp4<T: Element>(
    values: &[T],
    codes: &mut [u8],
    scales: &mut [u8],
) -> Result<f32, Error> {
    let (grid, values) = (blocks(values.len(), NVFP4_BLOCK)?, Values::of(values));
    let global = nvfp4_global_scale(largest_magnitude(values)?, T::DTYPE)?;
    encode(Recipe::nvfp4(global)?, grid, global, values, codes, scales).map(|()| global)
}

/// Decodes MXFP4 into all of `values`.
///
/// # Errors
///
/// If `T` is not a float of at least 16 bits, or a length is wrong.
pub fn decode_mxfp4<T: Element + Pod>(
    codes: &[u8],
    scales: &[u8],
    values: &mut [T],
) -> Result<(), Error> {
    let scales = Scales::new(blocks(values.len(), MX_BLOCK)?, Values::new(DType::F8E8M0, scales))?;
    decode(DType::F4E2M1, codes, &scales, values)
}

/// Decodes MXFP8 with `f8e4m3fn` codes into all of `values`.
///
/// # Errors
///
/// As for [`decode_mxfp4`].
pub fn decode_mxfp8<T: Element + Pod>(
    codes: &[u8],
    scales: &[u8],
    values: &mut [T],
) -> Result<(), Error> {
    let scales = Scales::new(blocks(values.len(), MX_BLOCK)?, Values::new(DType::F8E8M0, scales))?;
    decode(DType::F8E4M3Fn, codes, &scales, values)
}

/// Decodes NVFP4 into all of `values`. For a global scale that multiplies, as ModelOpt's does, use
/// a [`Decoder`] and [`Scales::global_multiplier`].
///
/// # Errors
///
/// As for [`decode_mxfp4`].
pub fn decode_nvfp4<T: Element + Pod>(
    codes: &[u8],
    scales: &[u8],
    global_divisor: f32,
    values: &mut [T],
) -> Result<(), Error> {
    let grid = blocks(values.len(), NVFP4_BLOCK)?;
    let scales = Scales::new(grid, Values::new(DType::F8E4M3Fn, scales))?;
    decode(DType::F4E2M1, codes, &scales.global_divisor(global_divisor), values)
}

fn blocks(count: usize, len: usize) -> Result<Grid, Error> {
    Grid::groups(&[count], 0, len)
}

fn encode(
    recipe: Recipe,
    grid: Grid,
    divisor: f32,
    values: Values<'_>,
    codes: &mut [u8],
    scales: &mut [u8],
) -> Result<(), Error> {
    let encoder = Encoder::new(values.dtype, recipe.code_dtype())?;
    crate::error::check_length(
        "codes",
        recipe.code_dtype().bits(),
        grid.element_count(),
        codes.len(),
    )?;
    recipe.choose(grid, values, scales)?;
    let scales = Scales::new(grid, Values::new(recipe.scale_dtype(), scales))?;
    encoder.run(&scales.global_divisor(divisor), values.bytes, codes)
}

fn decode<T: Element + Pod>(
    dtype: DType,
    codes: &[u8],
    scales: &Scales<'_>,
    values: &mut [T],
) -> Result<(), Error> {
    Decoder::new(dtype, T::DTYPE)?.run(scales, codes, bytemuck::cast_slice_mut(values)).map(drop)
}
