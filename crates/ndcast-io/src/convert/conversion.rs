//! Converting one path to another, with every decision made as the command makes it.

use std::path::{self, Path, PathBuf};

use ndcast_formats::Format;

use super::options::ConvertOptions;
use super::plan::{Input, Plan};
use super::run::Report;
use crate::checkpoint::{Checkpoint, OpenOptions};
use crate::error::Result;

/// An input that has been opened, and where it is to be written. [`ConvertOptions::open`] makes it.
#[derive(Debug)]
pub struct Conversion {
    options: ConvertOptions,
    input: Input<'static>,
    output: PathBuf,
}

impl ConvertOptions {
    /// Converts a file or a model's folder, as `ndcast convert` does.
    ///
    /// A folder gives a whole model, unless `output` is named as a file or an index is.
    ///
    /// # Errors
    /// If the input cannot be opened, or the conversion cannot be [planned](Self::plan) or
    /// [saved](Plan::save).
    pub fn convert(&self, input: impl AsRef<Path>, output: impl AsRef<Path>) -> Result<Report> {
        let conversion = self.open(&OpenOptions::new(), input, output)?;
        conversion.plan()?.save(conversion.output())
    }

    /// The first step of [`convert`](Self::convert), for a caller that wants to see the plan.
    ///
    /// # Errors
    /// If the input cannot be opened.
    pub fn open(
        &self,
        opening: &OpenOptions,
        input: impl AsRef<Path>,
        output: impl AsRef<Path>,
    ) -> Result<Conversion> {
        let (input, output, mut options) = (input.as_ref(), output.as_ref(), self.clone());
        let is_dir = input.is_dir();
        let input = if self.whole_model || (is_dir && self.is_to_a_folder(true, output)) {
            let gguf =
                || opening.open(input).ok().filter(Checkpoint::is_gguf).map(Input::Checkpoint);
            opening.open_model(input).map(Input::Model).or_else(|error| gguf().ok_or(error))?
        } else {
            Input::Checkpoint(opening.open(input)?)
        };
        let is_folder = self
            .is_to_a_folder(is_dir || input.checkpoints().iter().any(|it| it.is_gguf()), output);
        let names_parts = |format: Format| format.is_sharded() || format.name() == "gguf";
        if !is_folder && !output.is_dir() && Format::from_path(output).is_some_and(names_parts) {
            options = options.index_name(output.file_name().unwrap_or_default().to_string_lossy());
        }
        Ok(Conversion {
            options,
            input,
            output: if is_folder { output.join("") } else { output.to_owned() },
        })
    }

    /// With a model or shards to write, a new folder's name needs no `/`.
    fn is_to_a_folder(&self, is_model: bool, output: &Path) -> bool {
        let names_a_file = Format::is_file_name(output)
            || (self.format.is_some_and(|it| !it.is_sharded()) && !output.is_dir());
        let wants_folder = is_model || self.max_shard_size.is_some();
        self.whole_model
            || output.to_string_lossy().ends_with(path::is_separator)
            || (wants_folder && !names_a_file)
    }
}

impl Conversion {
    /// The checkpoints of the input.
    pub fn checkpoints(&self) -> Vec<&Checkpoint<'static>> {
        self.input.checkpoints()
    }

    /// Whether the input is converted as a whole model.
    pub fn is_whole_model(&self) -> bool {
        matches!(self.input, Input::Model(_))
    }

    /// The path to [save](Plan::save) the plan to.
    pub fn output(&self) -> &Path {
        &self.output
    }

    /// Works out all that will be written.
    ///
    /// # Errors
    /// As for [`ConvertOptions::plan`], or if the output's name asks for no format that is written.
    pub fn plan<'a>(&self) -> Result<Plan<'a>> {
        let Self { options, input, output } = self;
        match input {
            Input::Checkpoint(checkpoint) if options.format.is_none() => {
                options.plan(checkpoint, checkpoint.output_format(output)?)
            }
            Input::Checkpoint(checkpoint) => {
                options.plan(checkpoint, Format::for_output(output, options.format)?)
            }
            Input::Model(model) => {
                Format::for_output(output, options.format)?;
                options.plan_model(model)
            }
        }
    }
}
