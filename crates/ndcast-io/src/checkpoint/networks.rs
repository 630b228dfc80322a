//! Which of a checkpoint's tensors are the model: not an optimiser's state, nor a tied copy.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{CONFIG_NAME, Checkpoint};
use crate::error::Result;
use crate::formats::WeightsName;
use crate::index::Entry;
use crate::index::quantized::Evidence;
use crate::model::{self, Container, ModelType};

impl Checkpoint<'_> {
    /// The keys under which a training checkpoint holds networks, such as `state_dict`. Each is what
    /// the names of that network's tensors start with, less a dot. A plain list of weights has none.
    pub fn networks(&self) -> Vec<&str> {
        self.network_containers().into_iter().map(|network| &*network.path).collect()
    }

    pub(crate) fn network_containers(&self) -> Vec<&Container> {
        let entries = self.entries();
        model::networks(&self.index.nesting, &|at| (entries[at].key(), entries[at].shape().rank()))
    }

    /// Whether the file has a name that loaders look for, so that a config beside it is its own.
    pub(crate) fn has_usual_name(&self) -> bool {
        let name = self.path().and_then(|path| path.file_name()).unwrap_or_default();
        self.options.config.is_some()
            || WeightsName::parse(&name.to_string_lossy()).is_some_and(WeightsName::is_usual)
    }

    /// The config beside it, or null. One that cannot be read is an error only if it is its own.
    pub(crate) fn config(&self) -> Result<Value> {
        self.json_beside(CONFIG_NAME)
            .or_else(|error| if self.has_usual_name() { Err(error) } else { Ok(Value::Null) })
    }

    /// The keys of the tensors that are another tensor again, and that the model's loader ties to it.
    pub(crate) fn tied_copies(&self) -> HashSet<&str> {
        fn place(entry: &Entry) -> Option<impl Eq + std::hash::Hash> {
            let range = entry.as_dense().ok()?.data.range().filter(|range| !range.is_empty())?;
            Some((entry.source, range, entry.dtype(), entry.layout()))
        }

        let mut sharers = HashMap::<_, Vec<_>>::new();
        // Only a pickle can give one tensor several names.
        if self.format().is_some_and(|format| !format.is_writable()) {
            for entry in self.entries() {
                place(entry)
                    .into_iter()
                    .for_each(|place| sharers.entry(place).or_default().push(entry.key()));
            }
        }
        sharers.retain(|_, keys| keys.len() > 1);
        // An index may list a tied name that no shard holds.
        let missing =
            self.entries().iter().filter(|entry| entry.type_name() == "missing").map(Entry::key);
        let mut copies: HashSet<_> = missing.collect();
        if sharers.is_empty() && copies.is_empty() {
            return copies;
        }
        let model_type = ModelType::of(&self.config().unwrap_or_default());
        copies.extend(
            sharers
                .into_values()
                .filter(|keys| !keys.iter().all(|key| model_type.ties(key)))
                .flatten(),
        );
        copies.retain(|key| model_type.ties(key));
        copies
    }
}
