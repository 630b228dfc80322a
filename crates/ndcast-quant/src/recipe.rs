//! Choosing scales, as the libraries that write each convention do.

use ndcast_dtype::{DType, Kind};
use ndcast_kernels::Backend;
use ndcast_kernels::internal::scaled::Side;

use crate::error::{Cause, check_dtype, check_length, check_narrow, check_wide};
use crate::peaks::{self, WINDOW};
use crate::values::{cast, saturating, span};
use crate::{Error, Grid, Values};

/// A way to choose each scale from the values that it covers.
///
/// A chosen scale is finite and positive, for a block of zeros too. Below, `a` is the largest
/// magnitude under a scale. The arithmetic is `f32`, and `T(x)` rounds to the scale's dtype.
///
/// ```
/// use ndcast_dtype::DType;
/// use ndcast_quant::{Grid, MxRule, Recipe, Values};
///
/// let (weights, mut scales) = ([0.1_f32, -13.0, 0.0, 0.0], [0; 2]);
/// let recipe = Recipe::mx(DType::F4E2M1, MxRule::Floor)?;
/// recipe.choose(Grid::groups(&[4], 0, 2)?, Values::of(&weights), &mut scales)?;
/// assert_eq!(scales, [128, 0]); // 2¹ and 2⁻¹²⁷
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub(crate) rule: Rule,
    codes: DType,
    scale: DType,
    pub(crate) backend: Backend,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule {
    Symmetric,
    Reciprocal,
    Mx(MxRule),
    Nvfp4 { divisor: f32 },
}

/// How a power-of-two scale follows from the largest magnitude `a`. `e` is the exponent of the
/// largest code: 2 for `f4e2m1`, and 8 for `f8e4m3fn`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MxRule {
    /// `⌊log₂ a⌋ − e`, as in the OCP specification. The largest values may saturate.
    Floor,
    /// As `Floor`, plus 1 if the significand of `a` is 1.75 or more, as in compressed-tensors.
    Nearest,
    /// `⌈log₂(a ÷ the largest code)⌉`, as in ModelOpt. Nothing saturates.
    Ceiling,
}

impl Recipe {
    /// compressed-tensors' rule for fp8 and symmetric integers: `T(a ÷ D)`, or the scale dtype's
    /// epsilon if that is 0. `D` is half the codes' range: 448 for `f8e4m3fn`, 127.5 for `i8` and 7.5
    /// for `i4`. That library stores scales in the weight's dtype.
    ///
    /// # Errors
    ///
    /// If `codes` is not a number of 4 or 8 bits, or `scale` is not `f32`, `f16` or `bf16`.
    pub fn symmetric(codes: DType, scale: DType) -> Result<Self, Error> {
        check_narrow(codes)?;
        check_wide("scales", scale)?;
        Ok(Self::new(Rule::Symmetric, codes, scale))
    }

    /// The rule of DeepSeek's block fp8, as transformers has it: `1 ÷ ((1 ÷ a) · 448)`, or 1 if `a`
    /// is 0. The codes are `f8e4m3fn`. An `f8e8m0` scale is rounded up to a power of two.
    ///
    /// # Errors
    ///
    /// If `scale` is not `f32` or `f8e8m0`.
    pub fn block_fp8(scale: DType) -> Result<Self, Error> {
        check_dtype("scales", scale, matches!(scale, DType::F32 | DType::F8E8M0), "f32 or f8e8m0")?;
        Ok(Self::new(Rule::Reciprocal, DType::F8E4M3Fn, scale))
    }

    /// Powers of two, stored as `f8e8m0`, for MXFP4 and MXFP8. A block of zeros gets the smallest.
    ///
    /// # Errors
    ///
    /// If `codes` is not a signed float of 4 or 8 bits.
    pub fn mx(codes: DType, rule: MxRule) -> Result<Self, Error> {
        let allowed = codes.bits() <= 8 && codes.kind() == Kind::Float && codes.min() < 0.0;
        check_dtype("codes", codes, allowed, "a signed float of 4 or 8 bits")?;
        Ok(Self::new(Rule::Mx(rule), codes, DType::F8E8M0))
    }

    /// compressed-tensors' rule for NVFP4: `global · (a ÷ 6)` as `f8e4m3fn`, saturated, or 0.125 if
    /// that is 0. The quotient is rounded to the values' dtype. The codes are `f4e2m1`.
    ///
    /// `global` comes from [`nvfp4_global_scale`], and is the tensor's
    /// [`global_divisor`](crate::Scales::global_divisor).
    ///
    /// # Errors
    ///
    /// If `global` is not finite and positive.
    pub fn nvfp4(global: f32) -> Result<Self, Error> {
        if !(global.is_finite() && global > 0.0) {
            return Err(Error(Cause::Unsupported("a global scale must be finite and positive")));
        }
        Ok(Self::new(Rule::Nvfp4 { divisor: global }, DType::F4E2M1, DType::F8E4M3Fn))
    }

    fn new(rule: Rule, codes: DType, scale: DType) -> Self {
        Self { rule, codes, scale, backend: Backend::best() }
    }

    /// Chooses the instruction set, for tests and benchmarks. All give the same bits.
    #[must_use]
    pub const fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The dtype of the codes that the scales are for.
    pub const fn code_dtype(&self) -> DType {
        self.codes
    }

    /// The dtype of the scales.
    pub const fn scale_dtype(&self) -> DType {
        self.scale
    }

    /// Writes a scale for each block of `grid` to `scales`.
    ///
    /// # Errors
    ///
    /// If the values are not `f32`, `f16` or `bf16`, a length is not the grid's, or a value is NaN
    /// or infinite.
    pub fn choose(&self, grid: Grid, values: Values<'_>, scales: &mut [u8]) -> Result<(), Error> {
        self.check(grid, values, scales)?;
        let mut buffer = [0.0; WINDOW];
        for first in (0..grid.scale_count()).step_by(WINDOW) {
            let peaks = &mut buffer[..WINDOW.min(grid.scale_count() - first)];
            peaks::find(grid, values, self.backend, Side::Both, first, peaks)?;
            self.apply(
                values.dtype,
                peaks,
                &mut scales[span(self.scale.bits(), first, peaks.len())],
            );
        }
        Ok(())
    }

    /// Writes the one scale for values of `dtype` whose largest magnitude is `largest`.
    ///
    /// # Errors
    ///
    /// If `dtype` is not `f32`, `f16` or `bf16`, `scale` is not one element long, or `largest` is
    /// NaN or infinite.
    pub fn choose_for(&self, largest: f32, dtype: DType, scale: &mut [u8]) -> Result<(), Error> {
        check_wide("values to encode", dtype)?;
        check_length("scales", self.scale.bits(), 1, scale.len())?;
        self.apply(dtype, &mut [finite_magnitude(largest)?], scale);
        Ok(())
    }

    /// Writes a scale and a zero point for each block, so that the codes span the block's range.
    /// This is compressed-tensors' asymmetric rule. The zero points have the codes' dtype.
    ///
    /// The range from `low` to `high` is widened to include 0. The scale is
    /// `T(T(high − low) ÷ the number of steps)`, or epsilon if that is 0, and the zero point is
    /// `T(the lowest code − T(low ÷ scale))`, rounded and saturated. A block of zeros has the zero
    /// point 0.
    ///
    /// # Errors
    ///
    /// As for [`choose`](Self::choose), and if the recipe is not [`symmetric`](Self::symmetric) with
    /// integer codes.
    pub fn choose_with_zero_points(
        &self,
        grid: Grid,
        values: Values<'_>,
        scales: &mut [u8],
        zero_points: &mut [u8],
    ) -> Result<(), Error> {
        let integers = self.codes.kind() != Kind::Float;
        check_dtype("codes with zero points", self.codes, integers, "an integer")?;
        self.check(grid, values, scales)?;
        check_length("zero points", self.codes.bits(), grid.scale_count(), zero_points.len())?;
        let (lowest, steps) =
            (self.codes.min() as f32, (self.codes.max() - self.codes.min()) as f32);
        let (mut above, mut below, mut zeros) = ([0.0; WINDOW], [0.0; WINDOW], [0.0; WINDOW]);
        for first in (0..grid.scale_count()).step_by(WINDOW) {
            let len = WINDOW.min(grid.scale_count() - first);
            let (above, below, zeros) = (&mut above[..len], &mut below[..len], &mut zeros[..len]);
            peaks::find(grid, values, self.backend, Side::Positive, first, above)?;
            peaks::find(grid, values, self.backend, Side::Negative, first, below)?;

            let chosen = &mut *zeros;
            for i in 0..len {
                chosen[i] = (above[i] + below[i]).min(f32::MAX);
            }
            round_to(self.scale, chosen, self.backend);
            self.divide(chosen, steps, &mut scales[span(self.scale.bits(), first, len)]);

            for i in 0..len {
                zeros[i] = below[i] / zeros[i];
            }
            round_to(self.scale, zeros, self.backend);
            for i in 0..len {
                zeros[i] = if above[i] + below[i] == 0.0 { 0.0 } else { lowest + zeros[i] };
            }
            round_to(self.scale, zeros, self.backend);
            let dst = &mut zero_points[span(self.codes.bits(), first, len)];
            store(zeros, self.codes, dst, self.backend);
        }
        Ok(())
    }

    fn check(&self, grid: Grid, values: Values<'_>, scales: &[u8]) -> Result<(), Error> {
        check_wide("values to encode", values.dtype)?;
        check_length("values", values.dtype.bits(), grid.element_count(), values.bytes.len())?;
        check_length("scales", self.scale.bits(), grid.scale_count(), scales.len())
    }

    /// Writes the scale for each of `peaks`, and spoils those. The compiler vectorises these loops.
    fn apply(&self, from: DType, peaks: &mut [f32], dst: &mut [u8]) {
        let largest_code = self.codes.max() as f32;
        match self.rule {
            Rule::Symmetric => {
                self.divide(peaks, (largest_code - self.codes.min() as f32) / 2.0, dst);
            }
            Rule::Reciprocal => {
                for peak in &mut *peaks {
                    let scale = (1.0 / (1.0 / *peak * largest_code)).max(f32::MIN_POSITIVE);
                    *peak = if *peak == 0.0 { 1.0 } else { scale };
                }
                match self.scale {
                    DType::F8E8M0 => store_exponents(peaks, MANTISSA, 0, dst),
                    _ => store(peaks, self.scale, dst, self.backend),
                }
            }
            Rule::Mx(rule) => {
                let carry = match rule {
                    MxRule::Floor => 0,
                    MxRule::Nearest => 1 << 21,
                    MxRule::Ceiling => MANTISSA - (largest_code.to_bits() & MANTISSA),
                };
                store_exponents(peaks, carry, (largest_code.to_bits() >> 23) as i16 - 127, dst);
            }
            Rule::Nvfp4 { divisor } => {
                for peak in &mut *peaks {
                    *peak /= largest_code;
                }
                round_to(from, peaks, self.backend);
                for peak in &mut *peaks {
                    *peak *= divisor;
                }
                store(peaks, self.scale, dst, self.backend);
                for scale in dst {
                    // This code is 0.125.
                    *scale = if *scale == 0 { 0x20 } else { *scale };
                }
            }
        }
    }

    /// Turns each of `spans` into the scale `T(span ÷ divisor)` or epsilon, and stores it.
    fn divide(&self, spans: &mut [f32], divisor: f32, dst: &mut [u8]) {
        for span in &mut *spans {
            *span /= divisor;
        }
        round_to(self.scale, spans, self.backend);
        let epsilon = 2.0 / (1_u32 << self.scale.precision()) as f32;
        for scale in &mut *spans {
            *scale = if *scale == 0.0 { epsilon } else { *scale };
        }
        store(spans, self.scale, dst, self.backend);
    }
}

/// NVFP4's global scale for values of `dtype` whose largest magnitude is `largest`, as
/// compressed-tensors chooses it. It divides the decoded values.
///
/// It is `(1 ÷ largest) · 2688`, with both steps rounded to `dtype`, or 1 if `largest` is 0. If
/// `dtype` cannot hold that, the steps are rounded to `f32`, and saturate.
///
/// ```
/// use ndcast_dtype::DType;
///
/// assert_eq!(ndcast_quant::nvfp4_global_scale(0.5, DType::BF16)?, 5376.0);
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
///
/// # Errors
///
/// If `dtype` is not `f32`, `f16` or `bf16`, or `largest` is NaN or infinite.
pub fn nvfp4_global_scale(largest: f32, dtype: DType) -> Result<f32, Error> {
    /// The largest scale times the largest code.
    const REACH: f32 = 448.0 * 6.0;

    check_wide("values to encode", dtype)?;
    let largest = finite_magnitude(largest)?;
    if largest == 0.0 {
        return Ok(1.0);
    }
    let mut global = [1.0 / largest];
    round_to(dtype, &mut global, Backend::best());
    global[0] *= REACH;
    if global[0] == 0.0 || f64::from(global[0]) > dtype.max() {
        return Ok((1.0 / largest * REACH).min(f32::MAX));
    }
    round_to(dtype, &mut global, Backend::best());
    Ok(global[0])
}

/// The mantissa bits of an `f32`.
const MANTISSA: u32 = (1 << 23) - 1;

fn finite_magnitude(value: f32) -> Result<f32, Error> {
    match value.is_finite() {
        true => Ok(value.abs()),
        false => Err(Error(Cause::Unsupported("the largest magnitude must be finite"))),
    }
}

/// Writes `values` as `dtype`, rounded to nearest and saturated.
pub(crate) fn store(values: &[f32], dtype: DType, dst: &mut [u8], backend: Backend) {
    cast(saturating(DType::F32, dtype, backend), bytemuck::cast_slice(values), dst, values.len());
}

/// Rounds at most a [`WINDOW`] of values to `f32`, `f16` or `bf16`, in place.
fn round_to(dtype: DType, values: &mut [f32], backend: Backend) {
    if dtype != DType::F32 {
        let narrow = &mut [0; 2 * WINDOW][..2 * values.len()];
        store(values, dtype, narrow, backend);
        Values::new(dtype, narrow).read(backend, 0, values);
    }
}

/// Writes each value's exponent as `f8e8m0`, less `offset`. Adding `carry` to the bits first decides
/// from which significand on the exponent is rounded up.
fn store_exponents(values: &[f32], carry: u32, offset: i16, dst: &mut [u8]) {
    for (value, code) in values.iter().zip(dst) {
        *code = (((value.to_bits() + carry) >> 23) as i16 - offset).clamp(0, 254) as u8;
    }
}
