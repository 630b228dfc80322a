//! A model's folder: every checkpoint in it, and the files that go with them.

mod roles;
mod walk;

use std::fmt;
use std::path::{Path, PathBuf};

use super::{Checkpoint, OpenOptions};
use crate::bytes::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::warning::Warning;

pub(crate) const CONFIG_NAME: &str = "config.json";

/// A folder as transformers, diffusers or PEFT save it: one checkpoint or several, and the configs,
/// tokenizers and subfolders round them.
///
/// Convert it with [`ConvertOptions::plan_model`](crate::ConvertOptions::plan_model).
pub struct Model {
    pub(crate) folder: PathBuf,
    /// The paths here and below are relative to the folder.
    pub(crate) checkpoints: Vec<(PathBuf, Checkpoint<'static>)>,
    pub(crate) assets: Vec<(PathBuf, Asset)>,
    pub(crate) left_out: Vec<PathBuf>,
    pub(crate) warnings: Vec<Warning>,
}

/// Something in a model's folder that holds no tensors to convert.
pub(crate) enum Asset {
    File(Source<'static>),
    EmptyFolder,
}

impl Model {
    /// Lists a folder, and reads the headers of its checkpoints.
    ///
    /// # Errors
    /// As for [`OpenOptions::open_model`].
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open_model(folder)
    }

    /// Each checkpoint, with the path of its file or its index within the folder.
    pub fn checkpoints(&self) -> impl ExactSizeIterator<Item = (&Path, &Checkpoint<'static>)> {
        self.checkpoints.iter().map(|(path, checkpoint)| (&**path, checkpoint))
    }
}

impl OpenOptions {
    /// Lists a model's folder, following links, and reads the headers of its checkpoints.
    ///
    /// # Errors
    /// If it is no folder or holds no checkpoint; a link is broken or leads in a circle; or a
    /// checkpoint cannot be [opened](Self::open).
    pub fn open_model(&self, folder: impl AsRef<Path>) -> Result<Model> {
        let folder = folder.as_ref();
        if folder.is_file() {
            let message = "a whole model is read from its folder, and this is a file";
            return Err(Error::options(message).in_file(folder));
        }
        let model = walk::read(folder, self)?;
        if model.checkpoints.is_empty() {
            let message = "no checkpoint was found in the folder or below it";
            return Err(Error::new(ErrorKind::UnknownFormat, message).in_file(folder));
        }
        Ok(model)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("folder", &self.folder)
            .field("checkpoints", &self.checkpoints)
            .finish_non_exhaustive()
    }
}
