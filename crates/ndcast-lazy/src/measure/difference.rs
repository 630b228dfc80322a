//! How far apart two runs of values are.

use super::scan::Summary;
use super::values::Reals;
use crate::error::Result;

/// Loops over so many lanes are vectorised by the compiler.
const LANES: usize = 4;

/// How far apart two values may be, and still match.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerances {
    /// As a distance.
    pub absolute: f64,
    /// As a share of the magnitude.
    pub relative: f64,
    /// Whether zeros of different signs differ.
    pub signed_zeros: bool,
}

/// What is learnt from two tensors side by side.
#[derive(Clone, Copy, Debug)]
pub struct Difference {
    tolerances: Tolerances,
    /// What values are multiplied by before they are squared, to keep the sums in range.
    pub unit: f64,
    /// The largest absolute error.
    pub absolute: f64,
    /// The largest relative error.
    pub relative: f64,
    /// How many pairs are outside the tolerances.
    pub mismatches: u64,
    /// The position of the first pair with the largest absolute error.
    pub worst: Option<usize>,
    /// Over the finite pairs: the sums of a², b², (a − b)² and a·b.
    sums: [f64; 4],
}

impl Difference {
    /// That of no values yet.
    pub fn new(tolerances: Tolerances, unit: f64) -> Self {
        Self {
            tolerances,
            unit,
            absolute: 0.0,
            relative: 0.0,
            mismatches: 0,
            worst: None,
            sums: [0.0; 4],
        }
    }

    /// A unit that would keep the sums in range, if this one does not. Only `f64` values need one.
    pub fn better_unit(&self) -> Option<f64> {
        let largest = self.sums[0].max(self.sums[1]);
        if !self.sums.iter().all(|sum| sum.is_finite()) {
            Some(2_f64.powi(-600))
        } else {
            (largest < 1e-250 && self.absolute > 0.0).then(|| 2_f64.powi(600))
        }
    }

    /// The Euclidean length of each tensor.
    pub fn norms(&self) -> [f64; 2] {
        [0, 1].map(|side| self.sums[side].sqrt() / self.unit)
    }

    /// The length of their difference, over that of the longer.
    pub fn relative_rms(&self) -> f64 {
        match self.absolute {
            0.0 | f64::INFINITY => self.absolute,
            _ => (self.sums[2] / self.sums[0].max(self.sums[1])).sqrt(),
        }
    }

    /// That of the angle between them.
    pub fn cosine(&self) -> f64 {
        let [a, b, _, product] = self.sums;
        match (self.absolute, a.min(b)) {
            (0.0, _) => 1.0,
            (_, 0.0) => 0.0,
            _ => (product / (a.sqrt() * b.sqrt())).clamp(-1.0, 1.0),
        }
    }

    /// Takes in one pair of values, which differ by `rest` more than `x` and `y` do.
    fn note(&mut self, position: usize, x: f64, y: f64, rest: f64) {
        if x.is_finite() && y.is_finite() {
            let (x, y, rest) = (x * self.unit, y * self.unit, rest * self.unit);
            let terms = [x * x, y * y, (x - y + rest) * (x - y + rest), x * y];
            self.sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
        if self.tolerances.signed_zeros && x == y && x.is_sign_negative() != y.is_sign_negative() {
            self.mismatches += 1;
            self.worst.get_or_insert(position);
        }
        if (x == y && rest == 0.0) || (x.is_nan() && y.is_nan()) {
            return;
        }
        let (absolute, magnitude) = ((x - y + rest).abs(), x.abs().max(y.abs()));
        let (absolute, relative, is_mismatch) = if absolute.is_finite() {
            (absolute, absolute / magnitude, absolute > self.allowed(magnitude))
        } else {
            (f64::INFINITY, f64::INFINITY, true)
        };
        if absolute > self.absolute {
            (self.absolute, self.worst) = (absolute, Some(position));
        }
        self.relative = self.relative.max(relative);
        self.mismatches += u64::from(is_mismatch);
    }

    fn allowed(&self, magnitude: f64) -> f64 {
        self.tolerances.absolute + self.tolerances.relative * magnitude
    }

    /// As [`note`](Self::note) for each pair, but faster. It declines unless all are finite.
    fn note_finite(&mut self, first: usize, xs: &[[f64; LANES]], ys: &[[f64; LANES]]) -> bool {
        let larger = |a: f64, b: f64| if a > b { a } else { b };
        let mut sums = [[0.0; LANES]; 4];
        for (x, y) in xs.iter().zip(ys) {
            for lane in 0..LANES {
                let (x, y) = (x[lane], y[lane]);
                sums[0][lane] += x * x;
                sums[1][lane] += y * y;
                sums[2][lane] += (x - y) * (x - y);
                sums[3][lane] += x * y;
            }
        }
        let sums = sums.map(|lanes| lanes.iter().sum::<f64>());
        if !sums.iter().all(|sum| sum.is_finite()) {
            return false;
        }
        self.sums.iter_mut().zip(sums).for_each(|(sum, part)| *sum += part);
        if std::ptr::eq(xs, ys) {
            return true;
        }

        let (mut absolute, mut relative, mut mismatches) =
            ([0.0; LANES], [0.0; LANES], [0_u64; LANES]);
        for (x, y) in xs.iter().zip(ys) {
            for lane in 0..LANES {
                let (error, magnitude) =
                    ((x[lane] - y[lane]).abs(), larger(x[lane].abs(), y[lane].abs()));
                absolute[lane] = larger(error, absolute[lane]);
                relative[lane] = larger(error / magnitude, relative[lane]);
                mismatches[lane] += u64::from(error > self.allowed(magnitude));
            }
        }
        self.mismatches += mismatches.iter().sum::<u64>();
        self.relative = relative.into_iter().fold(self.relative, f64::max);
        let largest = absolute.into_iter().fold(0.0, f64::max);
        if largest > self.absolute {
            let mut pairs = xs.as_flattened().iter().zip(ys.as_flattened());
            self.worst = pairs.position(|(x, y)| (x - y).abs() == largest).map(|at| first + at);
            self.absolute = largest;
        }
        true
    }
}

impl Summary<2> for Difference {
    type Scratch = [Vec<f64>; 2];

    fn add(
        &mut self,
        first: usize,
        [a, b]: [Reals<'_>; 2],
        [wide_a, wide_b]: &mut Self::Scratch,
    ) -> Result<()> {
        let (is_same, xs) = (a == b, a.widen(wide_a)?);
        let ys = if is_same { xs } else { b.widen(wide_b)? };
        let has_rests = a.long_integers().chain(b.long_integers()).next().is_some();
        let is_plain =
            self.unit == 1.0 && (is_same || !(has_rests || self.tolerances.signed_zeros));
        let whole = xs.len() - xs.len() % LANES;
        let done = if is_plain && self.note_finite(first, xs.as_chunks().0, ys.as_chunks().0) {
            whole
        } else {
            0
        };

        let (mut rests_a, mut rests_b) = (remainders(a).skip(done), remainders(b).skip(done));
        for at in done..xs.len() {
            let rest = rests_a.next().unwrap_or(0.0) - rests_b.next().unwrap_or(0.0);
            self.note(first + at, xs[at], ys[at], rest);
        }
        Ok(())
    }

    fn merge(&mut self, later: Self) {
        if later.absolute > self.absolute || self.worst.is_none() {
            (self.absolute, self.worst) = (later.absolute, later.worst);
        }
        self.relative = self.relative.max(later.relative);
        self.mismatches += later.mismatches;
        self.sums.iter_mut().zip(later.sums).for_each(|(sum, part)| *sum += part);
    }
}

/// What each 64-bit integer loses as an `f64`. No other number loses anything.
fn remainders(reals: Reals<'_>) -> impl Iterator<Item = f64> {
    reals.long_integers().map(|value| (value - value as f64 as i128) as f64)
}
