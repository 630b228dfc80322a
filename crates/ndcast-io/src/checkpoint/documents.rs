//! The JSON files beside a checkpoint.

use ndcast_formats::InputFile;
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
        if let Some(text) = self.options().config.as_ref().filter(|_| name == CONFIG_NAME) {
            return Config::new(text.to_vec())?.to_value();
        }
        match self.path().map(|path| path.with_file_name(name)).filter(|path| path.is_file()) {
            Some(path) => Config::read(&InputFile::open(&path)?)?
                .to_value()
                .map_err(|error| error.in_file(&*path)),
            None => Ok(Value::Null),
        }
    }
}
