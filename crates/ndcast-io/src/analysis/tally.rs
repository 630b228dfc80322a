//! Counting values by magnitude, and finding their range.

/// The histogram's edges are 2⁻²⁴, 2⁻²⁰, … 2¹⁶, which span the range of `f16`.
pub(super) const FIRST_EDGE: i32 = -24;
pub(super) const EDGE_STEP: i32 = 4;
pub(super) const BINS: usize = 12;

/// Loops over so many lanes are vectorised by the compiler.
const LANES: usize = 16;
/// The most values in a run whose count in each lane fits a byte.
const RUN: usize = 128 * LANES;

#[derive(Clone, Debug)]
pub(super) struct Tally {
    /// Of the finite values.
    pub(super) range: (f64, f64),
    pub(super) zeros: u64,
    pub(super) nans: u64,
    pub(super) infinities: u64,
    pub(super) bins: [u64; BINS],
}

impl Tally {
    pub(super) const EMPTY: Self = Self {
        range: (f64::INFINITY, f64::NEG_INFINITY),
        zeros: 0,
        nans: 0,
        infinities: 0,
        bins: [0; BINS],
    };

    pub(super) fn add(&mut self, value: f64) {
        if !value.is_finite() {
            self.nans += u64::from(value.is_nan());
            self.infinities += u64::from(!value.is_nan());
            return;
        }
        self.widen_range(value, value);
        if value == 0.0 {
            self.zeros += 1;
        } else {
            let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
            let bin = (exponent - FIRST_EDGE).div_euclid(EDGE_STEP) + 1;
            self.bins[bin.clamp(0, BINS as i32 - 1) as usize] += 1;
        }
    }

    /// As [`add`](Self::add) for each, but faster.
    pub(super) fn add_all(&mut self, values: &[f32]) {
        let (runs, rest) = values.as_chunks::<RUN>();
        for run in runs {
            if !self.add_finite(run) {
                run.iter().for_each(|&value| self.add(value.into()));
            }
        }
        rest.iter().for_each(|&value| self.add(value.into()));
    }

    /// Adds a run if all of it is finite, and says whether it is.
    fn add_finite(&mut self, run: &[f32; RUN]) -> bool {
        let mut exponents = [0_u8; RUN];
        for (exponent, value) in exponents.iter_mut().zip(run) {
            *exponent = (value.to_bits() >> 23) as u8;
        }
        let at_least = |least: u8| {
            let mut counts = [0_u8; LANES];
            for lanes in exponents.as_chunks::<LANES>().0 {
                for (count, &exponent) in counts.iter_mut().zip(lanes) {
                    *count += u8::from(exponent >= least);
                }
            }
            counts.iter().map(|&count| u64::from(count)).sum::<u64>()
        };
        if at_least(u8::MAX) > 0 {
            return false;
        }

        let (mut mins, mut maxes) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
        for lanes in run.as_chunks::<LANES>().0 {
            for ((min, max), &value) in mins.iter_mut().zip(&mut maxes).zip(lanes) {
                *min = if value < *min { value } else { *min };
                *max = if value > *max { value } else { *max };
            }
        }
        mins.into_iter().zip(maxes).for_each(|(min, max)| self.widen_range(min.into(), max.into()));

        let zeros = u64::from(run.iter().map(|&value| u32::from(value == 0.0)).sum::<u32>());
        self.zeros += zeros;
        let mut left = RUN as u64 - zeros;
        for (bin, edge) in self
            .bins
            .iter_mut()
            .zip((127 + FIRST_EDGE..).step_by(EDGE_STEP as usize))
            .take(BINS - 1)
        {
            let above = if left == 0 { 0 } else { at_least(edge as u8) };
            (*bin, left) = (*bin + left - above, above);
        }
        self.bins[BINS - 1] += left;
        true
    }

    fn widen_range(&mut self, least: f64, greatest: f64) {
        let (min, max) = self.range;
        self.range =
            (if least < min { least } else { min }, if greatest > max { greatest } else { max });
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.widen_range(other.range.0, other.range.1);
        self.zeros += other.zeros;
        self.nans += other.nans;
        self.infinities += other.infinities;
        self.bins.iter_mut().zip(other.bins).for_each(|(bin, count)| *bin += count);
    }
}
