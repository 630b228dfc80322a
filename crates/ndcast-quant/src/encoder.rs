//! From values and scales to codes.

use core::ops::{Add, AddAssign};

use ndcast_dtype::{DType, Kind};
use ndcast_kernels::Backend;
use ndcast_kernels::internal::scaled::{self, Global, Tile};

use crate::error::{Cause, check_length, check_narrow, check_wide};
use crate::tiles::{LONG_TILE, PLAIN_LEN, Plain, SHORT_TILE, Tiles};
use crate::values::{cast, saturating, span};
use crate::{Decoder, Error, Scales, Values};

/// Turns `f32`, `f16` or `bf16` into 4- or 8-bit codes, with scales that are already chosen.
///
/// Each code is the nearest to the value divided by its stored scale, ties to even. The zero point
/// is added after rounding, and the sum saturates. With all the parts of [`Scales`], the quotient is
/// `((value − bias) · divisor) ÷ (scale · multiplier)` in `f64` arithmetic.
///
/// ```
/// use ndcast_dtype::DType;
/// use ndcast_quant::{Encoder, Grid, Scales, Values};
///
/// let scales = Scales::new(Grid::tensor(&[3])?, Values::of(&[0.5_f32]))?;
/// let (values, mut codes) = ([0.75_f32, -1.25, 9.0], [0; 2]);
/// Encoder::new(DType::F32, DType::I4)?.run(&scales, bytemuck::cast_slice(&values), &mut codes)?;
/// assert_eq!(codes, [0xe2, 0x07]); // 2, −2 and 7
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Encoder {
    from: DType,
    codes: DType,
    backend: Backend,
}

/// How far encoded values are from their sources. Those of a tensor's parts add up.
///
/// The relative RMS error is the square root of [`squared_error`](Self::squared_error) over
/// [`squared_values`](Self::squared_values).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Distortion {
    pub(crate) errors: f64,
    pub(crate) values: f64,
}

impl Distortion {
    /// The sum of the squares of each value less its code's value, both as `f32`.
    pub const fn squared_error(&self) -> f64 {
        self.errors
    }

    /// The sum of the squares of the values.
    pub const fn squared_values(&self) -> f64 {
        self.values
    }
}

impl Add for Distortion {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { errors: self.errors + other.errors, values: self.values + other.values }
    }
}

impl AddAssign for Distortion {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Encoder {
    /// An encoder from one dtype to another.
    ///
    /// # Errors
    ///
    /// If `from` is not `f32`, `f16` or `bf16`, or `codes` is not a number of 4 or 8 bits.
    pub fn new(from: DType, codes: DType) -> Result<Self, Error> {
        check_wide("values to encode", from)?;
        check_narrow(codes)?;
        Ok(Self { from, codes, backend: Backend::best() })
    }

    /// Chooses the instruction set, for tests and benchmarks. All give the same bits.
    #[must_use]
    pub const fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Encodes the values in `src` into `dst`. A spare half of the last byte is zeroed.
    ///
    /// # Errors
    ///
    /// If a buffer does not hold exactly the grid's elements; a value is NaN or infinite; a scale is
    /// zero or not finite; a bias is not finite; or a zero point is not whole, or is not 0 for codes
    /// that are floats.
    pub fn run(&self, scales: &Scales<'_>, src: &[u8], dst: &mut [u8]) -> Result<(), Error> {
        self.each_tile(scales, src, dst, LONG_TILE, |_, _, _| Ok(()))
    }

    /// As [`run`](Self::run), and measures the error.
    ///
    /// # Errors
    ///
    /// As for [`run`](Self::run).
    pub fn run_measuring(
        &self,
        scales: &Scales<'_>,
        src: &[u8],
        dst: &mut [u8],
    ) -> Result<Distortion, Error> {
        let decoder = Decoder::new(self.codes, DType::F32)?.backend(self.backend);
        let (mut values, mut decoded) = ([0.0_f32; SHORT_TILE], [0.0_f32; SHORT_TILE]);
        let mut total = Distortion::default();
        self.each_tile(scales, src, dst, SHORT_TILE, |tile, start, codes| {
            let (values, decoded) = (&mut values[..tile.len], &mut decoded[..tile.len]);
            Values::new(self.from, src).read(self.backend, start, values);
            decoder.run_tile(scales, tile, start, codes, bytemuck::cast_slice_mut(decoded))?;
            let [errors, values] = scaled::sums_of_squares(self.backend, values, decoded);
            total += Distortion { errors, values };
            Ok(())
        })?;
        Ok(total)
    }

    /// Encodes each tile, then shows `after` the tile, its start, and all of `dst`.
    fn each_tile(
        &self,
        scales: &Scales<'_>,
        src: &[u8],
        dst: &mut [u8],
        limit: usize,
        mut after: impl FnMut(&Tile<'_>, usize, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let count = scales.grid.element_count();
        check_length("values", self.from.bits(), count, src.len())?;
        check_length("codes", self.codes.bits(), count, dst.len())?;
        let Global { multiplier, divisor } = scales.global;
        let suits = scales.suit_kernels(self.codes.kind() != Kind::Float)
            && multiplier.is_normal()
            && divisor.is_normal();

        let (mut tiles, mut start) = (Tiles::new(scales, self.backend), 0);
        while start < count {
            let tile = tiles.load(start, limit);
            let values = &src[span(self.from.bits(), start, tile.len)];
            let codes = &mut dst[span(self.codes.bits(), start, tile.len)];
            if !(suits && scaled::encode(self.backend, self.from, self.codes, &tile, values, codes))
            {
                self.run_plainly(scales, start, tile.len, src, dst)?;
            }
            after(&tile, start, dst)?;
            start += tile.len;
        }
        if self.codes.bits() == 4 && count % 2 == 1 {
            dst[count / 2] &= 0xf;
        }
        Ok(())
    }

    /// Encodes `len` values from `start` on, by the formula as it is written.
    fn run_plainly(
        &self,
        scales: &Scales<'_>,
        start: usize,
        len: usize,
        src: &[u8],
        dst: &mut [u8],
    ) -> Result<(), Error> {
        let narrow = saturating(DType::F64, self.codes, self.backend);
        let (mut plain, mut values) = (Plain::new(), [0.0; PLAIN_LEN]);
        for at in (start..start + len).step_by(PLAIN_LEN) {
            let values = &mut values[..PLAIN_LEN.min(start + len - at)];
            Values::new(self.from, src).read(self.backend, at, values);
            plain.load(scales, self.backend, at, values.len());
            for (i, value) in values.iter_mut().enumerate() {
                let bias = scales.biases.map_or(0.0, |_| plain.biases[i]);
                let numbers = [*value, plain.scales[i], plain.zeros[i], bias];
                *value = self.unsaturated((at + i) as u64, numbers, scales.global)?;
            }
            let dst = &mut dst[span(self.codes.bits(), at, values.len())];
            cast(narrow, bytemuck::cast_slice(values), dst, values.len());
        }
        Ok(())
    }

    /// A number that a saturating cast turns into the element's code.
    fn unsaturated(
        &self,
        index: u64,
        [value, scale, zero, bias]: [f64; 4],
        global: Global,
    ) -> Result<f64, Error> {
        if !value.is_finite() {
            return Err(Error(Cause::NotFinite { index, value }));
        }
        let (multiplier, divisor) = (f64::from(global.multiplier), f64::from(global.divisor));
        let (is_float, step) = (self.codes.kind() == Kind::Float, scale * multiplier);
        let usable = |factor: f64| factor.is_finite() && factor != 0.0;
        let checks = [
            ("global scale", multiplier, usable(multiplier)),
            ("global scale", divisor, usable(divisor)),
            ("scale", scale, usable(step)),
            ("bias", bias, bias.is_finite()),
            (
                "zero point",
                zero,
                if is_float { zero == 0.0 } else { zero.is_finite() && round(zero) == zero },
            ),
        ];
        if let Some(&(role, value, _)) = checks.iter().find(|(.., good)| !good) {
            return Err(Error(Cause::BadScale { index, role, value }));
        }
        let quotient = (value - bias) * divisor / step;
        Ok(if is_float { quotient } else { round(quotient) + zero })
    }
}

/// Rounds to an integer, ties to even. `core` has no such method.
fn round(value: f64) -> f64 {
    // Every float from this one up is an integer.
    const WHOLE: f64 = (1_u64 << 52) as f64;
    if value.abs() < WHOLE { (value.abs() + WHOLE - WHOLE).copysign(value) } else { value }
}
