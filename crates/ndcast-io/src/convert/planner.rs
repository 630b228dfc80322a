//! From an index and options to a plan, or a refusal. Nothing here reads an element.

use std::sync::Arc;

use ndcast_dtype::{DType, Kind};

use super::options::ConvertOptions;
use super::plan::Plan;
use super::scales;
use super::select::{self, Choice};
use crate::cast::Cast;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::format::Format;
use crate::names;
use crate::warning::Warning;
use crate::writer::{Item, Names, Output, Writer};

pub(super) fn plan<'a>(
    options: &ConvertOptions,
    checkpoint: &'a Checkpoint<'a>,
    format: Format,
) -> Result<Plan<'a>> {
    let writer = format.writer()?;
    writer.check_options(&options.write)?;
    let mut planner =
        Planner { options, checkpoint, format, writer, warnings: checkpoint.warnings().to_vec() };

    let mut choices = select::choose(options, checkpoint)?;
    planner.warnings.extend(scales::protect(checkpoint, &mut choices)?);

    let mut items = planner.items(&choices)?;
    planner.name(&mut items)?;
    let mut outputs = planner.outputs(items);
    for output in &mut outputs {
        planner.finish(output)?;
    }
    planner.check_casts(&outputs)?;
    Plan::new(checkpoint, format, options, outputs, planner.warnings)
}

struct Planner<'p> {
    options: &'p ConvertOptions,
    checkpoint: &'p Checkpoint<'p>,
    format: Format,
    writer: &'static dyn Writer,
    warnings: Vec<Warning>,
}

impl Planner<'_> {
    fn warn(&mut self, message: impl std::fmt::Display) {
        self.warnings.push(Warning::new(message));
    }

    /// An item, under its entry's own name, for each entry that is not dropped.
    fn items(&self, choices: &[Choice]) -> Result<Vec<Item>> {
        let mut items = Vec::with_capacity(choices.len());
        for (position, (entry, choice)) in self.checkpoint.entries().iter().zip(choices).enumerate()
        {
            let dtype = match *choice {
                Choice::Drop => continue,
                Choice::Keep => entry.as_dense()?.dtype,
                Choice::Cast(to) => entry.as_dense().and(Ok(to))?,
            };
            self.check_dtype(dtype).map_err(|error| error.in_tensor(entry.key()))?;
            let (name, shape) = (entry.name.clone(), entry.shape().clone());
            items.push(Item { name, shape, dtype, stored: dtype, entry: position });
        }
        Ok(items)
    }

    fn check_dtype(&self, dtype: DType) -> Result<()> {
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

    /// Strips the prefixes, and fits the names to the format.
    fn name(&mut self, items: &mut [Item]) -> Result<()> {
        let (format, entries) = (self.format, self.checkpoint.entries());
        let unique = match self.writer.names() {
            Names::Lone => return self.drop_name(items),
            Names::Free => false,
            Names::NoneOrUnique => items.iter().any(|item| item.name.is_some()),
            Names::Unique => true,
        };
        let mut made = Vec::new();
        if unique {
            for (position, item) in items.iter_mut().enumerate() {
                if let Some(key) = &entries[item.entry].key {
                    item.name = Some(key.clone());
                    made.push(position);
                }
            }
        }
        self.strip_prefixes(items);
        if unique && !self.options.prefixes.is_empty() {
            for (position, name) in
                names::replacements(items.iter().map(|item| item.name.as_deref()))
            {
                items[position].name = Some(name);
                made.push(position);
            }
        }
        made.sort_unstable();
        made.dedup();
        if let Some(&first) = made.first() {
            let (count, name) = (made.len(), items[first].name());
            self.warn(format_args!(
                "the {format} format needs a unique name for each tensor, so {count} got a new one, such as {name:?}"
            ));
        }
        Ok(())
    }

    fn drop_name(&mut self, items: &mut [Item]) -> Result<()> {
        let format = self.format;
        let [item] = items else {
            let count = items.len();
            let message = format!("the {format} format holds exactly one tensor, not {count}");
            return Err(Error::new(ErrorKind::TensorCount, message));
        };
        if let Some(name) = item.name.take().filter(|_| !self.checkpoint.lone) {
            self.warn(format_args!("the {format} format has no room for the name {name:?}"));
        }
        Ok(())
    }

    fn strip_prefixes(&mut self, items: &mut [Item]) {
        let prefixes = &self.options.prefixes;
        let mut used = vec![false; prefixes.len()];
        for name in items.iter_mut().filter_map(|item| item.name.as_mut()) {
            let fits = |prefix: &String| name.len() > prefix.len() && name.starts_with(prefix);
            if let Some(found) = prefixes.iter().position(fits) {
                used[found] = true;
                *name = Arc::from(&name[prefixes[found].len()..]);
            }
        }
        for (prefix, _) in prefixes.iter().zip(used).filter(|(_, used)| !used) {
            self.warn(format_args!("no name starts with {prefix:?}"));
        }
    }

    /// One output for each shard, or else one for everything.
    fn outputs(&mut self, items: Vec<Item>) -> Vec<Output> {
        let index = &self.checkpoint.index;
        if self.format.is_sharded() && !index.shards.is_empty() {
            let mut outputs: Vec<_> = (index.shards.iter())
                .map(|shard| Output { metadata: shard.metadata.clone(), ..Output::default() })
                .collect();
            for item in items {
                outputs[index.entries[item.entry].shard as usize].items.push(item);
            }
            return outputs;
        }

        let mut pairs = index.shards.iter().flat_map(|shard| &shard.metadata);
        if let Some((key, _)) = pairs.find(|&(key, value)| index.metadata.get(key) != Some(value)) {
            self.warn(format_args!(
                "the shards disagree on the metadata key {key:?}; the first value is kept"
            ));
        }
        // The totals only describe the shards.
        let keys: Vec<_> =
            index.shard_metadata.keys().filter(|key| !key.starts_with("total_")).collect();
        if !keys.is_empty() {
            self.warn(format_args!(
                "one file has no shard index, so that index's metadata is left out: {keys:?}"
            ));
        }
        vec![Output { items, metadata: index.metadata.clone(), ..Output::default() }]
    }

    /// Settles an output's metadata, and lets the writer have its say.
    fn finish(&mut self, output: &mut Output) -> Result<()> {
        output.metadata.extend(self.options.metadata.clone());
        if !self.writer.holds_metadata() && !output.metadata.is_empty() {
            let keys: Vec<_> = std::mem::take(&mut output.metadata).into_keys().collect();
            let format = self.format;
            self.warn(format_args!(
                "the {format} format has no room for metadata, so these keys are left out: {keys:?}"
            ));
        }
        output.options = self.options.write.clone();
        self.writer.prepare(output)?;
        self.warnings.append(&mut output.warnings);
        Ok(())
    }

    /// Refuses the casts that cannot be done, and warns of those that may surprise.
    fn check_casts(&mut self, outputs: &[Output]) -> Result<()> {
        let (mut unscaled, mut any) = (None, false);
        for item in outputs.iter().flat_map(|output| &output.items) {
            let entry = &self.checkpoint.entries()[item.entry];
            let (from, to) = (entry.as_dense()?.dtype, item.stored);
            Cast::new(from, to, self.options.rules)
                .map_err(|error| error.in_tensor(entry.key()))?;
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
        Ok(())
    }
}
