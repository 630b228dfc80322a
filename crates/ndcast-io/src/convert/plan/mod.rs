//! A conversion that has been worked out, and not yet run.

mod config;
mod dtypes;
mod files;
mod metadata;
mod model;
mod naming;
mod network;
mod planner;
mod precision;
mod quantize;
mod scales;
mod select;
mod shards;
mod step;

use std::fmt;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Mutex;

use ndcast_dtype::DType;
use ndcast_shape::Shape;

pub(super) use self::files::{Content, File};
pub use self::files::{FileKind, PlannedFile};
use self::planner::Planner;
pub(super) use self::step::{Encode, Operation, Step, position_of, step_of};
use super::options::ConvertOptions;
use super::scheme::Scheme;
use crate::checkpoint::{Checkpoint, Model};
use crate::error::Result;
use crate::formats::{Contents, Format, Item};
use crate::index::{Entry, Metadata};
use crate::progress::{Callback, Progress};
use crate::warning::Warning;

/// All that a conversion will write, made by [`ConvertOptions::plan`].
///
/// Look it over, then run it with [`save`](Self::save), [`to_vec`](Self::to_vec) or
/// [`write`](Self::write).
#[must_use = "a plan does nothing until it is run"]
pub struct Plan<'a> {
    pub(super) options: ConvertOptions,
    pub(super) input: Input<'a>,
    pub(super) format: Format,
    pub(super) steps: Vec<Step<'a>>,
    /// The tensors of the output. Each step makes a range of them, and each file holds a range.
    items: Vec<Item>,
    pub(super) files: Vec<File<'a>>,
    dropped: Vec<&'a Entry>,
    left_out: Vec<&'a Path>,
    pub(super) callback: Mutex<Box<Callback<'a>>>,
    warnings: Vec<Warning>,
    notes: Vec<String>,
    /// The checkpoint that was asked for, if it was opened by its folder and so stands for a model.
    pub(super) main: Option<&'a Checkpoint<'a>>,
}

/// What a plan converts.
#[derive(Clone, Copy)]
pub(super) enum Input<'a> {
    Checkpoint(&'a Checkpoint<'a>),
    Model(&'a Model),
}

impl<'a> Input<'a> {
    pub(super) fn checkpoints(self) -> Vec<&'a Checkpoint<'a>> {
        match self {
            Self::Checkpoint(checkpoint) => vec![checkpoint],
            Self::Model(model) => model.checkpoints().map(|(_, checkpoint)| checkpoint).collect(),
        }
    }
}

/// One tensor that a [`Plan`] writes.
#[derive(Clone, Copy, Debug)]
pub struct PlannedTensor<'p> {
    pub(super) item: &'p Item,
    step: &'p Step<'p>,
    file: &'p Path,
}

impl<'a> Plan<'a> {
    fn new(planner: Planner<'a, '_>) -> Result<Self> {
        let Planner {
            options,
            input,
            format,
            steps,
            items,
            files,
            dropped,
            left_out,
            warnings,
            notes,
            ..
        } = planner;
        let mut plan = Self {
            options: options.clone(),
            input,
            format,
            steps,
            items,
            files,
            dropped,
            left_out,
            callback: Mutex::new(Box::new(|_| ControlFlow::Continue(()))),
            warnings,
            notes,
            main: None,
        };
        for position in 0..plan.files.len() {
            plan.files[position].len = plan.measure(&plan.files[position].content)?;
        }
        Ok(plan)
    }

    /// Measuring builds every header, so whatever a writer would refuse is refused now.
    fn measure(&self, content: &Content<'_>) -> Result<Option<u64>> {
        Ok(match content {
            Content::Tensors { items, metadata } => {
                self.format.writer()?.len(&self.contents(items, metadata))?
            }
            Content::Index(text) | Content::Config(text) => Some(text.len() as u64),
            Content::Copy(source) => Some(source.len()),
            Content::EmptyFolder => Some(0),
        })
    }

    /// What a writer is given for one file.
    pub(super) fn contents<'p>(
        &'p self,
        items: &Range<usize>,
        metadata: &'p Metadata,
    ) -> Contents<'p> {
        Contents { items: &self.items[items.clone()], metadata, options: &self.options.write }
    }

    /// Calls `callback` as each tensor starts, after each block, and once more before a file is put
    /// in place. If it breaks, the run ends with [`ErrorKind::Cancelled`](crate::ErrorKind) and
    /// leaves no file.
    ///
    /// Calls come one at a time, but from any of the conversion's threads.
    ///
    /// ```
    /// # #[cfg(feature = "safetensors")] {
    /// use std::ops::ControlFlow;
    ///
    /// use ndcast_io::{Checkpoint, ConvertOptions, ErrorKind, Format};
    /// use ndcast_shape::Shape;
    /// use ndcast_tensor::TensorView;
    ///
    /// let checkpoint = Checkpoint::from_tensors([("w", TensorView::from_slice(Shape::new([2])?, &[1_u8, 2])?)])?;
    /// let plan = ConvertOptions::new().plan(&checkpoint, Format::Safetensors)?;
    /// let result = plan.on_progress(|_| ControlFlow::Break(())).to_vec();
    /// assert_eq!(result.unwrap_err().kind(), ErrorKind::Cancelled);
    /// # }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn on_progress(
        mut self,
        callback: impl FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.callback = Mutex::new(Box::new(callback));
        self
    }

    /// The format that is written.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The tensors that are written, in the input's order.
    pub fn tensors(&self) -> impl Iterator<Item = PlannedTensor<'_>> + Clone {
        self.files.iter().flat_map(|file| {
            let items = match &file.content {
                Content::Tensors { items, .. } => &self.items[items.clone()],
                _ => &[],
            };
            (items.iter()).map(|item| PlannedTensor {
                item,
                step: step_of(&self.steps, item),
                file: &file.name,
            })
        })
    }

    /// The files that are written.
    pub fn files(&self) -> impl ExactSizeIterator<Item = PlannedFile<'_>> {
        self.files.iter().map(PlannedFile)
    }

    /// What a [model's](Model) folder holds that is not written, by its path within that folder.
    pub fn left_out(&self) -> impl Iterator<Item = &Path> {
        self.left_out.iter().copied()
    }

    /// The entries that are left out, in the input's order.
    pub fn dropped(&self) -> impl Iterator<Item = &Entry> {
        self.dropped.iter().copied()
    }

    /// What the user should know about the conversion, starting with the input's own warnings.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// What the conversion does on purpose and was not told to, such as leaving out an optimiser's state.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The size in bytes of all that is written, unless compression makes it depend on the values.
    pub fn output_len(&self) -> Option<u64> {
        self.files.iter().try_fold(0_u64, |total, file| Some(total.saturating_add(file.len?)))
    }
}

impl fmt::Debug for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("format", &self.format)
            .field("items", &self.items)
            .field("files", &Vec::from_iter(self.files()))
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

impl<'p> PlannedTensor<'p> {
    /// The entry whose values these are.
    pub fn source(&self) -> &'p Entry {
        self.step.source()
    }

    /// The [name](PlannedFile::name) of the file that holds it.
    pub fn file(&self) -> &'p Path {
        self.file
    }

    /// The extents in the output.
    pub fn shape(&self) -> &'p Shape {
        &self.item.shape
    }

    /// Whether its last two axes are swapped.
    pub fn is_transposed(&self) -> bool {
        matches!(self.step.operation, Operation::Transpose(..))
    }

    /// The name in the output, if it has one there.
    pub fn name(&self) -> Option<&'p str> {
        self.item.name.as_deref()
    }

    /// The dtype that the output declares.
    pub fn dtype(&self) -> DType {
        self.item.dtype
    }

    /// Whether the values go through a cast, to [`dtype`](Self::dtype) or for a lossy compression.
    pub fn is_cast(&self) -> bool {
        self.source().dtype() != Some(self.item.stored)
            || self.is_decoded()
            || self.scheme().is_some()
    }

    /// Whether it stays wider than the rest because the model needs it so.
    pub fn keeps_full_precision(&self) -> bool {
        self.step.keeps_full_precision
    }

    /// Whether its [source](Self::source) stands for a quantised weight, which is decoded.
    pub fn is_decoded(&self) -> bool {
        self.source().is_decoded()
    }

    /// The scheme that its source is quantised to, if it holds the codes or the scales of that.
    pub fn scheme(&self) -> Option<Scheme> {
        match &self.step.operation {
            Operation::Encode(encode) => Some(encode.scheme),
            _ => None,
        }
    }

    /// The size in bytes of the elements that are written, before any lossless compression.
    pub fn storage_len(&self) -> u64 {
        self.item.storage_len()
    }
}
