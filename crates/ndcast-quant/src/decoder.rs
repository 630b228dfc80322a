//! From codes and scales to values.

use ndcast_dtype::DType;
use ndcast_kernels::internal::scaled::{self, Codes};
use ndcast_kernels::{Backend, Caster, Overflow};

use crate::error::{Cause, check_dtype, check_length, check_narrow};
use crate::tiles::{LONG_TILE, PLAIN_LEN, Plain, Tiles};
use crate::values::{caster, span};
use crate::{Error, Scales};

/// Turns 4- or 8-bit codes into `f32`, `f16`, `bf16` or `f64`.
///
/// Each result is the formula of [`Scales`] in `f64` arithmetic, rounded once to nearest, ties to
/// even. Four-bit codes pack two to a byte, the first in the low half, with no padding between rows.
///
/// ```
/// use ndcast_dtype::{DType, f16};
/// use ndcast_kernels::Overflow;
/// use ndcast_quant::{Decoder, Grid, Scales, Values};
///
/// let scales = Scales::new(Grid::tensor(&[2])?, Values::of(&[1000.0_f32]))?;
/// let decoder = Decoder::new(DType::I8, DType::F16)?.overflow(Overflow::Saturate);
/// let mut values = [f16::ZERO; 2];
/// let overflowed = decoder.run_counting(&scales, &[3, 100], bytemuck::cast_slice_mut(&mut values))?;
/// assert_eq!((values, overflowed), ([f16::from_f32(3000.0), f16::MAX], 1));
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Decoder<'a> {
    codes: Codes<'a>,
    to: DType,
    overflow: Overflow,
    backend: Backend,
}

impl<'a> Decoder<'a> {
    /// A decoder for codes of a dtype.
    ///
    /// # Errors
    ///
    /// If `codes` is not a number of 4 or 8 bits, or `to` is not a float of at least 16.
    pub fn new(codes: DType, to: DType) -> Result<Self, Error> {
        check_narrow(codes)?;
        Self::with_codes(Codes::of(codes), to)
    }

    /// A decoder for codes that index a table: 16 values for 4-bit codes, or 256 for 8-bit ones.
    ///
    /// # Errors
    ///
    /// If the table has another length, or `to` is not a float of at least 16 bits.
    pub fn with_codebook(codebook: &'a [f32], to: DType) -> Result<Self, Error> {
        Self::with_codes(Codes::codebook(codebook), to)
    }

    fn with_codes(codes: Option<Codes<'a>>, to: DType) -> Result<Self, Error> {
        let codes =
            codes.ok_or(Error(Cause::Unsupported("a codebook must have 16 or 256 values")))?;
        check_target(to)?;
        Ok(Self { codes, to, overflow: Overflow::Native, backend: Backend::best() })
    }

    /// Sets what becomes of a finite value that the target cannot hold. The default is infinity.
    #[must_use]
    pub const fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow, ..self }
    }

    /// Chooses the instruction set, for tests and benchmarks. All give the same bits.
    #[must_use]
    pub const fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Decodes the codes in `src` into `dst`.
    ///
    /// # Errors
    ///
    /// If a buffer does not hold exactly the grid's elements, or a value is out of range under
    /// [`Overflow::Error`].
    pub fn run(&self, scales: &Scales<'_>, src: &[u8], dst: &mut [u8]) -> Result<(), Error> {
        self.run_counting(scales, src, dst).map(drop)
    }

    /// As [`run`](Self::run), and returns how many values overflowed the target.
    ///
    /// # Errors
    ///
    /// As for `run`.
    pub fn run_counting(
        &self,
        scales: &Scales<'_>,
        src: &[u8],
        dst: &mut [u8],
    ) -> Result<u64, Error> {
        let count = scales.grid.element_count();
        check_length("codes", self.bits(), count, src.len())?;
        check_length("decoded values", self.to.bits(), count, dst.len())?;
        let mut tiles = Tiles::new(scales, self.backend);
        let (mut start, mut overflowed) = (0, 0);
        while start < count {
            let tile = tiles.load(start, LONG_TILE);
            let dst = &mut dst[span(self.to.bits(), start, tile.len)];
            overflowed += self.run_tile(scales, &tile, start, src, dst)?;
            start += tile.len;
        }
        Ok(overflowed)
    }

    /// Decodes the tile at `start`. `src` holds the whole tensor, and `dst` only the tile.
    pub(crate) fn run_tile(
        &self,
        scales: &Scales<'_>,
        tile: &scaled::Tile<'_>,
        start: usize,
        src: &[u8],
        dst: &mut [u8],
    ) -> Result<u64, Error> {
        let codes = &src[span(self.bits(), start, tile.len)];
        if scales.suit_kernels(self.codes.are_integers())
            && scaled::decode(self.backend, &self.codes, self.to, tile, codes, dst)
        {
            return Ok(0);
        }
        self.run_plainly(scales, start, src, dst)
    }

    /// Fills `dst` with the values from `start` on, by the formula as it is written.
    fn run_plainly(
        &self,
        scales: &Scales<'_>,
        mut start: usize,
        src: &[u8],
        dst: &mut [u8],
    ) -> Result<u64, Error> {
        let (table, size) = (self.codes.values(), self.to.bits() as usize / 8);
        let (multiplier, divisor) =
            (f64::from(scales.global.multiplier), f64::from(scales.global.divisor));
        let narrowing = Narrowing::new(self.to, self.overflow, self.backend);
        let (mut plain, mut values, mut overflowed) = (Plain::new(), [0.0; PLAIN_LEN], 0);
        for dst in dst.chunks_mut(PLAIN_LEN * size) {
            let values = &mut values[..dst.len() / size];
            plain.load(scales, self.backend, start, values.len());
            for (value, index) in values.iter_mut().zip(start..) {
                let code = match self.bits() {
                    4 => src[index / 2] >> (index % 2 * 4) & 0xf,
                    _ => src[index],
                };
                *value = f64::from(table[usize::from(code)]);
            }
            for (i, value) in values.iter_mut().enumerate() {
                let product = (*value - plain.zeros[i]) * plain.scales[i];
                let scaled = if divisor == 1.0 {
                    product * multiplier
                } else {
                    product * multiplier / divisor
                };
                *value = scaled + plain.biases[i];
            }
            overflowed += narrowing.run(values, start, dst)?;
            start += values.len();
        }
        Ok(overflowed)
    }

    fn bits(&self) -> u32 {
        self.codes.values().len().ilog2()
    }
}

/// Refuses a dtype that values cannot be decoded to.
pub(crate) fn check_target(to: DType) -> Result<(), Error> {
    let wide = matches!(to, DType::F32 | DType::F16 | DType::BF16 | DType::F64);
    check_dtype("decoded values", to, wide, "f32, f16, bf16 or f64")
}

/// The last step of decoding without a kernel: from `f64` to the target.
pub(crate) struct Narrowing(Caster);

impl Narrowing {
    pub(crate) fn new(to: DType, overflow: Overflow, backend: Backend) -> Self {
        Self(caster(DType::F64, to, backend).overflow(overflow))
    }

    /// Writes `values`, the first of which has the index `start`. Returns how many overflowed.
    pub(crate) fn run(
        &self,
        values: &mut [f64],
        start: usize,
        dst: &mut [u8],
    ) -> Result<u64, Error> {
        for value in &mut *values {
            // CPUs differ in the sign of a NaN that they make.
            *value = if value.is_nan() { f64::from_bits(0xfff << 51) } else { *value };
        }
        let losses = self.0.run_counting(bytemuck::cast_slice(values), dst, values.len());
        losses.map(|losses| losses.overflowed()).map_err(|error| {
            let i = error.index().expect("the lengths were checked") as usize;
            Error(Cause::OutOfRange {
                index: (start + i) as u64,
                value: values[i],
                to: self.0.target(),
            })
        })
    }
}
