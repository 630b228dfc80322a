//! The names that tensors get in the output.

use std::sync::Arc;

use super::planner::Planner;
use super::step::step_of;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Names;
use crate::index;

impl Planner<'_, '_> {
    /// Strips the prefixes from the items from `first` on, and fits their names to the format.
    pub(super) fn name_items(&mut self, checkpoint: &Checkpoint<'_>, first: usize) -> Result<()> {
        let unique = match self.writer.names() {
            Names::Lone => return self.drop_name(checkpoint),
            Names::Free => false,
            Names::NoneOrUnique => self.items[first..].iter().any(|item| item.name.is_some()),
            Names::Unique => true,
        };
        let mut made_up = Vec::new();
        if unique {
            for item in &mut self.items[first..] {
                if let Some(key) = &step_of(&self.steps, item).source().key {
                    item.name = Some(key.clone());
                    made_up.push(item.id);
                }
            }
        }
        self.strip_prefixes(first);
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
        let mut used = vec![false; prefixes.len()];
        for name in self.items[first..].iter_mut().filter_map(|item| item.name.as_mut()) {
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
}
