//! The numbers that turn codes into values.

use ndcast_dtype::{DType, Kind};
use ndcast_kernels::internal::scaled::Global;

use crate::error::{check_dtype, check_length};
use crate::{Error, Grid, Values};

/// A tensor's scales, with whatever goes with them. A code `q` stands for
///
/// ```text
/// (q − zero point) · scale · global multiplier ÷ global divisor + bias
/// ```
///
/// in `f64` arithmetic, from left to right. A part that is not given is left out, so zeros keep
/// their signs.
///
/// ```
/// use ndcast_quant::{Grid, Scales, Values};
///
/// let scales = Scales::new(Grid::axis(&[2, 64], 0)?, Values::of(&[0.5_f32, 0.25]))?
///     .zero_points(Values::of(&[128_u8, 120]))?;
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Scales<'a> {
    pub(crate) grid: Grid,
    pub(crate) scales: Values<'a>,
    pub(crate) zeros: Option<Values<'a>>,
    pub(crate) biases: Option<Values<'a>>,
    pub(crate) global: Global,
}

impl<'a> Scales<'a> {
    /// One scale for each block of `grid`.
    ///
    /// # Errors
    ///
    /// If the scales are not floats, or their number is not the grid's.
    pub fn new(grid: Grid, scales: Values<'a>) -> Result<Self, Error> {
        check_floats("scales", grid, scales)?;
        Ok(Self { grid, scales, zeros: None, biases: None, global: Global::NONE })
    }

    /// Adds a zero point for each scale. They may be integers or floats, of any size.
    ///
    /// # Errors
    ///
    /// If they are not real numbers, or their number is not the grid's.
    pub fn zero_points(self, zeros: Values<'a>) -> Result<Self, Error> {
        let real = matches!(zeros.dtype.kind(), Kind::Signed | Kind::Unsigned | Kind::Float);
        check_dtype("zero points", zeros.dtype, real, "an integer or a float")?;
        check_length(
            "zero points",
            zeros.dtype.bits(),
            self.grid.scale_count(),
            zeros.bytes.len(),
        )?;
        Ok(Self { zeros: Some(zeros), ..self })
    }

    /// Adds a bias for each scale.
    ///
    /// # Errors
    ///
    /// If they are not floats, or their number is not the grid's.
    pub fn biases(self, biases: Values<'a>) -> Result<Self, Error> {
        check_floats("biases", self.grid, biases)?;
        Ok(Self { biases: Some(biases), ..self })
    }

    /// Sets a second scale for the whole tensor, which multiplies each decoded value.
    #[must_use]
    pub const fn global_multiplier(mut self, multiplier: f32) -> Self {
        self.global.multiplier = multiplier;
        self
    }

    /// Sets a second scale for the whole tensor, which divides each decoded value.
    #[must_use]
    pub const fn global_divisor(mut self, divisor: f32) -> Self {
        self.global.divisor = divisor;
        self
    }

    /// Whether the kernels can take these: all as `f32`, and zero points only as small integers.
    pub(crate) fn suit_kernels(&self, integer_codes: bool) -> bool {
        let small =
            |zeros: Values<'_>| zeros.dtype.bits() <= 8 && zeros.dtype.kind() != Kind::Float;
        self.scales.dtype != DType::F64
            && self.biases.is_none_or(|biases| biases.dtype != DType::F64)
            && self.zeros.is_none_or(|zeros| integer_codes && small(zeros))
    }
}

fn check_floats(role: &'static str, grid: Grid, values: Values<'_>) -> Result<(), Error> {
    check_dtype(role, values.dtype, values.dtype.kind() == Kind::Float, "a float")?;
    check_length(role, values.dtype.bits(), grid.scale_count(), values.bytes.len())
}
