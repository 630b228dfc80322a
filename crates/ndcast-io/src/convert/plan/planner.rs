//! From a checkpoint and options to a plan, or a refusal. Nothing here reads an element.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use ndcast_dtype::DType;
use ndcast_shape::Layout;
use serde_json::Value;

use super::files::File;
use super::quantize;
use super::select::{Choice, Selection};
use super::step::{Operation, Step};
use super::{Input, Plan};
use crate::blocks::Cast;
use crate::checkpoint::Checkpoint;
use crate::convert::options::ConvertOptions;
use crate::error::{Error, Result};
use crate::formats::{Format, Item, Writer};
use crate::index::{Entry, Renames};
use crate::warning::Warning;

impl ConvertOptions {
    /// Works out all that converting `checkpoint` to `format` will write, from its index alone.
    ///
    /// # Errors
    /// If a glob matches nothing; an entry that is to be written cannot be converted; the format
    /// cannot hold a tensor; or a quantised weight would be parted from its scale.
    pub fn plan<'a>(&self, checkpoint: &'a Checkpoint<'a>, format: Format) -> Result<Plan<'a>> {
        let mut planner = Planner::new(self, Input::Checkpoint(checkpoint), format)?;
        planner.warn_of_input(checkpoint);
        let items = planner.add_tensors(checkpoint)?;
        planner.add_files(checkpoint, items, "".as_ref())?;
        planner.warn_of_neighbours(checkpoint);
        planner.finish()
    }
}

/// A plan in the making.
pub(super) struct Planner<'a, 'o> {
    pub(super) options: &'o ConvertOptions,
    pub(super) input: Input<'a>,
    pub(super) format: Format,
    pub(super) writer: &'static dyn Writer,
    pub(super) selection: Selection<'o>,
    pub(super) renames: Renames<'o>,
    /// Whether each of the options' prefixes has been taken off a name.
    pub(super) used_prefixes: Vec<bool>,
    pub(super) steps: Vec<Step<'a>>,
    pub(super) items: Vec<Item>,
    pub(super) files: Vec<File<'a>>,
    pub(super) dropped: Vec<&'a Entry>,
    pub(super) left_out: Vec<&'a Path>,
    pub(super) warnings: Vec<Warning>,
    /// Whether any weight is written as quantised as it was.
    pub(super) keeps_quantized: bool,
    /// A scale of the latest checkpoint that is written without its weight.
    pub(super) stray_scale: Option<&'a str>,
    /// What describes the weights that were quantised in the latest checkpoint.
    pub(super) quantization: Option<Value>,
}

impl<'a, 'o> Planner<'a, 'o> {
    pub(super) fn new(
        options: &'o ConvertOptions,
        input: Input<'a>,
        format: Format,
    ) -> Result<Self> {
        let writer = format.writer()?;
        writer.check_options(&options.write)?;
        quantize::check_options(options)?;
        Ok(Self {
            options,
            input,
            format,
            writer,
            selection: Selection::new(options, &input.checkpoints())?,
            renames: Renames::new(&options.renames)?,
            used_prefixes: vec![false; options.prefixes.len()],
            steps: Vec::new(),
            items: Vec::new(),
            files: Vec::new(),
            dropped: Vec::new(),
            left_out: Vec::new(),
            warnings: Vec::new(),
            keeps_quantized: false,
            stray_scale: None,
            quantization: None,
        })
    }

    pub(super) fn warn(&mut self, message: impl Display) {
        self.warnings.push(Warning::new(message));
    }

    /// Adds the steps for a checkpoint's entries, and says which items they make.
    pub(super) fn add_tensors(&mut self, checkpoint: &'a Checkpoint<'a>) -> Result<Range<usize>> {
        let choices = self.choose(checkpoint)?;
        let mut quantizer = self.quantizer(checkpoint)?;
        let (first, first_step) = (self.items.len(), self.steps.len());
        for (entry, choice) in choices {
            let to = match choice {
                Choice::Drop => {
                    self.dropped.push(entry);
                    continue;
                }
                Choice::Keep => entry.dtype().map_or_else(|| entry.source_dtype(), Ok)?,
                Choice::Cast(to) => to,
            };
            let encoded = quantizer
                .as_mut()
                .map(|quantizer| self.add_encode(quantizer, checkpoint, entry, to));
            let added = encoded.unwrap_or(Ok(false));
            (added.and_then(
                |added| if added { Ok(()) } else { self.add_cast(checkpoint, entry, to) },
            ))
            .map_err(|error| error.in_tensor(entry.key()))?;
        }
        if let Some(quantizer) = quantizer {
            self.finish_quantizing(quantizer, first_step)?;
        }
        self.name_items(checkpoint, first)?;
        Ok(first..self.items.len())
    }

    /// An entry, and those that hold it if it stands for a quantised weight.
    pub(super) fn inputs(checkpoint: &'a Checkpoint<'a>, entry: &'a Entry) -> Vec<&'a Entry> {
        let weight = checkpoint.quantized().weight(entry.key()).filter(|_| entry.is_decoded());
        let members = weight.into_iter().flat_map(|weight| &weight.members);
        std::iter::once(entry)
            .chain(members.map(|&(position, _)| &checkpoint.entries()[position]))
            .collect()
    }

    pub(super) fn warn_of_input(&mut self, checkpoint: &Checkpoint<'_>) {
        let selects = !(self.options.only.is_empty() && self.options.drop.is_empty());
        let applies = |warning: &&Warning| !(selects && warning.is_about_selecting);
        self.warnings.extend(checkpoint.warnings().iter().filter(applies).cloned());
        self.warnings.extend_from_slice(checkpoint.conversion_warnings());
        #[cfg(all(feature = "mindspore", feature = "pytorch"))]
        if self.format == Format::MindSpore
            && matches!(checkpoint.format(), Some(Format::PyTorch | Format::PyTorchShards))
        {
            self.warn("the output is in MindSpore's .ckpt format, which PyTorch cannot load");
        }
    }

    /// Adds the step that writes an entry as `dtype`, under its own name.
    fn add_cast(
        &mut self,
        checkpoint: &'a Checkpoint<'a>,
        entry: &'a Entry,
        dtype: DType,
    ) -> Result<()> {
        let from = entry.source_dtype()?;
        self.check_dtype(dtype)?;
        let stored = self.writer.stored_dtype(dtype, &self.options.write);
        let cast = Cast::new(from, stored, self.options.rules)?;
        let is_transposed = self.selection.transpose.matches_entry(entry);
        let (shape, operation) = if entry.is_decoded() {
            if is_transposed {
                return Err(Error::unsupported("decode it first, and transpose the result"));
            }
            (entry.shape().clone(), Operation::Decode(cast))
        } else if is_transposed {
            let layout = transposed(&entry.layout(), from)?;
            (layout.shape().clone(), Operation::Transpose(Box::new(layout), cast))
        } else {
            (entry.shape().clone(), Operation::Cast(cast))
        };
        let id = self.items.len();
        self.items.push(Item { name: entry.name.clone(), shape, dtype, stored, id });
        let inputs = Self::inputs(checkpoint, entry);
        self.steps.push(Step { checkpoint, inputs, operation, outputs: id..id + 1 });
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Plan<'a>> {
        self.renames.check_used()?;
        self.check_quantized()?;
        self.warn_of_unused_prefixes();
        self.warn_of_casts();
        Plan::new(self)
    }
}

fn transposed(layout: &Layout, dtype: DType) -> Result<Layout> {
    let rank = layout.shape().rank();
    if rank < 2 {
        let extents = layout.shape().extents();
        return Err(Error::options(format_args!(
            "transposing swaps the last two axes, but its shape is {extents:?}"
        )));
    }
    if dtype.bits() < 8 {
        return Err(Error::unsupported(format_args!(
            "{dtype} elements share their bytes, and cannot be transposed; widen them first"
        )));
    }
    let mut axes: Vec<isize> = (0..rank.cast_signed()).collect();
    axes.swap(rank - 2, rank - 1);
    layout.permute(&axes).map_err(Error::unsupported)
}
