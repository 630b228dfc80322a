//! Counting values by magnitude, and finding their range.

/// The histogram's edges are 2⁻²⁴, 2⁻²⁰, … 2¹⁶, which span the range of `f16`.
pub const FIRST_EDGE: i32 = -24;
/// How far apart the edges' exponents are.
pub const EDGE_STEP: i32 = 4;
/// One more than there are edges.
pub const BINS: usize = 12;

/// Loops over so many lanes are vectorised by the compiler.
const LANES: usize = 16;
/// The values that are counted together.
const RUN: usize = 2048;

/// The range of some values, and how many there are of each sort.
#[derive(Clone, Debug)]
pub struct Tally {
    /// Of the finite values.
    pub range: (f64, f64),
    /// Of either sign.
    pub zeros: u64,
    /// Of any payload.
    pub nans: u64,
    /// Of either sign.
    pub infinities: u64,
    /// The other values, by magnitude.
    pub bins: [u64; BINS],
}

impl Tally {
    /// That of no values.
    pub const EMPTY: Self = Self {
        range: (f64::INFINITY, f64::NEG_INFINITY),
        zeros: 0,
        nans: 0,
        infinities: 0,
        bins: [0; BINS],
    };

    /// Counts a value.
    pub fn add(&mut self, value: f64) {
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
    pub fn add_all(&mut self, values: &[f32]) {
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
        if exponents.iter().fold(0, |most, &exponent| most.max(exponent)) == u8::MAX {
            return false;
        }
        let (min, max) = range_of(run);
        self.widen_range(min.into(), max.into());

        let zeros = u64::from(run.iter().map(|&value| u32::from(value == 0.0)).sum::<u32>());
        self.zeros += zeros;
        let mut left = RUN as u64 - zeros;
        let edges = (127 + FIRST_EDGE..).step_by(EDGE_STEP as usize);
        for (bin, edge) in self.bins[..BINS - 1].iter_mut().zip(edges) {
            let above = if left == 0 { 0 } else { count_from(edge as u8, &exponents) };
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

    /// Counts another tally's values too.
    pub fn merge(&mut self, other: &Self) {
        self.widen_range(other.range.0, other.range.1);
        self.zeros += other.zeros;
        self.nans += other.nans;
        self.infinities += other.infinities;
        self.bins.iter_mut().zip(other.bins).for_each(|(bin, count)| *bin += count);
    }
}

/// Counts in bytes, of which a vector holds the most.
fn count_from(least: u8, exponents: &[u8]) -> u64 {
    let count = |part: &[u8; 128]| {
        part.iter().fold(0_u8, |count, &exponent| count + u8::from(exponent >= least))
    };
    exponents.as_chunks().0.iter().map(|part| u64::from(count(part))).sum()
}

/// Inlined, it would not be vectorised.
#[inline(never)]
fn range_of(values: &[f32]) -> (f32, f32) {
    let (lesser, greater) =
        (|a: f32, b| if a < b { a } else { b }, |a: f32, b| if a > b { a } else { b });
    let (mut mins, mut maxes) = ([f32::INFINITY; LANES], [f32::NEG_INFINITY; LANES]);
    for lanes in values.as_chunks::<LANES>().0 {
        mins = std::array::from_fn(|lane| lesser(mins[lane], lanes[lane]));
        maxes = std::array::from_fn(|lane| greater(maxes[lane], lanes[lane]));
    }
    (
        mins.into_iter().fold(f32::INFINITY, lesser),
        maxes.into_iter().fold(f32::NEG_INFINITY, greater),
    )
}
