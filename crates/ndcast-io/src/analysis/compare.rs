//! Comparing two checkpoints, of any formats and dtypes, by value.

use ndcast_dtype::Kind;

use super::values::{Chunks, Reals};
use super::verdict::Verdict;
use crate::blocks::{Pool, Producer};
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::index::Entry;

/// How far apart two values may be and still count as equal.
///
/// Values `a` and `b` are equal if `|a - b| <= absolute + relative * max(|a|, |b|)`. Both
/// tolerances are zero by default. NaN equals NaN, and an infinity only itself.
///
/// ```
/// use ndcast_io::{Checkpoint, CompareOptions};
/// use ndcast_shape::Shape;
/// use ndcast_tensor::TensorView;
///
/// let a = Checkpoint::from_tensors([("w", TensorView::from_slice(Shape::new([2])?, &[1.0_f32, 2.25])?)])?;
/// let b = Checkpoint::from_tensors([("w", TensorView::from_slice(Shape::new([2])?, &[1_u8, 2])?)])?;
///
/// let comparison = CompareOptions::new().compare(&a, &b)?;
/// assert!(!comparison.is_equal());
/// assert_eq!(comparison.tensors()[0].max_absolute_error(), Some(0.25));
/// assert!(CompareOptions::new().absolute_tolerance(0.5).compare(&a, &b)?.is_equal());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct CompareOptions {
    absolute: f64,
    relative: f64,
}

/// The result of [`CompareOptions::compare`].
#[derive(Clone, Debug)]
pub struct Comparison<'c> {
    tensors: Vec<ComparedTensor<'c>>,
}

/// One tensor of a [`Comparison`], as either checkpoint or both have it.
#[derive(Clone, Debug)]
pub struct ComparedTensor<'c> {
    a: Option<&'c Entry>,
    b: Option<&'c Entry>,
    verdict: Verdict,
    errors: Option<Errors>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Errors {
    absolute: f64,
    relative: f64,
    mismatches: u64,
}

impl CompareOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The difference that is allowed between any two values.
    pub fn absolute_tolerance(mut self, tolerance: f64) -> Self {
        self.absolute = tolerance;
        self
    }

    /// The further difference that is allowed, as a fraction of the greater magnitude.
    pub fn relative_tolerance(mut self, tolerance: f64) -> Self {
        self.relative = tolerance;
        self
    }

    /// Compares the tensors that have the same [key](Entry::key), in fixed memory.
    ///
    /// A lone nameless array is paired with the other side's only tensor, whatever that is called.
    /// Metadata is not compared.
    ///
    /// # Errors
    /// If a tolerance is negative or not finite, or a tensor cannot be read.
    pub fn compare<'c>(
        &self,
        a: &'c Checkpoint<'_>,
        b: &'c Checkpoint<'_>,
    ) -> Result<Comparison<'c>> {
        if ![self.absolute, self.relative]
            .iter()
            .all(|tolerance| (0.0..f64::INFINITY).contains(tolerance))
        {
            return Err(Error::options("a tolerance must be finite, and not negative"));
        }
        if let ([x], [y]) = (a.entries(), b.entries())
            && (a.is_lone_array() || b.is_lone_array())
        {
            return Ok(Comparison { tensors: vec![self.pair((a, x), (b, y))?] });
        }
        let mut tensors = Vec::new();
        for x in a.entries() {
            tensors.push(match b.entry(x.key()) {
                Some(y) => self.pair((a, x), (b, y))?,
                None => {
                    ComparedTensor { a: Some(x), b: None, verdict: Verdict::OnlyInA, errors: None }
                }
            });
        }
        let extra = b.entries().iter().filter(|y| a.entry(y.key()).is_none());
        tensors.extend(extra.map(|y| ComparedTensor {
            a: None,
            b: Some(y),
            verdict: Verdict::OnlyInB,
            errors: None,
        }));
        Ok(Comparison { tensors })
    }

    fn pair<'c>(
        &self,
        (a, x): (&Checkpoint<'_>, &'c Entry),
        (b, y): (&Checkpoint<'_>, &'c Entry),
    ) -> Result<ComparedTensor<'c>> {
        let is_complex = |entry: &Entry| entry.dtype().map(|dtype| dtype.kind() == Kind::Complex);
        let (verdict, errors) = if is_complex(x).is_none() || is_complex(x) != is_complex(y) {
            (Verdict::Incomparable, None)
        } else if x.shape() != y.shape() {
            (Verdict::ShapesDiffer, None)
        } else {
            let errors = self.errors(&*a.values_as(x, None)?, &*b.values_as(y, None)?)?;
            let verdict =
                if errors.mismatches == 0 { Verdict::Equal } else { Verdict::ValuesDiffer };
            (verdict, Some(errors))
        };
        Ok(ComparedTensor { a: Some(x), b: Some(y), verdict, errors })
    }

    fn errors(&self, a: &dyn Producer, b: &dyn Producer) -> Result<Errors> {
        let pool = Pool::default();
        let (mut a, mut b) = (Chunks::new(a, &pool), Chunks::new(b, &pool));
        let mut errors = Errors::default();
        let (mut wide_a, mut wide_b) = (Vec::new(), Vec::new());
        while let (Some(a), Some(b)) = (a.next()?, b.next()?) {
            if a == b {
                continue;
            }
            let (xs, ys) = (a.widen(&mut wide_a)?, b.widen(&mut wide_b)?);
            let (mut rests_a, mut rests_b) = (remainders(a), remainders(b));
            for (&x, &y) in xs.iter().zip(ys) {
                let rest = rests_a.next().unwrap_or(0.0) - rests_b.next().unwrap_or(0.0);
                self.note(&mut errors, x, y, rest);
            }
        }
        Ok(errors)
    }

    /// Takes in one pair of values, which differ by `rest` more than `x` and `y` do.
    fn note(&self, errors: &mut Errors, x: f64, y: f64, rest: f64) {
        if (x == y && rest == 0.0) || (x.is_nan() && y.is_nan()) {
            return;
        }
        let (absolute, magnitude) = ((x - y + rest).abs(), x.abs().max(y.abs()));
        if absolute.is_finite() {
            errors.absolute = errors.absolute.max(absolute);
            errors.relative = errors.relative.max(absolute / magnitude);
            errors.mismatches += u64::from(absolute > self.absolute + self.relative * magnitude);
        } else {
            (errors.absolute, errors.relative) = (f64::INFINITY, f64::INFINITY);
            errors.mismatches += 1;
        }
    }
}

/// What each 64-bit integer loses as an `f64`. No other number loses anything.
fn remainders(reals: Reals<'_>) -> impl Iterator<Item = f64> {
    reals.long_integers().map(|value| (value - value as f64 as i128) as f64)
}

impl<'c> Comparison<'c> {
    /// Whether both checkpoints have the same tensors, and each is [equal](Verdict::Equal).
    pub fn is_equal(&self) -> bool {
        self.tensors.iter().all(|tensor| tensor.verdict == Verdict::Equal)
    }

    /// The first checkpoint's tensors in order, then those that only the second has.
    pub fn tensors(&self) -> &[ComparedTensor<'c>] {
        &self.tensors
    }

    /// The largest [absolute error](ComparedTensor::max_absolute_error) of any tensor, or 0.
    pub fn max_absolute_error(&self) -> f64 {
        self.tensors.iter().filter_map(ComparedTensor::max_absolute_error).fold(0.0, f64::max)
    }

    /// The largest [relative error](ComparedTensor::max_relative_error) of any tensor, or 0.
    pub fn max_relative_error(&self) -> f64 {
        self.tensors.iter().filter_map(ComparedTensor::max_relative_error).fold(0.0, f64::max)
    }
}

impl<'c> ComparedTensor<'c> {
    /// The tensor's key.
    pub fn key(&self) -> &'c str {
        self.a.or(self.b).map_or("", Entry::key)
    }

    /// The entry of the first checkpoint.
    pub fn a(&self) -> Option<&'c Entry> {
        self.a
    }

    /// The entry of the second checkpoint.
    pub fn b(&self) -> Option<&'c Entry> {
        self.b
    }

    /// How the two compare.
    pub fn verdict(&self) -> Verdict {
        self.verdict
    }

    /// The largest `|a - b|`, if the values were compared. It is infinite if a NaN or an infinity
    /// has no match.
    pub fn max_absolute_error(&self) -> Option<f64> {
        self.errors.map(|errors| errors.absolute)
    }

    /// The largest `|a - b| / max(|a|, |b|)`, likewise.
    pub fn max_relative_error(&self) -> Option<f64> {
        self.errors.map(|errors| errors.relative)
    }

    /// How many values are outside the tolerances, if they were compared. The two parts of a
    /// complex element count as two values.
    pub fn mismatch_count(&self) -> Option<u64> {
        self.errors.map(|errors| errors.mismatches)
    }
}
