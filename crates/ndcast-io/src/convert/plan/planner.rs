//! From a checkpoint and options to a plan, or a refusal. Nothing here reads an element.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use ndcast_dtype::DType;
use ndcast_kernels::Overflow;
use ndcast_shape::Layout;
use serde_json::Value;

use super::dtypes::check_no_scale_needed;
use super::files::File;
use super::network::{Network, check_not_partitioned};
use super::precision::FullPrecision;
use super::quantize;
use super::select::{Choice, Selection};
use super::step::{Operation, Step};
use super::{Input, Plan};
use crate::blocks::Cast;
use crate::checkpoint::{Checkpoint, Model, list_folder};
use crate::convert::options::ConvertOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::{Format, Item, Writer};
use crate::index::{Entry, QuantizedWeight, Renames};
use crate::warning::Warning;

impl ConvertOptions {
    /// Works out all that converting `checkpoint` to `format` will write, from its index alone.
    ///
    /// A checkpoint that was opened by its folder stands for the whole model in that, so to a sharded
    /// format this is [`plan_model`](Self::plan_model), unless an [index is named](Self::index_name).
    ///
    /// # Errors
    /// If a glob matches nothing; an entry that is to be written cannot be converted; the format
    /// cannot hold a tensor; or a quantised weight would be parted from its scale.
    pub fn plan<'a>(&self, checkpoint: &'a Checkpoint<'a>, format: Format) -> Result<Plan<'a>> {
        if format.is_sharded() && format.is_writable() && self.index_name.is_none() {
            if let Some(model) = checkpoint.model()? {
                return Ok(Plan { main: Some(checkpoint), ..self.plan_model(model)? });
            }
        } else if !format.is_sharded() {
            check_no_other_parts(checkpoint)?;
        }
        let mut planner = Planner::new(self, Input::Checkpoint(checkpoint), format)?;
        planner.warn_of_input(checkpoint);
        let items = planner.add_tensors(checkpoint)?;
        planner.add_files(checkpoint, items, "".as_ref())?;
        planner.finish()
    }
}

/// One file cannot stand for a folder whose model has more weights in its subfolders.
fn check_no_other_parts(checkpoint: &Checkpoint<'_>) -> Result<()> {
    let Some(folder) = checkpoint.folder() else { return Ok(()) };
    let has_subfolders = list_folder(folder)?.iter().any(|name| folder.join(name).is_dir());
    let model = has_subfolders.then(|| checkpoint.model().ok()).flatten().flatten();
    let mut paths = model.into_iter().flat_map(Model::checkpoints).map(|(path, _)| path);
    match paths.find(|path| path.iter().count() > 1) {
        Some(path) => {
            let message = format!(
                "the model has more weights in {path:?}, which one file would leave out; write a \
                 folder, or name the file to convert"
            );
            Err(Error::new(ErrorKind::Incomplete, message).in_file(folder))
        }
        None => Ok(()),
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
    pub(super) notes: Vec<String>,
    /// The latest checkpoint's weights that are written as quantised as they were.
    pub(super) still_quantized: Vec<&'a QuantizedWeight>,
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
            notes: Vec::new(),
            still_quantized: Vec::new(),
            stray_scale: None,
            quantization: None,
        })
    }

    pub(super) fn warn(&mut self, message: impl Display) {
        self.warnings.push(Warning::new(message));
    }

    pub(super) fn note(&mut self, message: impl Display) {
        self.notes.push(message.to_string());
    }

    /// Adds the steps for a checkpoint's entries, and says which items they make.
    pub(super) fn add_tensors(&mut self, checkpoint: &'a Checkpoint<'a>) -> Result<Range<usize>> {
        self.selection.network = Network::of(checkpoint, self.options)?;
        self.notes.extend(self.selection.network.note(checkpoint));
        let choices = self.choose(checkpoint)?;
        let written = choices.iter().filter(|(_, choice)| *choice != Choice::Drop);
        check_not_partitioned(written.map(|&(entry, _)| entry))?;
        let changes_dtypes = self.options.to.is_some() || self.options.dequantize;
        let in_network = |entry: &&Entry| entry.key().starts_with(&self.selection.network.prefix);
        let precision = changes_dtypes
            .then(|| {
                FullPrecision::new(
                    checkpoint,
                    checkpoint.decoded_entries().into_iter().filter(in_network),
                )
            })
            .transpose()?;
        let mut quantizer = self.quantizer(checkpoint)?;
        self.steps.reserve(choices.len());
        self.items.reserve(choices.len());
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
            let placed = |error: Error| error.in_tensor(entry.key());
            if let Some(quantizer) = &mut quantizer
                && self.add_encode(quantizer, checkpoint, entry, to).map_err(placed)?
            {
                continue;
            }
            self.add_cast(checkpoint, entry, to, precision.as_ref()).map_err(placed)?;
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
        self.warnings.extend_from_slice(checkpoint.warnings());
        self.notes.extend(checkpoint.conversion_warnings().iter().map(Warning::to_string));
    }

    /// Adds the step that writes an entry as `dtype`, under its own name.
    fn add_cast(
        &mut self,
        checkpoint: &'a Checkpoint<'a>,
        entry: &'a Entry,
        dtype: DType,
        precision: Option<&FullPrecision<'_>>,
    ) -> Result<()> {
        let (from, is_asked_for) =
            (entry.source_dtype()?, self.selection.singles_out(checkpoint, entry));
        if !is_asked_for && !self.options.rules.exact {
            check_no_scale_needed(from, dtype)?;
        }
        let needed = precision.filter(|_| !is_asked_for && !self.options.all_floats);
        let needed = needed.and_then(|precision| precision.needed_by(entry, dtype));
        let dtype = needed.unwrap_or(dtype);
        self.check_dtype(dtype)?;
        let stored = self.writer.stored_dtype(dtype, &self.options.write);
        let cast = Cast::new(from, stored, self.options.rules)?;
        let is_transposed = self.selection.names(&self.selection.transpose, entry);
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
        // A loader's own cast to 16 bits would wipe out the same matrices.
        let is_loaders_cast =
            stored.bits() >= 16 && precision.is_some_and(FullPrecision::has_known_loader);
        let must_survive = self.options.rules.overflow == Overflow::Error
            && entry.shape().rank() >= 2
            && !(is_asked_for || is_loaders_cast);
        let (outputs, keeps_full_precision) = (id..id + 1, needed.is_some());
        self.steps.push(Step {
            checkpoint,
            inputs,
            operation,
            outputs,
            keeps_full_precision,
            must_survive,
        });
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
