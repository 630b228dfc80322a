//! What values a tensor holds, and what narrower dtypes would hold them too.

use std::ops::{Range, RangeInclusive};

use ndcast_dtype::{DType, Kind};
use ndcast_kernels::{Caster, Overflow};

use super::values::{Chunks, Reals};
use crate::blocks::{Pool, byte_len};
use crate::checkpoint::Checkpoint;
use crate::error::Result;

/// The histogram's edges are 2⁻²⁴, 2⁻²⁰, … 2¹⁶, which span the range of `f16`.
const FIRST_EDGE: i32 = -24;
const EDGE_STEP: i32 = 4;
const BINS: usize = 12;

/// A summary of one tensor's values, made by [`Checkpoint::stats`].
///
/// The two parts of a complex element count as two values.
#[derive(Clone, Debug)]
pub struct Stats {
    range: (f64, f64),
    long_range: Option<(i128, i128)>,
    integers: bool,
    zeros: u64,
    nans: u64,
    infinities: u64,
    bins: [u64; BINS],
    narrower: Vec<Candidate>,
}

/// A narrower dtype that has held every value so far.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    dtype: DType,
    exact: bool,
}

impl Checkpoint<'_> {
    /// Reads a tensor, in fixed memory, and sums up its values.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    /// use ndcast_io::Checkpoint;
    /// use ndcast_shape::Shape;
    /// use ndcast_tensor::TensorView;
    ///
    /// let w = TensorView::from_slice(Shape::new([3])?, &[0.1_f32, -1e5, f32::NAN])?;
    /// let stats = Checkpoint::from_tensors([("w", w)])?.stats("w")?;
    /// assert_eq!(*stats.range().unwrap().start(), -1e5);
    /// assert_eq!(stats.nan_count(), 1);
    /// assert_eq!(stats.fits().collect::<Vec<_>>(), [DType::BF16]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be read.
    pub fn stats(&self, key: &str) -> Result<Stats> {
        let elements = self.values_as(self.find(key)?, None)?;
        let mut stats = Stats::new(elements.dtype());
        let (pool, mut wide) = (Pool::default(), Vec::new());
        let mut chunks = Chunks::new(&*elements, &pool);
        while let Some(reals) = chunks.next()? {
            stats.tally(reals.widen(&mut wide)?);
            for value in reals.long_integers() {
                let (min, max) = stats.long_range.unwrap_or((value, value));
                stats.long_range = Some((min.min(value), max.max(value)));
            }
            stats.narrower.retain_mut(|candidate| candidate.holds(reals, &pool));
        }
        Ok(stats)
    }
}

impl Stats {
    fn new(dtype: DType) -> Self {
        let is_integer = |dtype: DType| matches!(dtype.kind(), Kind::Signed | Kind::Unsigned);
        let alike =
            |other: DType| other.kind() == dtype.kind() || (is_integer(other) && is_integer(dtype));
        let mut narrower: Vec<_> = (DType::ALL.iter().copied())
            .filter(|&other| other.bits() < dtype.bits() && alike(other) && other != DType::F8E8M0)
            .map(|dtype| Candidate { dtype, exact: true })
            .collect();
        narrower.sort_by_key(|candidate| candidate.dtype.bits());
        Self {
            range: (f64::INFINITY, f64::NEG_INFINITY),
            long_range: None,
            integers: is_integer(dtype) || dtype == DType::Bool,
            zeros: 0,
            nans: 0,
            infinities: 0,
            bins: [0; BINS],
            narrower,
        }
    }

    fn tally(&mut self, values: &[f64]) {
        let (mut min, mut max) = self.range;
        for &value in values {
            if !value.is_finite() {
                self.nans += u64::from(value.is_nan());
                self.infinities += u64::from(!value.is_nan());
                continue;
            }
            min = if value < min { value } else { min };
            max = if value > max { value } else { max };
            if value == 0.0 {
                self.zeros += 1;
            } else {
                let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
                let bin = (exponent - FIRST_EDGE).div_euclid(EDGE_STEP) + 1;
                self.bins[bin.clamp(0, BINS as i32 - 1) as usize] += 1;
            }
        }
        self.range = (min, max);
    }

    /// The least and the greatest finite value, if there is one.
    ///
    /// A 64-bit integer may be rounded here; see [`integer_range`](Self::integer_range).
    pub fn range(&self) -> Option<RangeInclusive<f64>> {
        let (min, max) = self.range;
        (min <= max).then_some(min..=max)
    }

    /// The exact range of a tensor of integers or bools that is not empty.
    pub fn integer_range(&self) -> Option<RangeInclusive<i128>> {
        let (min, max) = self.range().filter(|_| self.integers)?.into_inner();
        let (min, max) = self.long_range.unwrap_or((min as i128, max as i128));
        Some(min..=max)
    }

    /// How many values are zero, of either sign.
    pub fn zero_count(&self) -> u64 {
        self.zeros
    }

    /// How many values are NaN.
    pub fn nan_count(&self) -> u64 {
        self.nans
    }

    /// How many values are infinite, of either sign.
    pub fn infinity_count(&self) -> u64 {
        self.infinities
    }

    /// Ranges of magnitude, from zero up to infinity, and how many finite, non-zero values each has.
    pub fn histogram(&self) -> impl ExactSizeIterator<Item = (Range<f64>, u64)> {
        let edge = |bin: usize| match bin {
            0 => 0.0,
            BINS => f64::INFINITY,
            _ => 2_f64.powi(FIRST_EDGE + EDGE_STEP * (bin as i32 - 1)),
        };
        (self.bins.iter().enumerate()).map(move |(bin, &count)| (edge(bin)..edge(bin + 1), count))
    }

    /// The narrower dtypes of the tensor's kind, narrowest first, in which no value would overflow
    /// and none would become zero.
    pub fn fits(&self) -> impl Iterator<Item = DType> {
        self.narrower.iter().map(|candidate| candidate.dtype)
    }

    /// Those of [`fits`](Self::fits) in which no value would change at all.
    pub fn fits_exactly(&self) -> impl Iterator<Item = DType> {
        self.narrower.iter().filter(|candidate| candidate.exact).map(|candidate| candidate.dtype)
    }
}

impl Candidate {
    fn holds(&mut self, reals: Reals<'_>, pool: &Pool) -> bool {
        let to = self.dtype.component();
        let Ok(caster) = Caster::new(reals.dtype, to) else {
            return false;
        };
        let caster = caster.overflow(Overflow::Error);
        let target = &mut *pool.take(byte_len(to, reals.count));
        self.exact = self.exact && caster.run_exact(reals.bytes, target, reals.count).is_ok();
        self.exact
            || (caster.run_counting(reals.bytes, target, reals.count))
                .is_ok_and(|losses| losses.vanished() == 0)
    }
}
