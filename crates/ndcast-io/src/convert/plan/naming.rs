//! The names that tensors get in the output.

use std::collections::HashMap;
use std::sync::Arc;

use super::planner::Planner;
use super::step::step_of;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Names;
use crate::index::quantized::parts_of;
use crate::index::{self, Renames};
use crate::model::interleaves_rows;

impl Planner<'_, '_> {
    /// Gives the items from `first` on the names that the options ask for and the format allows.
    pub(super) fn name_items(&mut self, checkpoint: &Checkpoint<'_>, first: usize) -> Result<()> {
        let unique = match self.writer.names() {
            Names::Lone => {
                self.rename(first)?;
                return self.drop_name(checkpoint);
            }
            Names::Free => false,
            Names::NoneOrUnique => self.items[first..].iter().any(|item| item.name.is_some()),
            Names::Unique => true,
        };
        let mut made_up = Vec::new();
        if unique || !self.renames.is_empty() {
            for item in &mut self.items[first..] {
                let step = step_of(&self.steps, item);
                if let (Some(key), 1) = (&step.source().key, step.outputs.len()) {
                    item.name = Some(key.clone());
                    made_up.extend(Some(item.id).filter(|_| self.renames.is_empty()));
                }
            }
        }
        self.strip_prefixes(first);
        self.rename(first)?;
        self.check_weights_renamed_whole(checkpoint, first)?;
        self.check_rows_not_interleaved(checkpoint, first)?;
        if unique && !self.options.prefixes.is_empty() {
            let names = self.items[first..].iter().map(|item| item.name.as_deref());
            for (position, name) in index::unique_names(names) {
                self.items[first + position].name = Some(name);
                made_up.push(first + position);
            }
        }
        made_up.sort_unstable();
        made_up.dedup();
        if let Some(&example) = made_up.first() {
            let (format, count, name) = (self.format, made_up.len(), self.items[example].name());
            self.warn(format!(
                "the {format} format needs a unique name for each tensor, so {count} got a new one, such as {name:?}"
            ));
        }
        Ok(())
    }

    fn drop_name(&mut self, checkpoint: &Checkpoint<'_>) -> Result<()> {
        let format = self.format;
        let [item] = &mut self.items[..] else {
            let count = self.items.len();
            let message = format!("the {format} format holds exactly one tensor, not {count}");
            return Err(Error::new(ErrorKind::TensorCount, message));
        };
        if let Some(name) = item.name.take().filter(|_| !checkpoint.is_lone_array()) {
            self.note(format_args!("the {format} format has no room for the name {name:?}"));
        }
        Ok(())
    }

    fn strip_prefixes(&mut self, first: usize) {
        let prefixes = &self.options.prefixes;
        for name in self.items[first..].iter_mut().filter_map(|item| item.name.as_mut()) {
            if !self.selection.network.prefix.is_empty() {
                *name = self.selection.network.own_name(name).into();
            }
            let fits = |prefix: &String| name.len() > prefix.len() && name.starts_with(prefix);
            if let Some(found) = prefixes.iter().position(fits) {
                self.used_prefixes[found] = true;
                *name = Arc::from(&name[prefixes[found].len()..]);
            }
        }
    }

    fn rename(&mut self, first: usize) -> Result<()> {
        if self.renames.is_empty() {
            return Ok(());
        }
        for item in &mut self.items[first..] {
            item.name = Some(self.renames.apply(item.name())?.into());
        }
        let items = self.items[first..].iter();
        Renames::check_distinct(
            items.map(|item| (step_of(&self.steps, item).source().key(), item.name())),
        )
    }

    /// A loader finds a quantised weight's other tensors, and its settings, by name.
    fn check_weights_renamed_whole(&self, checkpoint: &Checkpoint<'_>, first: usize) -> Result<()> {
        if self.still_quantized.is_empty() {
            return Ok(());
        }
        let items = &self.items[first..];
        let new_names: HashMap<_, _> = items
            .iter()
            .map(|item| (step_of(&self.steps, item).source().key(), item.name()))
            .collect();
        let dtypes: HashMap<_, _> = items.iter().map(|item| (item.name(), item.dtype)).collect();
        for weight in &self.still_quantized {
            let extras = weight.extras.iter().map(|&position| checkpoint.entries()[position].key());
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
            let fault = match (pairs.iter().find(is_parted), &weight.name_in_use) {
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
            return Err(Error::new(ErrorKind::Scale, message).in_tensor(codes));
        }
        Ok(())
    }

    /// Under transformers' names, llama.cpp's order of the rows of Q and K would load and be wrong.
    fn check_rows_not_interleaved(&self, checkpoint: &Checkpoint<'_>, first: usize) -> Result<()> {
        let architecture = checkpoint.metadata().get("general.architecture");
        if !architecture.is_some_and(|name| interleaves_rows(name)) {
            return Ok(());
        }
        for item in &self.items[first..] {
            let (old, new) = (step_of(&self.steps, item).source().key(), item.name());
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

    pub(super) fn warn_of_unused_prefixes(&mut self) {
        let (prefixes, used) = (&self.options.prefixes, std::mem::take(&mut self.used_prefixes));
        for (prefix, _) in prefixes.iter().zip(used).filter(|(_, used)| !used) {
            self.warn(format_args!("no name starts with {prefix:?}"));
        }
    }
}

/// Whether two new names differ from each other as the old ones did.
fn is_renamed_alike(old: [&str; 2], new: [&str; 2]) -> bool {
    let shared = old[0].bytes().zip(old[1].bytes()).take_while(|(a, b)| a == b).count();
    let stems =
        [0, 1].map(|side| new[side].as_bytes().strip_suffix(&old[side].as_bytes()[shared..]));
    stems[0].is_some() && stems[0] == stems[1]
}
