//! Comparing two checkpoints, of any formats and dtypes, by value.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use ndcast_dtype::{DType, Kind};
use ndcast_formats::Entry;
use ndcast_kernels::Overflow;
use ndcast_lazy::Rules;
use ndcast_lazy::measure::{Difference, Tolerances, scan};

use super::pairing::{self, Pair, Parts};
use super::verdict::Verdict;
use crate::checkpoint::{Checkpoint, Handle};
use crate::error::{Error, Result};
use crate::names::{Filter, Renames};
use crate::progress::{Progress, tell};

/// Which tensors to compare, and how far apart two values may be and still count as equal.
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
    tolerances: Tolerances,
    rms: Option<f64>,
    cast: Option<Overflow>,
    dequantize: bool,
    filter: Filter,
    renames: Vec<(String, String)>,
    listener: Option<Listener>,
}

#[derive(Clone)]
struct Listener(Arc<dyn Fn(Progress<'_>) -> ControlFlow<()> + Send + Sync>);

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listener")
    }
}

/// The result of [`CompareOptions::compare`].
#[derive(Clone, Debug)]
pub struct Comparison<'c> {
    tensors: Vec<ComparedTensor<'c>>,
}

/// One tensor of a [`Comparison`], as either checkpoint or both have it.
#[derive(Clone, Debug)]
pub struct ComparedTensor<'c> {
    pair: Pair<'c>,
    verdict: Verdict,
    errors: Option<Difference>,
}

impl CompareOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The difference that is allowed between any two values.
    pub fn absolute_tolerance(mut self, tolerance: f64) -> Self {
        self.tolerances.absolute = tolerance;
        self
    }

    /// The further difference that is allowed, as a fraction of the greater magnitude.
    pub fn relative_tolerance(mut self, tolerance: f64) -> Self {
        self.tolerances.relative = tolerance;
        self
    }

    /// Also counts a tensor as equal if its [relative RMS error](ComparedTensor::relative_rms_error)
    /// is at most this.
    pub fn rms_tolerance(mut self, tolerance: f64) -> Self {
        self.rms = Some(tolerance);
        self
    }

    /// Checks that one side is exactly the cast of the other, under this policy. Of two tensors, the
    /// wider is cast to the other's dtype first, or else the first to the second's; and a zero's sign
    /// counts.
    pub fn exact_cast(mut self, overflow: Overflow) -> Self {
        (self.cast, self.tolerances.signed_zeros) = (Some(overflow), true);
        self
    }

    /// Whether to decode even the weights that both sides hold in one scheme. Others always are
    /// decoded, each to the dtype of the float that it is compared with, or else to `f32`.
    pub fn dequantize(mut self, dequantize: bool) -> Self {
        self.dequantize = dequantize;
        self
    }

    /// Compares only the tensors that the filter picks, by their names on either side.
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter = filter;
        self
    }

    /// [Renames](crate::ConvertOptions::rename) the tensors of both sides before they are paired.
    pub fn rename(mut self, pattern: impl Into<String>, replacement: impl Into<String>) -> Self {
        self.renames.push((pattern.into(), replacement.into()));
        self
    }

    /// Calls `callback` now and then as tensors are compared. If it breaks, the comparison ends with
    /// [`ErrorKind::Cancelled`](crate::ErrorKind).
    pub fn on_progress(
        mut self,
        callback: impl Fn(Progress<'_>) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.listener = Some(Listener(Arc::new(callback)));
        self
    }

    /// Compares the tensors that have the same [key](Entry::key), in fixed memory.
    ///
    /// A lone nameless array is paired with the other side's only tensor, whatever that is called.
    /// A training checkpoint's network is paired under its own names, if no whole path matches. In a
    /// model of several parts, a name starts with its part's, as in `unet/conv_in.weight`.
    /// Beside a GGUF file, a model's folder is compared under llama.cpp's names and in its layout.
    /// Metadata is not compared.
    ///
    /// # Errors
    /// If a tolerance is negative or not finite, a glob or a pattern matches nothing, or a tensor
    /// cannot be read.
    pub fn compare<'c>(&self, a: &'c impl Parts, b: &'c impl Parts) -> Result<Comparison<'c>> {
        let [mut a, mut b] = [a.parts(), b.parts()]
            .map(|parts| Vec::from_iter(parts.into_iter().map(|(name, it)| (name, it.clone()))));
        if let ([(_, a)], [(_, b)], true) = (&mut a[..], &mut b[..], self.renames.is_empty()) {
            pairing::line_up(a, b).and_then(|()| pairing::line_up(b, a))?;
        }
        self.compare_parts([&a, &b])
    }

    fn compare_parts<'c>(
        &self,
        models: [&[(String, Checkpoint<'c>)]; 2],
    ) -> Result<Comparison<'c>> {
        let mut callback = |progress: Progress<'_>| {
            self.listener.as_ref().map_or(ControlFlow::Continue(()), |it| it.0(progress))
        };
        let Tolerances { absolute, relative, .. } = self.tolerances;
        if ![absolute, relative, self.rms.unwrap_or(0.0)]
            .iter()
            .all(|it| (0.0..f64::INFINITY).contains(it))
        {
            return Err(Error::options("a tolerance must be finite, and not negative"));
        }
        let pairs =
            pairing::pair(models, self.dequantize, &self.filter, Renames::new(&self.renames)?)?;
        let len = |pair: &Pair<'_>| {
            pair.b.as_ref().and(pair.a.as_ref()).and_then(|side| side.storage_len()).unwrap_or(0)
        };
        let total = pairs.iter().map(len).fold(0, u64::saturating_add);
        let (mut tensors, mut done) = (Vec::with_capacity(pairs.len()), 0_u64);
        for pair in pairs {
            let mut poll = |share: f64| {
                let done = done.saturating_add((share * len(&pair) as f64) as u64);
                tell(&mut callback, Progress { done, total, tensor: Some(&pair.name) })
            };
            let (verdict, errors) = match (&pair.a, &pair.b) {
                (Some(x), Some(y)) => self.judge([x, y], &mut poll)?,
                (Some(_), None) => (Verdict::OnlyInA, None),
                (None, _) => (Verdict::OnlyInB, None),
            };
            done = done.saturating_add(len(&pair));
            tensors.push(ComparedTensor { pair, verdict, errors });
        }
        Ok(Comparison { tensors })
    }

    fn judge(
        &self,
        sides: [&Handle<'_>; 2],
        poll: &mut dyn FnMut(f64) -> Result<()>,
    ) -> Result<(Verdict, Option<Difference>)> {
        let [x, y] = sides;
        let is_complex = |dtype: DType| dtype.kind() == Kind::Complex;
        let Some(dtypes) =
            x.dtype().zip(y.dtype()).filter(|&(x, y)| is_complex(x) == is_complex(y))
        else {
            return Ok((Verdict::Incomparable, None));
        };
        if x.shape() != y.shape() {
            return Ok((Verdict::ShapesDiffer, None));
        }
        let dtypes = self.dtypes(sides, dtypes.into());
        let mut rules = Rules::default();
        rules.overflow = self.cast.unwrap_or_default();
        let [a, b] = [0, 1].map(|at| sides[at].values_as(dtypes[at], rules));
        let (a, b) = (a?, b?);
        let mut measure = |unit| {
            let errors = scan([&a, &b], &Difference::new(self.tolerances, unit), &mut |done| {
                Ok(poll(done)?)
            });
            errors.map_err(Error::from).map_err(|error| {
                if error.index().is_some() { error.in_tensor(x.key()) } else { error }
            })
        };
        let errors = measure(1.0)?;
        let errors = errors.better_unit().map_or(Ok(errors), measure)?;
        let is_equal =
            errors.mismatches == 0 || self.rms.is_some_and(|most| errors.relative_rms() <= most);
        Ok((if is_equal { Verdict::Equal } else { Verdict::ValuesDiffer }, Some(errors)))
    }

    /// The dtypes to read two entries as, given their own.
    fn dtypes(&self, sides: [&Handle<'_>; 2], own: [DType; 2]) -> [DType; 2] {
        let is_wide = |side: usize| {
            own[side].kind() == Kind::Float && own[side].bits() >= 16 && !sides[side].is_decoded()
        };
        let [x, y] = [0, 1].map(|side| match sides[side].is_decoded() {
            true if is_wide(1 - side) => own[1 - side],
            true => DType::F32,
            false => own[side],
        });
        match self.cast {
            Some(_) => [if x.bits() < y.bits() { x } else { y }; 2],
            None => [x, y],
        }
    }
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

    /// If no name is on both sides, the prefix of each side's names that seems to be the cause.
    pub fn differing_prefixes(&self) -> Option<[&str; 2]> {
        let names = |verdict| {
            Vec::from_iter(
                self.tensors.iter().filter(|it| it.verdict == verdict).map(ComparedTensor::name),
            )
        };
        let (a, b) = (names(Verdict::OnlyInA), names(Verdict::OnlyInB));
        (a.len() + b.len() == self.tensors.len()).then(|| pairing::differing_prefixes(&a, &b))?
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

impl ComparedTensor<'_> {
    /// The tensor's key.
    pub fn key(&self) -> &str {
        self.a().or(self.b()).map_or("", Entry::key)
    }

    /// The name that the two sides were paired by: the key, once [renamed](CompareOptions::rename).
    pub fn name(&self) -> &str {
        &self.pair.name
    }

    /// The entry of the first checkpoint.
    pub fn a(&self) -> Option<&Entry> {
        self.pair.a.as_deref()
    }

    /// The entry of the second checkpoint.
    pub fn b(&self) -> Option<&Entry> {
        self.pair.b.as_deref()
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

    /// `‖a − b‖` over the larger of the two norms, likewise.
    pub fn relative_rms_error(&self) -> Option<f64> {
        self.errors.map(|errors| errors.relative_rms())
    }

    /// The cosine of the angle between the two, over the pairs of values that are finite. It is 1 if
    /// they are equal, and otherwise 0 if one is all zeros.
    pub fn cosine(&self) -> Option<f64> {
        self.errors.map(|errors| errors.cosine())
    }

    /// The Euclidean norm of each side, over the same pairs.
    pub fn norms(&self) -> Option<[f64; 2]> {
        self.errors.map(|errors| errors.norms())
    }

    /// The index of the first element with the largest absolute error, if any differs.
    pub fn worst_index(&self) -> Option<Vec<usize>> {
        let (entry, worst) = (self.a()?, self.errors?.worst?);
        let mut rest = if entry.dtype()?.kind() == Kind::Complex { worst / 2 } else { worst };
        let mut index = entry.shape().extents().to_vec();
        for place in index.iter_mut().rev() {
            (*place, rest) = (rest % *place, rest / *place);
        }
        Some(index)
    }

    /// How many values are outside the tolerances, if they were compared. The two parts of a
    /// complex element count as two values.
    pub fn mismatch_count(&self) -> Option<u64> {
        self.errors.map(|errors| errors.mismatches)
    }
}
