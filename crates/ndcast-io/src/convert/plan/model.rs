//! Planning the conversion of a model's whole folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::config::Converted;
use super::files::Content;
use super::planner::Planner;
use super::{Input, Plan};
use crate::checkpoint::{Asset, CONFIG_NAME, Checkpoint, Model};
use crate::convert::options::ConvertOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::formats::Format;
use crate::index::quantized::SIDE_FILES;
use crate::warning::listed;

impl ConvertOptions {
    /// Works out how to write a model's folder so that it loads as it is.
    ///
    /// Every checkpoint becomes safetensors, each `config.json` states the new dtype, and the other
    /// files are copied. A glob or a pattern must match in one checkpoint at least.
    ///
    /// ```
    /// # #[cfg(feature = "safetensors")] {
    /// use ndcast_io::{ConvertOptions, DType, Model, Shape, TensorView};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    /// # std::fs::create_dir(&input)?;
    /// ndcast_io::save(input.join("model.safetensors"), [("w", TensorView::from_slice(Shape::new([1])?, &[0.5_f32])?)])?;
    /// std::fs::write(input.join("config.json"), r#"{"dtype": "float32"}"#)?;
    ///
    /// ConvertOptions::new().to(DType::BF16).plan_model(&Model::open(&input)?)?.save(&output)?;
    /// assert_eq!(std::fs::read_to_string(output.join("config.json"))?, r#"{"dtype": "bfloat16"}"#);
    /// # }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`plan`](Self::plan), or if a config that must change is not JSON.
    pub fn plan_model<'a>(&self, model: &'a Model) -> Result<Plan<'a>> {
        let format = (Format::ALL.iter().copied())
            .find(|format| format.is_sharded() && format.is_writable())
            .ok_or_else(|| {
                Error::unsupported("a model is written as safetensors, which this build lacks")
            })?;
        let mut planner = Planner::new(self, Input::Model(model), format)?;
        let converted = model.checkpoints().map(|(path, checkpoint)| {
            planner
                .add_checkpoint(path, checkpoint)
                .map_err(|error| error.in_file(checkpoint.path()))
        });
        let converted = converted.collect::<Result<Vec<_>>>()?;
        planner.left_out.extend(model.left_out.iter().map(PathBuf::as_path));
        for (path, asset) in &model.assets {
            let is_decoded =
                || converted.iter().any(|it| it.is_decoded && Some(it.folder) == path.parent());
            let content = match asset {
                Asset::File(source) if path.ends_with(CONFIG_NAME) => {
                    planner.config(path, source, &converted)?
                }
                Asset::File(_)
                    if SIDE_FILES.iter().any(|name| path.ends_with(name)) && is_decoded() =>
                {
                    planner.left_out.push(path);
                    continue;
                }
                Asset::File(source) => Content::Copy(source),
                Asset::EmptyFolder => Content::EmptyFolder,
                Asset::BrokenLink => {
                    let error = Error::new(ErrorKind::Io, "cannot open: the link leads to nothing");
                    return Err(error.in_file(&*model.folder.join(path)));
                }
            };
            planner.add_file(path.clone(), content);
        }
        planner.check_file_names()?;
        if !model.foreign.is_empty() {
            let names = listed(&model.foreign, 6);
            planner.note(format_args!("copied as they are, with any tensors in them: {names}"));
        }
        if !planner.left_out.is_empty() {
            let names = listed(&planner.left_out, 20);
            planner.note(format_args!(
                "left out, as no part of this model or another form of it: {names}"
            ));
        }
        planner.finish()
    }
}

impl<'a> Planner<'a, '_> {
    fn add_checkpoint(
        &mut self,
        path: &'a Path,
        checkpoint: &'a Checkpoint<'a>,
    ) -> Result<Converted<'a>> {
        let (first_warning, folder) = (self.warnings.len(), path.parent().unwrap_or(path));
        let first_note = self.notes.len();
        self.warn_of_input(checkpoint);
        let items = self.add_tensors(checkpoint)?;
        // With no config to hold it, the description goes in the metadata.
        let has_config =
            checkpoint.path().is_some_and(|path| path.with_file_name(CONFIG_NAME).is_file());
        let quantization = self.quantization.take_if(|_| has_config);
        self.add_files(checkpoint, items.clone(), folder)?;
        if self.input.checkpoints().len() > 1 {
            self.warnings[first_warning..].iter_mut().for_each(|warning| warning.place_in(path));
            self.notes[first_note..]
                .iter_mut()
                .for_each(|note| *note = format!("{path:?}: {note}"));
        }
        let is_decoded = self.options.dequantize && !checkpoint.quantized_weights().is_empty();
        Ok(Converted { folder, items, is_decoded, quantization })
    }

    fn check_file_names(&self) -> Result<()> {
        let mut names = HashSet::new();
        match self.files.iter().find(|file| !names.insert(&file.name)) {
            Some(file) => Err(Error::options(format_args!(
                "two of the model's checkpoints would be written as {:?}; move one out of the folder",
                file.name
            ))),
            None => Ok(()),
        }
    }
}
