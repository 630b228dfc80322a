//! A conversion that has been worked out, and not yet run.

use std::fmt;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use ndcast_dtype::DType;
use ndcast_formats::{Entry, Format, Item};
use ndcast_model::scheme::Scheme;
use ndcast_quant::gguf::TensorType;
use ndcast_shape::Shape;

use super::file::{File, PlannedFile};
use super::options::ConvertOptions;
use super::weight::Weight;
use crate::checkpoint::{Checkpoint, Handle};
use crate::model::Model;
use crate::progress::{Callback, Progress};
use crate::warning::{Remarks, Warning};

/// All that a conversion will write, made by [`ConvertOptions::plan`].
///
/// Look it over, then run it with [`save`](Self::save), [`to_vec`](Self::to_vec) or
/// [`write`](Self::write). It keeps its input open, so it can outlive that and go to another thread.
#[must_use = "a plan does nothing until it is run"]
pub struct Plan<'a> {
    pub(super) options: ConvertOptions,
    pub(super) input: Input<'a>,
    /// Those that are merged into the input.
    pub(super) adapters: Vec<Checkpoint<'static>>,
    pub(super) format: Format,
    /// The items of the files have these positions as their ids.
    pub(super) weights: Vec<Weight<'a>>,
    pub(super) files: Vec<File>,
    pub(super) dropped: Vec<Handle<'a>>,
    pub(super) left_out: Vec<PathBuf>,
    pub(super) remarks: Remarks,
    pub(super) callback: Mutex<Box<Callback<'a>>>,
    /// The checkpoint that was asked for, if it was opened by its folder and so stands for a model.
    pub(super) main: Option<Checkpoint<'a>>,
}

/// What a plan converts.
#[derive(Clone, Debug)]
pub(super) enum Input<'a> {
    Checkpoint(Checkpoint<'a>),
    Model(Model),
}

impl<'a> Input<'a> {
    pub(super) fn checkpoints(&self) -> Vec<&Checkpoint<'a>> {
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
    source: &'p Entry,
    file: &'p Path,
    is_cast: bool,
    is_decoded: bool,
    is_transposed: bool,
    keeps_full_precision: bool,
    scheme: Option<Scheme>,
}

impl<'a> Plan<'a> {
    /// A plan that writes nothing yet.
    pub(super) fn new(options: &ConvertOptions, input: Input<'a>, format: Format) -> Self {
        Self {
            options: options.clone(),
            input,
            adapters: Vec::new(),
            format,
            weights: Vec::new(),
            files: Vec::new(),
            dropped: Vec::new(),
            left_out: Vec::new(),
            remarks: Remarks::default(),
            callback: Mutex::new(Box::new(|_| ControlFlow::Continue(()))),
            main: None,
        }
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
    pub fn tensors<'p>(&'p self) -> impl Iterator<Item = PlannedTensor<'p>> + Clone {
        let tensor = |file: &'p File, item: &'p Item| {
            let weight = &self.weights[item.id];
            PlannedTensor {
                item,
                source: weight.entry(),
                file: &file.name,
                is_cast: weight.is_cast(),
                is_decoded: weight.is_decoded(),
                is_transposed: weight.is_transposed,
                keeps_full_precision: weight.keeps_full_precision,
                scheme: weight.scaled().map(|scaled| scaled.quantization.scheme()),
            }
        };
        self.files
            .iter()
            .flat_map(move |file| file.items().iter().map(move |item| tensor(file, item)))
    }

    /// The files that are written.
    pub fn files(&self) -> impl ExactSizeIterator<Item = PlannedFile<'_>> {
        self.files.iter().map(PlannedFile)
    }

    /// What a [model's](Model) folder holds that is not written, by its path within that folder.
    pub fn left_out(&self) -> impl Iterator<Item = &Path> {
        self.left_out.iter().map(PathBuf::as_path)
    }

    /// The entries that are left out, in the input's order.
    pub fn dropped(&self) -> impl Iterator<Item = &Entry> {
        self.dropped.iter().map(|entry| &**entry)
    }

    /// What the user should know about the conversion, starting with the input's own warnings.
    pub fn warnings(&self) -> &[Warning] {
        &self.remarks.warnings
    }

    /// What the conversion does on purpose and was not told to, such as leaving out an optimiser's state.
    pub fn notes(&self) -> &[Warning] {
        &self.remarks.notes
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
            .field("weights", &self.weights)
            .field("files", &Vec::from_iter(self.files()))
            .field("warnings", &self.remarks.warnings)
            .finish_non_exhaustive()
    }
}

impl<'p> PlannedTensor<'p> {
    /// The entry whose values these are.
    pub fn source(&self) -> &'p Entry {
        self.source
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
        self.is_transposed
    }

    /// The name in the output, if it has one there.
    pub fn name(&self) -> Option<&'p str> {
        self.item.name.as_deref()
    }

    /// The type of its blocks, if it is written in GGUF's.
    pub fn block_type(&self) -> Option<TensorType> {
        self.item.blocks
    }

    /// The dtype that the output declares. That of [blocks](Self::block_type) is `u8`.
    pub fn dtype(&self) -> DType {
        self.item.dtype
    }

    /// Whether the values go through a cast, to [`dtype`](Self::dtype) or for a lossy compression.
    pub fn is_cast(&self) -> bool {
        self.is_cast
    }

    /// Whether it stays wider than the rest because the model needs it so.
    pub fn keeps_full_precision(&self) -> bool {
        self.keeps_full_precision
    }

    /// Whether its [source](Self::source) stands for a quantised weight, which is decoded.
    pub fn is_decoded(&self) -> bool {
        self.is_decoded
    }

    /// The scheme that its source is quantised to, if it holds the codes or the scales of that.
    pub fn scheme(&self) -> Option<Scheme> {
        self.scheme
    }

    /// The size in bytes of the elements that are written, before any lossless compression.
    pub fn storage_len(&self) -> u64 {
        self.item.storage_len()
    }
}
