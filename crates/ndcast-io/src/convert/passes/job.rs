//! What every pass may read: one checkpoint, and what is asked of it.

use std::path::Path;

use ndcast_dtype::{DType, Kind};
use ndcast_formats::{Format, Writer};

use super::select::{Selection, Selector};
use crate::checkpoint::Checkpoint;
use crate::convert::options::ConvertOptions;
use crate::error::{Error, ErrorKind, Result};

pub(crate) struct Job<'j, 'a> {
    pub(crate) options: &'j ConvertOptions,
    pub(crate) format: Format,
    pub(crate) writer: &'static dyn Writer,
    pub(crate) checkpoint: &'j Checkpoint<'a>,
    pub(crate) selector: Selector<'j>,
    /// Absent if the checkpoint is converted by itself.
    pub(crate) in_model: Option<InModel<'j>>,
}

/// Where a checkpoint stands in the model that is converted.
#[derive(Clone, Copy)]
pub(crate) struct InModel<'m> {
    /// Relative to the model's folder.
    pub(crate) path: &'m Path,
    pub(crate) is_only: bool,
    pub(crate) is_alone_in_folder: bool,
}

impl<'m> InModel<'m> {
    pub(crate) fn folder(self) -> &'m Path {
        self.path.parent().unwrap_or(self.path)
    }
}

impl<'j, 'a> Job<'j, 'a> {
    pub(crate) fn new(
        options: &'j ConvertOptions,
        format: Format,
        checkpoint: &'j Checkpoint<'a>,
        selection: &'j Selection<'j>,
        in_model: Option<InModel<'j>>,
    ) -> Result<Self> {
        Ok(Self {
            options,
            format,
            writer: format.writer()?,
            checkpoint,
            selector: selection.within(checkpoint)?,
            in_model,
        })
    }

    /// Whether the output is GGUF, which holds quantised weights in its blocks and in no other way.
    pub(crate) fn writes_blocks(&self) -> bool {
        self.format.name() == "gguf"
    }

    /// Whether the checkpoint has quantised weights that are to be decoded.
    pub(crate) fn decodes(&self) -> bool {
        (self.options.dequantize && !self.checkpoint.quantized_weights().is_empty())
            || self.checkpoint.was_decoded()
    }

    /// Refuses a dtype that the format lacks, and suggests another.
    pub(crate) fn check_dtype(&self, dtype: DType) -> Result<()> {
        let holds = |dtype| self.writer.holds(dtype, &self.options.write);
        if holds(dtype) {
            return Ok(());
        }
        let held =
            || DType::ALL.iter().copied().filter(|&other| holds(other) && dtype.casts_to(other));
        let family = |dtype: DType| matches!(dtype.kind(), Kind::Float | Kind::Complex);
        // The narrowest that loses nothing, of the same family if possible; or else the most precise.
        let exact = held().filter(|&other| dtype.casts_exactly_to(other)).min_by_key(|&other| {
            (family(other) != family(dtype), other.bits(), other.kind() != dtype.kind())
        });
        let nearest =
            || held().max_by_key(|&other| (family(other) == family(dtype), other.precision()));
        let suggestion = exact.or_else(nearest);

        let advice = match (exact, suggestion) {
            (Some(other), _) => format!("; {other} holds all of its values"),
            (None, Some(other)) => format!("; the nearest that it has is {other}"),
            (None, None) => String::new(),
        };
        let message = format!("the {} format has no {dtype}{advice}", self.format);
        Err(Error::new(ErrorKind::MissingDType, message).suggesting(suggestion))
    }
}
