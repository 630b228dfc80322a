//! What values a tensor holds, and what narrower dtypes would hold them too.

use std::ops::{Range, RangeInclusive};

use ndcast_dtype::{DType, Kind};
use ndcast_kernels::{Caster, Overflow};
use ndcast_lazy::measure::{BINS, EDGE_STEP, FIRST_EDGE, Reals, Summary, Tally, byte_len, scan};

use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};

/// A summary of one tensor's values, made by [`Checkpoint::stats`].
///
/// The two parts of a complex element count as two values.
#[derive(Clone, Debug)]
pub struct Stats {
    tally: Tally,
    long_range: Option<(i128, i128)>,
    integers: bool,
    narrower: Vec<Candidate>,
}

/// A narrower dtype that has held every value so far.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    dtype: DType,
    exact: bool,
}

impl Checkpoint<'_> {
    /// Reads a tensor, in fixed memory, and sums up its values. A quantised weight is decoded.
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
        let slot = self.values_of(self.find_decoded(key)?);
        let values = self.values_as(slot, self.entry_at(slot).dtype().unwrap_or(DType::F32))?;
        let stats = scan([&values], &Stats::new(values.dtype()), &mut |_| Ok(()));
        let mut stats = stats.map_err(|error| Error::from(error).in_tensor(key))?;
        stats.narrower.shrink_to_fit();
        Ok(stats)
    }
}

impl Summary<1> for Stats {
    type Scratch = (Vec<f32>, Vec<f64>, Vec<u8>);

    fn add(
        &mut self,
        _: usize,
        [reals]: [Reals<'_>; 1],
        (singles, doubles, target): &mut Self::Scratch,
    ) -> Result<(), ndcast_lazy::Error> {
        if reals.dtype.casts_exactly_to(DType::F32) {
            self.tally.add_all(reals.widen(singles)?);
        } else {
            reals.widen(doubles)?.iter().for_each(|&value| self.tally.add(value));
        }
        reals.long_integers().for_each(|value| self.widen_long_range((value, value)));
        self.narrower.retain_mut(|candidate| candidate.holds(reals, target));
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        self.include(&later);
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
            tally: Tally::EMPTY,
            long_range: None,
            integers: is_integer(dtype) || dtype == DType::Bool,
            narrower,
        }
    }

    fn widen_long_range(&mut self, (least, greatest): (i128, i128)) {
        let (min, max) = self.long_range.unwrap_or((least, greatest));
        self.long_range = Some((min.min(least), max.max(greatest)));
    }

    /// Makes this the summary of its own values and of `other`'s, which have the same dtype.
    pub fn include(&mut self, other: &Self) {
        self.tally.merge(&other.tally);
        other.long_range.into_iter().for_each(|range| self.widen_long_range(range));
        self.narrower.retain_mut(|candidate| {
            let same = other.narrower.iter().find(|same| same.dtype == candidate.dtype);
            same.inspect(|same| candidate.exact &= same.exact).is_some()
        });
    }

    /// The least and the greatest finite value, if there is one.
    ///
    /// A 64-bit integer may be rounded here; see [`integer_range`](Self::integer_range).
    pub fn range(&self) -> Option<RangeInclusive<f64>> {
        let (min, max) = self.tally.range;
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
        self.tally.zeros
    }

    /// How many values are NaN.
    pub fn nan_count(&self) -> u64 {
        self.tally.nans
    }

    /// How many values are infinite, of either sign.
    pub fn infinity_count(&self) -> u64 {
        self.tally.infinities
    }

    /// Ranges of magnitude, from zero up to infinity, and how many finite, non-zero values each has.
    pub fn histogram(&self) -> impl ExactSizeIterator<Item = (Range<f64>, u64)> {
        let edge = |bin: usize| match bin {
            0 => 0.0,
            BINS => f64::INFINITY,
            _ => 2_f64.powi(FIRST_EDGE + EDGE_STEP * (bin as i32 - 1)),
        };
        (self.tally.bins.iter().enumerate())
            .map(move |(bin, &count)| (edge(bin)..edge(bin + 1), count))
    }

    /// The narrower dtypes of the tensor's kind, narrowest first, in which no value would overflow
    /// and none would become zero. That does not say that a model would still work in them.
    pub fn fits(&self) -> impl Iterator<Item = DType> {
        self.narrower.iter().map(|candidate| candidate.dtype)
    }

    /// Those of [`fits`](Self::fits) in which no value would change at all.
    pub fn fits_exactly(&self) -> impl Iterator<Item = DType> {
        self.narrower.iter().filter(|candidate| candidate.exact).map(|candidate| candidate.dtype)
    }
}

impl Candidate {
    fn holds(&mut self, reals: Reals<'_>, target: &mut Vec<u8>) -> bool {
        let to = self.dtype.component();
        let Ok(caster) = Caster::new(reals.dtype, to) else {
            return false;
        };
        let caster = caster.overflow(Overflow::Error);
        target.resize(byte_len(to, reals.count), 0);
        self.exact = self.exact && caster.run_exact(reals.bytes, target, reals.count).is_ok();
        self.exact
            || (caster.run_counting(reals.bytes, target, reals.count))
                .is_ok_and(|losses| losses.vanished() == 0)
    }
}
