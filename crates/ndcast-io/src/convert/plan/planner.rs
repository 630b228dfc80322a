//! From a checkpoint and options to a plan, or a refusal. Nothing here reads an element.

use std::fmt::Display;

use ndcast_dtype::DType;

use super::files::File;
use super::select::{self, Choice};
use super::step::{Operation, Step};
use super::{Plan, scales};
use crate::blocks::Cast;
use crate::checkpoint::Checkpoint;
use crate::convert::options::ConvertOptions;
use crate::error::Result;
use crate::formats::{Format, Item, Writer};
use crate::index::Entry;
use crate::warning::Warning;

impl ConvertOptions {
    /// Works out all that converting `checkpoint` to `format` will write, from its index alone.
    ///
    /// # Errors
    /// If a glob matches nothing; an entry that is to be written cannot be converted; the format
    /// cannot hold a tensor; or a quantised weight would be parted from its scale.
    pub fn plan<'a>(&self, checkpoint: &'a Checkpoint<'a>, format: Format) -> Result<Plan<'a>> {
        let mut planner = Planner::new(self, format)?;
        planner.add_checkpoint(checkpoint)?;
        planner.warn_of_casts();
        Plan::new(planner)
    }
}

/// A plan in the making.
pub(super) struct Planner<'a, 'o> {
    pub(super) options: &'o ConvertOptions,
    pub(super) format: Format,
    pub(super) writer: &'static dyn Writer,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) items: Vec<Item>,
    pub(super) files: Vec<File>,
    pub(super) dropped: Vec<&'a Entry>,
    pub(super) warnings: Vec<Warning>,
}

impl<'a, 'o> Planner<'a, 'o> {
    fn new(options: &'o ConvertOptions, format: Format) -> Result<Self> {
        let writer = format.writer()?;
        writer.check_options(&options.write)?;
        Ok(Self {
            options,
            format,
            writer,
            steps: Vec::new(),
            items: Vec::new(),
            files: Vec::new(),
            dropped: Vec::new(),
            warnings: Vec::new(),
        })
    }

    pub(super) fn warn(&mut self, message: impl Display) {
        self.warnings.push(Warning::new(message));
    }

    fn add_checkpoint(&mut self, checkpoint: &'a Checkpoint<'a>) -> Result<()> {
        self.warnings.extend_from_slice(checkpoint.warnings());
        let mut choices = select::choose(self.options, checkpoint)?;
        self.warnings.extend(scales::protect(checkpoint, &mut choices)?);

        let first = self.items.len();
        for (entry, choice) in checkpoint.entries().iter().zip(choices) {
            let to = match choice {
                Choice::Drop => {
                    self.dropped.push(entry);
                    continue;
                }
                Choice::Keep => entry.as_dense()?.dtype,
                Choice::Cast(to) => to,
            };
            self.add_cast(checkpoint, entry, to).map_err(|error| error.in_tensor(entry.key()))?;
        }
        self.name_items(checkpoint, first)?;
        self.add_files(checkpoint, first)
    }

    /// Adds the step that writes an entry as `dtype`, under its own name.
    fn add_cast(
        &mut self,
        checkpoint: &'a Checkpoint<'a>,
        entry: &'a Entry,
        dtype: DType,
    ) -> Result<()> {
        let from = entry.as_dense()?.dtype;
        self.check_dtype(dtype)?;
        let stored = self.writer.stored_dtype(dtype, &self.options.write);
        let operation = Operation::Cast(Cast::new(from, stored, self.options.rules)?);
        let id = self.items.len();
        let (name, shape) = (entry.name.clone(), entry.shape().clone());
        self.items.push(Item { name, shape, dtype, stored, id });
        self.steps.push(Step { checkpoint, inputs: vec![entry], operation, outputs: id..id + 1 });
        Ok(())
    }
}
