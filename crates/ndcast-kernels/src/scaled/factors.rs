//! The scales, zero points and biases of one tile.

use super::batch::{Floats, fold, load};
use crate::raw;
use crate::simd::{Simd, Vector};

/// The most scales that a tile can have.
pub const FACTORS: usize = 1024;

/// One number for each scale of a tile.
pub type Factors = [f32; FACTORS];

/// A second scale, which covers the whole tensor. The other field is 1 when only one is used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Global {
    /// Multiplies a decoded value.
    pub multiplier: f32,
    /// Divides a decoded value.
    pub divisor: f32,
}

impl Global {
    /// No second scale.
    pub const NONE: Self = Self { multiplier: 1.0, divisor: 1.0 };

    /// The one factor that stands for both, rounded once.
    #[inline(always)]
    pub(super) fn ratio(self) -> f32 {
        self.multiplier / self.divisor
    }
}

/// A run of elements, in which element `i` uses entry `i >> shift` of each array.
#[derive(Clone, Copy, Debug)]
pub struct Tile<'a> {
    /// The number of elements: at least one, and at most `FACTORS << shift`.
    pub len: usize,
    /// Either 0, or at least 4 so that a register never spans two entries.
    pub shift: u32,
    /// The entries repeat after this many, as they do for rows of the same blocks. It is not 0.
    pub period: usize,
    /// The scales.
    pub scales: &'a Factors,
    /// The zero points. They are whole numbers from −128 to 255, and only integer codes have them.
    pub zeros: Option<&'a Factors>,
    /// The biases.
    pub biases: Option<&'a Factors>,
    /// The global scale.
    pub global: Global,
}

impl Tile<'_> {
    /// The entries of `factors` for the batch that starts at element `at`.
    #[inline(always)]
    pub(super) fn spread<S: Simd>(&self, simd: S, factors: &Factors, at: usize) -> Floats<S> {
        if self.shift == 0 {
            let bytes: &[u8] = bytemuck::cast_slice(&factors[at..at + S::BYTES]);
            return build!(|i| Vector::new(simd, raw::read(&bytes[i * S::BYTES..])));
        }
        // A batch of 64 elements has four, two or one entries.
        let (first, lanes) = (at >> self.shift, S::BYTES / 4);
        match self.shift {
            4 => {
                let entries = &factors[first..first + lanes / 4];
                build!(|i| Vector::new(simd, simd.splat(entries[i * lanes / 16])))
            }
            5 => {
                let entries = &factors[first..first + lanes.div_ceil(8)];
                build!(|i| Vector::new(simd, simd.splat(entries[i * lanes / 32])))
            }
            _ => [Vector::new(simd, simd.splat(factors[first])); 4],
        }
    }

    /// As [`spread`](Self::spread), for a batch that may be `paired`: its registers then hold even
    /// and odd elements in turn, and `shift` must not be 0.
    #[inline(always)]
    pub(super) fn spread_as<S: Simd>(
        &self,
        simd: S,
        paired: bool,
        factors: &Factors,
        at: usize,
    ) -> Floats<S> {
        let entries = self.spread(simd, factors, at);
        if !paired {
            return entries;
        }
        let places =
            Vector::<S, u32>::new(simd, simd.join_lanes128(|i| bytemuck::cast([i as u32; 4])));
        let [a, b] = build!(|i| match S::BYTES > 32 {
            true => entries[2 * i].replace(places.gt(1), entries[2 * i + 1]),
            false => entries[2 * i],
        });
        [a, a, b, b]
    }

    /// The number of entries before they end or repeat.
    #[inline(always)]
    pub(super) fn distinct(&self) -> usize {
        self.period.min(((self.len - 1) >> self.shift) + 1)
    }

    /// The scale of element `at`.
    #[inline(always)]
    pub(super) fn scale(&self, at: usize) -> f32 {
        self.scales[(at >> self.shift) % FACTORS]
    }

    /// Looks over the entries of `factors` that the tile uses.
    #[inline(always)]
    pub(super) fn survey<S: Simd>(&self, simd: S, factors: &Factors) -> Survey {
        let used: &[u8] = bytemuck::cast_slice(&factors[..self.distinct()]);
        let zero = Vector::<S, u32>::new(simd, simd.splat(0_u32));
        let (mut largest, mut smallest, mut bits, mut zeros) = (zero, zero - 1, zero, 0);
        for chunk in used.chunks(S::BYTES) {
            let [x] = load(simd, chunk);
            let magnitude = x.bitcast::<u32>() & 0x7fff_ffff;
            // Subtracting one sends a zero, such as the padding, to the top.
            (largest, smallest) = (largest.max(magnitude), smallest.min(magnitude - 1));
            bits = bits | x.bitcast();
            zeros += magnitude.eq(0).count();
        }
        let padding = (used.len().next_multiple_of(S::BYTES) - used.len()) / 4;
        let bits = fold(bits, |a, b| a | b);
        Survey {
            largest: f32::from_bits(fold(largest, u32::max)),
            smallest: f32::from_bits(fold(smallest, u32::min).min(0x7f7f_ffff) + 1),
            precision: 24 - (bits | 1 << 23).trailing_zeros(),
            has_zero: zeros > padding as u64,
            has_negative: bits >> 31 == 1,
        }
    }
}

/// What a kernel must know about a tile's scales to choose its arithmetic.
#[derive(Clone, Copy)]
pub(super) struct Survey {
    /// The largest magnitude; NaN if any is NaN.
    pub(super) largest: f32,
    /// The smallest magnitude but zero; infinite if there is none.
    pub(super) smallest: f32,
    /// No entry has more significant bits than this.
    pub(super) precision: u32,
    pub(super) has_zero: bool,
    pub(super) has_negative: bool,
}

impl Survey {
    /// Whether `factor`, and its product with each scale, are so far from the ends of `f32`'s range
    /// that a further product with a code of any dtype but `f8e8m0` is a normal number.
    #[inline(always)]
    pub(super) fn is_moderate(&self, factor: f32) -> bool {
        let factor = factor.abs();
        factor.is_normal() && self.smallest * factor > 1e-30 && self.largest * factor < 1e30
    }
}
