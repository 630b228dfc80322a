//! The pass that casts the weights that are not quantised, and keeps in full precision those that the
//! model needs so.

use ndcast_dtype::{DType, Kind};
use ndcast_kernels::Overflow;
use ndcast_model::{Architecture, Fragile};

use super::job::Job;
use super::select::is_weight_float;
use crate::convert::weight::{Storage, Weight};
use crate::error::{Error, ErrorKind, Result};

pub(crate) fn apply(job: &Job<'_, '_>, weights: &mut [Weight<'_>]) -> Result<()> {
    let changes_dtypes = job.options.to.is_some() || job.options.dequantize || job.decodes();
    let needs = changes_dtypes.then(|| Needs::of(job)).transpose()?;
    for weight in weights {
        if let Some(dtype) = weight.dense_dtype() {
            cast(job, weight, dtype, needs.as_ref())
                .map_err(|error| error.in_tensor(weight.source.key()))?;
        }
    }
    Ok(())
}

fn cast(
    job: &Job<'_, '_>,
    weight: &mut Weight<'_>,
    dtype: DType,
    needs: Option<&Needs<'_>>,
) -> Result<()> {
    let (options, is_asked_for) = (job.options, job.selector.singles_out(&weight.source));
    if !is_asked_for && !options.rules.exact {
        check_no_scale_needed(weight.values.dtype(), dtype)?;
    }
    let needed = needs
        .filter(|_| !is_asked_for && !options.all_floats)
        .and_then(|needs| needs.wider_than(dtype, weight));
    let dtype = needed.unwrap_or(dtype);
    job.check_dtype(dtype)?;
    let stored = job.writer.stored_dtype(dtype, &options.write);
    weight.values = weight.values.cast(stored, options.rules)?;
    (weight.storage, weight.keeps_full_precision) = (Storage::Dense(dtype), needed.is_some());

    // A loader's own cast to 16 bits would wipe out the same matrices.
    let is_loaders_cast = stored.bits() >= 16 && needs.is_some_and(|needs| needs.fragile.is_none());
    weight.must_survive = options.rules.overflow == Overflow::Error
        && weight.values.shape().rank() >= 2
        && !(is_asked_for || is_loaders_cast);
    Ok(())
}

/// Weights are mostly far below 1, so without a scale an integer or four bits hold nothing of them.
fn check_no_scale_needed(from: DType, to: DType) -> Result<()> {
    let is_coarse =
        to.bits() < 8 || matches!(to.kind(), Kind::Bool | Kind::Signed | Kind::Unsigned);
    if from != to && from.kind() == Kind::Float && is_coarse {
        let message =
            format!("a cast to {to} applies no scale, and would wipe out a model's weights");
        return Err(Error::new(ErrorKind::Unscaled, message));
    }
    Ok(())
}

/// Which tensors a model needs in full precision.
struct Needs<'c> {
    architecture: Architecture,
    /// Absent where the loader is known, since it alone then decides.
    fragile: Option<Fragile<'c>>,
}

impl<'c> Needs<'c> {
    fn of(job: &Job<'c, '_>) -> Result<Self> {
        let architecture = Architecture::of(&job.checkpoint.config()?);
        let fragile = || {
            Fragile::among(job.checkpoint.decoded_entries().into_iter().filter_map(|entry| {
                let dtype = entry.dtype().filter(|&dtype| is_weight_float(dtype))?;
                entry
                    .key()
                    .starts_with(&job.selector.network.prefix)
                    .then(|| (entry.key(), dtype, entry.shape().element_count()))
            }))
        };
        let is_known = architecture.is_known() && job.checkpoint.has_usual_name();
        Ok(Self { architecture, fragile: (!is_known).then(fragile) })
    }

    /// The dtype that a weight needs in a model of `dtype`, if that will not do.
    fn wider_than(&self, dtype: DType, weight: &Weight<'_>) -> Option<DType> {
        // A merged tensor needs no more than its base had.
        let own = weight.source.dtype().filter(|_| !weight.is_decoded());
        let (name, from) = (weight.source.key(), own.unwrap_or(weight.values.dtype()));
        if dtype.bits() >= 32 || !is_weight_float(from) || from.casts_exactly_to(dtype) {
            None
        } else if weight.is_decoded() {
            self.architecture.keeps_in_f32(name, dtype).then_some(DType::F32)
        } else {
            let is_fragile = self.fragile.as_ref().is_some_and(|it| it.contains(name, from));
            (is_fragile || self.architecture.keeps_in_f32(name, dtype)).then_some(from)
        }
    }
}
