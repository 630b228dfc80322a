//! The JSON files beside a checkpoint.

use std::path::{Path, PathBuf};

use ndcast_formats::InputFile;
use ndcast_model::folder::is_of_tokenizer;
use ndcast_model::{DISTRIBUTED_METADATA, WeightsName};
use serde_json::Value;

use super::opened::Checkpoint;
use crate::config::{CONFIG_NAME, Config};
use crate::error::Result;

impl Checkpoint<'_> {
    /// Whether the file has a name that loaders look for, so that a config beside it is its own.
    pub(crate) fn has_usual_name(&self) -> bool {
        self.options().config.is_some()
            || self.file_name() == DISTRIBUTED_METADATA
            || WeightsName::parse(&self.file_name()).is_some_and(WeightsName::is_usual)
    }

    /// The config beside it, or null. One that cannot be read is an error only if it is its own.
    pub(crate) fn config(&self) -> Result<Value> {
        self.json_beside(CONFIG_NAME)
            .or_else(|error| if self.has_usual_name() { Err(error) } else { Ok(Value::Null) })
    }

    /// The JSON of a file beside it, or null if there is none.
    pub(crate) fn json_beside(&self, name: &str) -> Result<Value> {
        let text = self.text_beside(name)?;
        let json = text.map_or(Ok(Value::Null), |text| text.to_value());
        json.map_err(|error| error.in_file(self.beside(name).as_deref()))
    }

    pub(crate) fn text_beside(&self, name: &str) -> Result<Option<Config>> {
        if let Some(text) = self.options().config.as_ref().filter(|_| name == CONFIG_NAME) {
            return Config::new(text.to_vec()).map(Some);
        }
        let path = self.beside(name).filter(|path| path.is_file());
        path.map(|path| Config::read(&InputFile::open(&path)?)).transpose()
    }

    /// The path that one of its model's other files has, if there is such a file.
    pub(crate) fn beside(&self, name: &str) -> Option<PathBuf> {
        let folder = self.tokenizer_folder().filter(|_| is_of_tokenizer(Path::new(name)));
        Some(folder.or(self.path()?.parent())?.join(name))
    }

    /// The folder of the adapter whose tokenizer it has, if it has one's.
    pub(crate) fn tokenizer_folder(&self) -> Option<&Path> {
        self.0.made.as_ref()?.tokenizer.as_deref()
    }
}
