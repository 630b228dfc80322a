//! Refusing a dtype that the format lacks, and warning of casts that may surprise.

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
        let (mut unscaled, mut any) = (None, false);
        for step in &self.steps {
            let (Operation::Cast(cast) | Operation::Transpose(_, cast)) = step.operation;
            let (from, to) = (cast.from(), cast.to());
            any |= from != to || Some(from) == self.options.to;
            if from != to && to.kind() == Kind::Float && to.bits() <= 8 {
                unscaled = Some(to);
            }
        }
        if let Some(to) = unscaled {
            let (least, greatest) = (to.min_positive(), to.max());
            self.warn(format_args!(
                "no scale is applied in the cast to {to}, which holds magnitudes from {least:?} to {greatest:?}"
            ));
        }
        if let Some(to) = self.options.to.filter(|_| !any) {
            self.warn(format_args!(
                "no tensor is cast to {to}: only floats are, unless others are named"
            ));
        }
    }
}
