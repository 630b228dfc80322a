//! The pass that gives weights the names that the options ask for and the format allows.

use std::collections::HashMap;
use std::sync::Arc;

use ndcast_formats::{Names, unique_names};
use ndcast_model::interleaves_rows;
use ndcast_model::quantized::{QuantizedWeight, parts_of};

use super::job::Job;
use crate::convert::options::ConvertOptions;
use crate::convert::weight::Weight;
use crate::error::{Error, Result};
use crate::names::Renames;
use crate::warning::{Remarks, Warning, WarningKind};

/// The options' prefixes and patterns, each with whether it has fitted a name yet.
pub(crate) struct Naming<'o> {
    prefixes: Vec<(&'o str, bool)>,
    renames: Renames<'o>,
}

impl<'o> Naming<'o> {
    pub(crate) fn new(options: &'o ConvertOptions) -> Result<Self> {
        let prefixes = options.prefixes.iter().map(|prefix| (&**prefix, false)).collect();
        Ok(Self { prefixes, renames: Renames::new(&options.renames)? })
    }

    pub(crate) fn check_used(&self, remarks: &mut Remarks) -> Result<()> {
        for (prefix, _) in self.prefixes.iter().filter(|(_, is_used)| !is_used) {
            remarks.warn(WarningKind::NoEffect, format_args!("no name starts with {prefix:?}"));
        }
        self.renames.check_used()
    }

    fn strip_prefix<'n>(&mut self, name: &'n str) -> &'n str {
        let found = self
            .prefixes
            .iter_mut()
            .find(|(prefix, _)| name.len() > prefix.len() && name.starts_with(prefix));
        let Some((prefix, is_used)) = found else { return name };
        *is_used = true;
        &name[prefix.len()..]
    }

    fn rename(&mut self, weights: &mut [Weight<'_>]) -> Result<()> {
        if self.renames.is_empty() {
            return Ok(());
        }
        for weight in &mut *weights {
            weight.name = Some(self.renames.apply(weight.name())?.into());
        }
        Renames::check_distinct(weights.iter().map(|weight| (weight.source.key(), weight.name())))
    }
}

pub(crate) fn apply(
    job: &Job<'_, '_>,
    naming: &mut Naming<'_>,
    weights: &mut [Weight<'_>],
    still_quantized: &[&QuantizedWeight],
    remarks: &mut Remarks,
) -> Result<()> {
    let must_be_unique = match job.writer.names() {
        Names::Lone => return naming.rename(weights),
        Names::Free => false,
        Names::NoneOrUnique => weights.iter().any(|weight| weight.name.is_some()),
        Names::Unique => true,
    };
    let (has_patterns, mut made_up) = (!naming.renames.is_empty(), Vec::new());
    for (position, weight) in weights.iter_mut().enumerate() {
        if (must_be_unique || has_patterns) && weight.name.as_deref() != Some(weight.source.key()) {
            weight.name = Some(weight.source.key().into());
            made_up.extend((!has_patterns).then_some(position));
        }
        let stripped = naming.strip_prefix(job.selector.network.own_name(weight.name()));
        if stripped.len() < weight.name().len() {
            weight.name = Some(Arc::from(stripped));
        }
    }
    naming.rename(weights)?;
    check_renamed_whole(job, weights, still_quantized)?;
    check_rows_not_interleaved(job, weights)?;

    if must_be_unique && !naming.prefixes.is_empty() {
        for (position, name) in unique_names(weights.iter().map(|weight| weight.name.as_deref())) {
            weights[position].name = Some(name);
            made_up.push(position);
        }
    }
    made_up.sort_unstable();
    made_up.dedup();
    if let Some(example) = made_up.first().map(|&position| &weights[position]) {
        let (format, count, name) = (job.format, made_up.len(), example.name());
        let message = format!(
            "the {format} format needs a unique name for each tensor, so {count} got a new one, such as {name:?}"
        );
        remarks
            .warnings
            .push(Warning::new(WarningKind::Names, message).about(example.source.key()));
    }
    Ok(())
}

/// A loader finds a quantised weight's other tensors, and its settings, by name.
fn check_renamed_whole(
    job: &Job<'_, '_>,
    weights: &[Weight<'_>],
    still_quantized: &[&QuantizedWeight],
) -> Result<()> {
    if still_quantized.is_empty() {
        return Ok(());
    }
    let new_names: HashMap<_, _> = weights.iter().map(|it| (it.source.key(), it.name())).collect();
    let dtypes: HashMap<_, _> =
        weights.iter().filter_map(|it| Some((it.name(), it.dense_dtype()?))).collect();
    for weight in still_quantized {
        let extras =
            weight.extras().iter().map(|&position| job.checkpoint.entries()[position].key());
        let keys = weight.keys().chain(extras);
        let pairs: Vec<_> = keys.filter_map(|old| Some((old, *new_names.get(old)?))).collect();
        let Some(&(codes, new_codes)) = pairs.first() else { continue };
        // They may also take another convention's names.
        let recognised = parts_of(new_codes, |name| dtypes.get(name).copied());
        let is_parted = |&&(old, new): &&(&str, &str)| {
            let is_recognised =
                weight.has_plain_name() && recognised.iter().any(|part| part == new);
            !is_recognised && !is_renamed_alike([codes, old], [new_codes, new])
        };
        let fault = match (pairs.iter().find(is_parted), weight.name_in_use()) {
            (Some((old, new)), _) => format!("its other tensor {old:?} would be {new:?}"),
            (_, Some(name))
                if !format!(".{new_codes}").contains(&format!(".{name}."))
                    && codes != new_codes =>
            {
                format!("the config or the metadata describes it as {name:?}")
            }
            _ => continue,
        };
        let message = format!("cannot become {new_codes:?} while it is quantised: {fault}");
        return Err(Error::scale(message).in_tensor(codes));
    }
    Ok(())
}

/// Under transformers' names, llama.cpp's order of the rows of Q and K would load and be wrong.
fn check_rows_not_interleaved(job: &Job<'_, '_>, weights: &[Weight<'_>]) -> Result<()> {
    let architecture = job.checkpoint.metadata().get("general.architecture");
    if !architecture.is_some_and(|name| interleaves_rows(name)) {
        return Ok(());
    }
    for weight in weights {
        let (old, new) = (weight.source.key(), weight.name());
        let pairs = [(".attn_q.", "q_proj"), (".attn_k.", "k_proj")];
        if pairs.iter().any(|(from, to)| old.contains(from) && new.contains(to)) {
            let message = format!(
                "cannot become {new:?}: llama.cpp interleaves its rows, and a new name does not put them back"
            );
            return Err(Error::unsupported(message).in_tensor(old));
        }
    }
    Ok(())
}

/// Whether two new names differ from each other as the old ones did.
fn is_renamed_alike(old: [&str; 2], new: [&str; 2]) -> bool {
    let shared = old[0].bytes().zip(old[1].bytes()).take_while(|(a, b)| a == b).count();
    let stems =
        [0, 1].map(|side| new[side].as_bytes().strip_suffix(&old[side].as_bytes()[shared..]));
    stems[0].is_some() && stems[0] == stems[1]
}
