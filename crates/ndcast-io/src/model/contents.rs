//! What a model's folder holds.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndcast_formats::InputFile;
use ndcast_model::{Part, WeightsName};

use crate::checkpoint::{Checkpoint, OpenOptions};
use crate::error::Result;

/// A folder as transformers, diffusers or PEFT save it: one checkpoint or several, and the configs,
/// tokenizers and subfolders round them.
///
/// Convert it with [`ConvertOptions::plan_model`](crate::ConvertOptions::plan_model).
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Contents>);

#[derive(Clone, Default)]
pub(crate) struct Contents {
    pub(crate) folder: PathBuf,
    /// The paths here and below are relative to the folder.
    pub(crate) checkpoints: Vec<(PathBuf, Checkpoint<'static>)>,
    pub(crate) assets: Vec<(PathBuf, Asset)>,
    pub(crate) left_out: Vec<PathBuf>,
    /// The files that are copied although they may hold tensors.
    pub(crate) foreign: Vec<PathBuf>,
}

/// Something in a model's folder that holds no tensors to convert.
#[derive(Clone)]
pub(crate) enum Asset {
    File(Arc<InputFile>),
    /// The text of a config that has been changed.
    Config(Vec<u8>),
    EmptyFolder,
    /// It stops a conversion, but the tensors can still be looked at.
    BrokenLink,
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
        self.0.checkpoints.iter().map(|(path, checkpoint)| (&**path, checkpoint))
    }

    /// Each checkpoint, with a name that stays the same once it is converted: its folder, such as
    /// `unet`, and then its file if that folder has several. The main one's is empty, and comes first.
    pub fn parts(&self) -> Vec<(String, &Checkpoint<'static>)> {
        let mut counts = HashMap::<_, usize>::new();
        self.checkpoints().for_each(|(path, _)| *counts.entry(path.parent()).or_default() += 1);
        let name = |path: &Path| {
            let mut names: Vec<_> =
                path.iter().map(|name| name.to_string_lossy().into_owned()).collect();
            let file = names.pop().unwrap_or_default();
            let family = WeightsName::parse(&file).map(WeightsName::as_safetensors);
            let is_main = |it: &WeightsName<'_>| {
                it.is_usual() && it.variant.is_none() && it.stem != "adapter_model"
            };
            names.extend(
                family
                    .filter(|it| counts[&path.parent()] > 1 && !is_main(it))
                    .map(|it| it.of(Part::Whole)),
            );
            names.join("/")
        };
        let mut parts: Vec<_> = self.checkpoints().map(|(path, it)| (name(path), it)).collect();
        parts.sort_by(|a, b| a.0.cmp(&b.0));
        parts
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("folder", &self.0.folder)
            .field("checkpoints", &self.0.checkpoints)
            .finish_non_exhaustive()
    }
}
