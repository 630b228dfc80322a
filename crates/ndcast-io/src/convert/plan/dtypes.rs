//! Refusing a dtype that the format lacks or that needs a scale, and warning of casts that may surprise.

use ndcast_dtype::{DType, Kind};

use super::planner::Planner;
use super::step::Operation;
use crate::error::{Error, ErrorKind, Result};

impl Planner<'_, '_> {
    pub(super) fn check_dtype(&self, dtype: DType) -> Result<()> {
        let holds = |dtype| self.writer.holds(dtype, &self.options.write);
        if holds(dtype) {
            return Ok(());
        }
        let held =
            || DType::ALL.iter().copied().filter(|&other| holds(other) && dtype.casts_to(other));
        let family = |dtype: DType| matches!(dtype.kind(), Kind::Float | Kind::Complex);
        // The narrowest that loses nothing, of the same family if possible; or else the most precise.
        let exact = held().filter(|&other| dtype.casts_exactly_to(other)).min_by_key(|&other| {
            (family(other) != family(dtype), other.bits(), other.kind() != dtype.kind())
        });
        let nearest =
            || held().max_by_key(|&other| (family(other) == family(dtype), other.precision()));
        let suggestion = exact.or_else(nearest);

        let advice = match (exact, suggestion) {
            (Some(other), _) => format!("; {other} holds all of its values"),
            (None, Some(other)) => format!("; the nearest that it has is {other}"),
            (None, None) => String::new(),
        };
        let message = format!("the {} format has no {dtype}{advice}", self.format);
        Err(Error::new(ErrorKind::MissingDType, message).suggesting(suggestion))
    }

    pub(super) fn warn_of_casts(&mut self) {
        let casts =
            self.steps.iter().filter(|step| !matches!(step.operation, Operation::Encode(_)));
        let pairs =
            casts.clone().map(|step| (step.operation.cast().from(), step.operation.cast().to()));
        let unscaled = pairs.clone().find(|&(from, to)| {
            let has_floats = from.kind() == Kind::Float || to.kind() == Kind::Float;
            from != to && to.bits() <= 8 && to != DType::Bool && has_floats
        });
        let is_idle = self.options.quantize.is_none()
            && !pairs.clone().any(|(from, to)| from != to || Some(from) == self.options.to)
            && !casts.clone().any(|step| step.keeps_full_precision);

        if let Some((_, to)) = unscaled {
            let (least, greatest) = (to.min_positive(), to.max());
            self.warn(format_args!(
                "no scale is applied in the cast to {to}, which holds magnitudes from {least:?} to \
                 {greatest:?}; --quantize applies one"
            ));
        }
        if let Some(to) = self.options.to.filter(|_| is_idle) {
            self.warn(format_args!(
                "no tensor is cast to {to}: only floats are, unless others are named"
            ));
        }
    }
}

/// Weights are mostly far below 1, so without a scale an integer or four bits hold nothing of them.
pub(super) fn check_no_scale_needed(from: DType, to: DType) -> Result<()> {
    let is_coarse =
        to.bits() < 8 || matches!(to.kind(), Kind::Bool | Kind::Signed | Kind::Unsigned);
    if from != to && from.kind() == Kind::Float && is_coarse {
        let message =
            format!("a cast to {to} applies no scale, and would wipe out a model's weights");
        return Err(Error::new(ErrorKind::Unscaled, message));
    }
    Ok(())
}
