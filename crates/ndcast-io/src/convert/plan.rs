//! A conversion that has been worked out, and not yet run.

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Mutex;

use ndcast_dtype::DType;

use super::options::ConvertOptions;
use super::report::Progress;
use crate::cast::Rules;
use crate::checkpoint::Checkpoint;
use crate::entry::Entry;
use crate::error::Result;
use crate::format::Format;
use crate::warning::Warning;
use crate::writer::{Item, Output};

pub(super) type Callback<'a> = dyn FnMut(Progress<'_>) -> ControlFlow<()> + Send + 'a;

/// All that a conversion will write, made by [`ConvertOptions::plan`].
///
/// Look it over, then run it with [`save`](Self::save), [`to_vec`](Self::to_vec) or
/// [`write`](Self::write).
#[must_use = "a plan does nothing until it is run"]
pub struct Plan<'a> {
    pub(super) checkpoint: &'a Checkpoint<'a>,
    pub(super) format: Format,
    /// One for each file, not counting a shard index.
    pub(super) outputs: Vec<Output>,
    pub(super) rules: Rules,
    pub(super) threads: usize,
    pub(super) overwrite: bool,
    pub(super) callback: Mutex<Box<Callback<'a>>>,
    warnings: Vec<Warning>,
    output_len: Option<u64>,
}

/// One tensor that a [`Plan`] writes.
#[derive(Clone, Copy, Debug)]
pub struct PlannedTensor<'p> {
    item: &'p Item,
    source: &'p Entry,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        checkpoint: &'a Checkpoint<'a>,
        format: Format,
        options: &ConvertOptions,
        outputs: Vec<Output>,
        warnings: Vec<Warning>,
    ) -> Result<Self> {
        let mut plan = Self {
            checkpoint,
            format,
            outputs,
            rules: options.rules,
            threads: options.threads,
            overwrite: options.overwrite,
            callback: Mutex::new(Box::new(|_| ControlFlow::Continue(()))),
            warnings,
            output_len: None,
        };
        plan.output_len = plan.measure()?;
        Ok(plan)
    }

    /// Measuring builds every header, so whatever a writer would refuse is refused now.
    fn measure(&self) -> Result<Option<u64>> {
        let mut total = Some(0_u64);
        #[cfg(feature = "safetensors")]
        if self.format.is_sharded() {
            total = Some(self.shard_index()?.len() as u64);
        }
        for output in &self.outputs {
            let len = self.format.writer()?.len(output)?;
            total = total.zip(len).map(|(total, len)| total.saturating_add(len));
        }
        Ok(total)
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
    pub fn tensors(&self) -> impl Iterator<Item = PlannedTensor<'_>> {
        let entries = self.checkpoint.entries();
        let items = self.outputs.iter().flat_map(|output| &output.items);
        items.map(|item| PlannedTensor { item, source: &entries[item.entry] })
    }

    /// The entries that are left out, in the input's order.
    pub fn dropped(&self) -> impl Iterator<Item = &Entry> {
        let mut written = self.tensors().map(|tensor| tensor.item.entry).peekable();
        let entries = self.checkpoint.entries().iter().enumerate();
        entries.filter_map(move |(position, entry)| {
            written.next_if_eq(&position).is_none().then_some(entry)
        })
    }

    /// What the user should know about the conversion, starting with the input's own warnings.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The size in bytes of all that is written, unless compression makes it depend on the values.
    pub fn output_len(&self) -> Option<u64> {
        self.output_len
    }
}

impl fmt::Debug for Plan<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("format", &self.format)
            .field("outputs", &self.outputs)
            .field("warnings", &self.warnings)
            .finish_non_exhaustive()
    }
}

impl<'p> PlannedTensor<'p> {
    /// The entry whose values these are.
    pub fn source(&self) -> &'p Entry {
        self.source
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
        self.source.dtype() != Some(self.item.stored)
    }

    /// The size in bytes of the elements that are written, before any lossless compression.
    pub fn storage_len(&self) -> u64 {
        self.item.storage_len()
    }
}
