//! The JSON index of a sharded checkpoint, which says which file beside it holds each tensor.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::foreign::without_bom;
use super::json;
use super::writer::Item;
use crate::error::{Error, Result};
use crate::index::Metadata;

/// The figures of an index's metadata that describe the files, and so are worked out afresh.
const TOTAL_SIZE: &str = "total_size";
const TOTAL_PARAMETERS: &str = "total_parameters";

#[derive(Deserialize, Serialize)]
#[serde(expecting = "an object with a weight_map")]
pub(crate) struct ShardIndex<'j> {
    #[serde(default)]
    metadata: Option<BTreeMap<String, Value>>,
    #[serde(borrow)]
    weight_map: BTreeMap<Text<'j>, Text<'j>>,
}

/// A string that is borrowed from the JSON unless it has escapes.
#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
struct Text<'j>(#[serde(borrow)] Cow<'j, str>);

impl<'j> ShardIndex<'j> {
    /// Whether a file that starts with `head` is a JSON object.
    pub(crate) fn recognises(head: &[u8]) -> bool {
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        without_bom(head).trim_ascii_start().starts_with(b"{") && head.iter().all(is_text)
    }

    pub(crate) fn parse(text: &'j [u8]) -> Result<Self> {
        let json = without_bom(text);
        let start = (text.len() - json.len()) as u64;
        json::parse(PhantomData, json, start, "the JSON, read as a shard index,")
    }

    /// Each tensor's name, and that of its shard.
    pub(crate) fn tensors(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.weight_map.iter().map(|(Text(tensor), Text(shard))| (&**tensor, &**shard))
    }

    pub(crate) fn lists(&self, tensor: &str) -> bool {
        self.weight_map.contains_key(&Text(tensor.into()))
    }

    /// The metadata, with each value as JSON.
    pub(crate) fn into_metadata(self) -> Metadata {
        let pairs = self.metadata.into_iter().flatten();
        pairs.map(|(key, value)| (key, value.to_string())).collect()
    }

    /// The text of an index of `shards`, each a name and its tensors. It has the `old` index's
    /// metadata, with the size worked out afresh, and the number of parameters too if `recount`.
    pub(crate) fn text(
        shards: impl Iterator<Item = (&'j str, &'j [Item])>,
        old: &Metadata,
        recount: bool,
    ) -> Result<Vec<u8>> {
        let mut weight_map = BTreeMap::new();
        let (mut size, mut parameters) = (0_u64, 0_u64);
        for (shard, items) in shards {
            for item in items {
                weight_map.insert(Text(item.name().into()), Text(shard.into()));
                size = size.saturating_add(item.storage_len());
                parameters = parameters.saturating_add(item.shape.element_count() as u64);
            }
        }
        let failed = |error: serde_json::Error| Error::writing(error.into());
        let mut metadata = BTreeMap::<String, Value>::new();
        for (key, json) in old {
            metadata.insert(key.clone(), serde_json::from_str(json).map_err(failed)?);
        }
        metadata.insert(TOTAL_SIZE.to_owned(), size.into());
        if let Some(total) = metadata.get_mut(TOTAL_PARAMETERS).filter(|_| recount) {
            *total = parameters.into();
        }
        let index = Self { metadata: Some(metadata), weight_map };
        let mut text = serde_json::to_vec_pretty(&index).map_err(failed)?;
        text.push(b'\n');
        Ok(text)
    }
}
