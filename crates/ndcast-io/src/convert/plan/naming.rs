//! The names that tensors get in the output.

use std::sync::Arc;

use super::planner::Planner;
use super::step::step_of;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Names;
use crate::index::{self, Renames};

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
            self.warn(format_args!("the {format} format has no room for the name {name:?}"));
        }
        Ok(())
    }

    fn strip_prefixes(&mut self, first: usize) {
        let prefixes = &self.options.prefixes;
        for name in self.items[first..].iter_mut().filter_map(|item| item.name.as_mut()) {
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

    pub(super) fn warn_of_unused_prefixes(&mut self) {
        let (prefixes, used) = (&self.options.prefixes, std::mem::take(&mut self.used_prefixes));
        for (prefix, _) in prefixes.iter().zip(used).filter(|(_, used)| !used) {
            self.warn(format_args!("no name starts with {prefix:?}"));
        }
    }
}
