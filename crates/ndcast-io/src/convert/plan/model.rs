//! Planning the conversion of a model's whole folder.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use super::files::Content;
use super::metadata::{DTYPE_KEYS, respelled};
use super::planner::Planner;
use super::{Input, Plan};
use crate::bytes::Source;
use crate::checkpoint::{Asset, CONFIG_NAME, Checkpoint, Config, Model};
use crate::convert::options::ConvertOptions;
use crate::error::{Error, Result};
use crate::formats::Format;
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
        let mut converted = Vec::new();
        for (path, checkpoint) in model.checkpoints() {
            let folder = path.parent().unwrap_or(path);
            let items = planner.add_checkpoint(path, checkpoint);
            converted.push((folder, items.map_err(|error| error.in_file(checkpoint.path()))?));
        }
        for (path, asset) in &model.assets {
            let content = match asset {
                Asset::File(source) if path.ends_with(CONFIG_NAME) => {
                    planner.config(path, source, &converted)?
                }
                Asset::File(source) => Content::Copy(source),
                Asset::EmptyFolder => Content::EmptyFolder,
            };
            planner.add_file(path.clone(), content);
        }
        planner.check_file_names()?;
        planner.warnings.extend_from_slice(&model.warnings);
        if !model.left_out.is_empty() {
            planner.warn(format_args!(
                "these are left out, as tools' files or the same weights in other formats: {}",
                listed(&model.left_out, 20)
            ));
        }
        planner.finish()
    }
}

impl<'a> Planner<'a, '_> {
    fn add_checkpoint(
        &mut self,
        path: &Path,
        checkpoint: &'a Checkpoint<'a>,
    ) -> Result<Range<usize>> {
        let first_warning = self.warnings.len();
        self.warn_of_input(checkpoint);
        let items = self.add_tensors(checkpoint)?;
        self.add_files(checkpoint, items.clone(), path.parent().unwrap_or(path))?;
        self.warnings[first_warning..].iter_mut().for_each(|warning| warning.place_in(path));
        Ok(items)
    }

    /// What becomes of a config, given the folder and the items of each checkpoint.
    fn config(
        &mut self,
        path: &Path,
        source: &'a Source<'static>,
        converted: &[(&Path, Range<usize>)],
    ) -> Result<Content<'a>> {
        // A config describes the checkpoints beside it, or else those below it.
        let folder = path.parent().unwrap_or(path);
        let has_own = converted.iter().any(|(other, _)| *other == folder);
        let described = (converted.iter()).filter(|(other, _)| {
            if has_own { *other == folder } else { other.starts_with(folder) }
        });
        let items = described.flat_map(|(_, items)| &self.items[items.clone()]);
        let Some(dtype) = self.new_model_dtype(items.clone()) else {
            let narrow = self
                .options
                .to
                .filter(|&to| to.bits() <= 8 && items.clone().any(|item| item.dtype == to));
            if let Some(to) = narrow {
                self.warn(format_args!(
                    "{path:?} keeps its dtype, since no model is loaded as {to}"
                ));
            }
            return Ok(Content::Copy(source));
        };

        let config = Config::read(source)?;
        let mut edits = Vec::new();
        config.visit(&mut |member| {
            // A model of several parts may give an object with a dtype for each.
            let is_dtype = member.keys.iter().rev().take(2).any(|key| DTYPE_KEYS.contains(&&**key));
            if is_dtype && !member.keys.iter().any(|key| key == "quantization_config") {
                let new = respelled(member.json, dtype).filter(|new| new != member.json);
                edits.extend(new.map(|new| (member.span, new)));
            }
        })?;
        Ok(if edits.is_empty() {
            Content::Copy(source)
        } else {
            Content::Config(config.edited(edits))
        })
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

    /// Warns of what a conversion from one folder to another leaves behind.
    pub(super) fn warn_of_neighbours(&mut self, checkpoint: &Checkpoint<'_>) {
        let neighbours = checkpoint.neighbours().unwrap_or_default();
        if self.format.is_sharded() && !neighbours.is_empty() {
            self.warn(format_args!(
                "only the weights are written, and not {}; --whole-model writes a folder that loads as it is",
                listed(neighbours, 12)
            ));
        }
    }
}
