//! Refusing a dtype that the format lacks, and warning of casts that may surprise.

use ndcast_dtype::{DType, Kind};

use super::planner::Planner;
use super::step::Operation;
use crate::error::{Error, ErrorKind, Result};
use crate::index::Entry;
use crate::warning::listed;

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
        let casts = casts
            .map(|step| (step.source(), step.operation.cast().from(), step.operation.cast().to()));
        let changes = casts.clone().filter(|(_, from, to)| from != to);
        let unscaled = changes.clone().find(|&(_, from, to)| {
            to.bits() <= 8
                && to != DType::Bool
                && (from.kind() == Kind::Float || to.kind() == Kind::Float)
        });
        let is_idle = self.options.quantize.is_none()
            && !casts.clone().any(|(_, from, to)| from != to || Some(from) == self.options.to);

        // A few wide tensors among narrow ones were left so on purpose.
        let count = |wide: bool| -> u128 {
            let floats = casts.clone().filter(|(entry, ..)| {
                entry
                    .dtype()
                    .is_some_and(|it| it.kind() == Kind::Float && (it.bits() >= 32) == wide)
            });
            floats.map(|(entry, ..)| entry.shape().element_count() as u128).sum()
        };
        let are_few = count(true) * 10 < count(false) && self.options.cast.is_empty();
        let is_fragile = |(entry, from, to): &(&Entry, DType, DType)| {
            let is_narrowed = !entry.is_decoded()
                && from.kind() == Kind::Float
                && from.bits() >= 32
                && to.bits() <= 16;
            is_narrowed && (are_few || FRAGILE.iter().any(|word| entry.key().contains(word)))
        };
        let fragile: Vec<_> = changes.filter(is_fragile).map(|(entry, ..)| entry.key()).collect();

        if let Some((_, _, to)) = unscaled {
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
        if !fragile.is_empty() {
            let names = listed(&fragile, 6);
            self.warn(format_args!(
                "models often need these in full precision, which --keep would give them: {names}"
            ));
        }
    }
}

/// Words in the names of rotary frequencies and of batch normalisation's parameters.
const FRAGILE: [&str; 8] = [
    "inv_freq",
    "rope.freqs",
    "running_mean",
    "running_var",
    "moving_mean",
    "moving_var",
    "_gamma",
    "_beta",
];
