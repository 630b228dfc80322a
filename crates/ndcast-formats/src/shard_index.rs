//! The JSON index of a sharded checkpoint, which says which file beside it holds each tensor.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::foreign::without_bom;
use super::json::{self, Members};
use super::writer::Item;
use crate::bytes::InputFile;
use crate::error::{Error, Result};
use crate::index::Metadata;
use crate::limits;

/// The figures of an index's metadata that describe the files, and so are worked out afresh.
const TOTAL_SIZE: &str = "total_size";
const TOTAL_PARAMETERS: &str = "total_parameters";

/// The JSON index of a sharded checkpoint.
#[derive(Debug)]
pub struct ShardIndex<'j> {
    /// Each value is JSON.
    pub(crate) metadata: Metadata,
    weight_map: BTreeMap<Text<'j>, Text<'j>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a weight_map")]
struct Parsed<'j> {
    #[serde(default, borrow)]
    metadata: Option<&'j RawValue>,
    #[serde(borrow)]
    weight_map: Members<Text<'j>, Text<'j>>,
}

#[derive(Serialize)]
struct Written<'j> {
    metadata: BTreeMap<&'j str, Value>,
    weight_map: BTreeMap<&'j str, &'j str>,
}

/// A string that is borrowed from the JSON unless it has escapes.
#[derive(Debug, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
struct Text<'j>(#[serde(borrow)] Cow<'j, str>);

impl<'j> ShardIndex<'j> {
    /// Whether a file that starts with `head` is a JSON object.
    pub(crate) fn recognises(head: &[u8]) -> bool {
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        without_bom(head).trim_ascii_start().starts_with(b"{") && head.iter().all(is_text)
    }

    /// Parses the [`strict`](json::strict) form of `text`.
    pub(crate) fn parse(strict: &'j [u8], text: &[u8]) -> Result<Self> {
        let what = "the JSON, read as a shard index,";
        let parsed: Parsed<'_> = json::parse(PhantomData, strict, 0, what)?;
        let offset_of = |part: &str| part.as_ptr().addr() - strict.as_ptr().addr();
        let mut metadata = Metadata::new();
        if let Some(raw) = parsed.metadata.map(RawValue::get) {
            // As a tree, JSON can take a hundred times the memory of its text.
            limits::INDEX_METADATA.check(raw.len() as u64)?;
            let Members::<String, &RawValue>(pairs) =
                json::parse(PhantomData, raw.as_bytes(), offset_of(raw) as u64, what)?;
            for (key, raw) in pairs {
                let (start, raw) = (offset_of(raw.get()), raw.get().as_bytes());
                let value: Value = json::parse(PhantomData, raw, start as u64, what)?;
                // JSON has no NaN, and a made-up number would be false.
                let is_faithful = text[start..].starts_with(raw);
                metadata.insert(key, if is_faithful { value } else { Value::Null }.to_string());
            }
        }
        Ok(Self { metadata, weight_map: parsed.weight_map.0.into_iter().collect() })
    }

    /// Each tensor's name, and that of its shard.
    pub(crate) fn tensors(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.weight_map.iter().map(|(Text(tensor), Text(shard))| (&**tensor, &**shard))
    }

    pub(crate) fn lists(&self, tensor: &str) -> bool {
        self.weight_map.contains_key(&Text(tensor.into()))
    }

    /// The text of an index of `shards`, each a name and its tensors. It has the `old` index's
    /// metadata, with the size worked out afresh, and the number of parameters too if `recount`.
    ///
    /// # Errors
    /// If a value of `old` is not JSON.
    pub fn text(
        shards: impl Iterator<Item = (&'j str, &'j [Item])>,
        old: &Metadata,
        recount: bool,
    ) -> Result<Vec<u8>> {
        let mut weight_map = BTreeMap::new();
        let (mut size, mut parameters) = (0_u64, 0_u64);
        for (shard, items) in shards {
            for item in items {
                weight_map.insert(item.name(), shard);
                size = size.saturating_add(item.storage_len());
                parameters = parameters.saturating_add(item.shape.element_count() as u64);
            }
        }
        let failed = |error: serde_json::Error| Error::writing(error.into());
        let mut metadata = BTreeMap::<&str, Value>::new();
        for (key, json) in old {
            metadata.insert(key, serde_json::from_str(json).map_err(failed)?);
        }
        metadata.insert(TOTAL_SIZE, size.into());
        if let Some(total) = metadata.get_mut(TOTAL_PARAMETERS).filter(|_| recount) {
            *total = parameters.into();
        }
        let index = Written { metadata, weight_map };
        let mut text = serde_json::to_vec_pretty(&index).map_err(failed)?;
        text.push(b'\n');
        Ok(text)
    }
}

/// The paths of the shards that the index at `path` lists.
///
/// # Errors
/// If the file cannot be read, is no index, or names a shard outside its own folder.
pub fn shards_listed_by(path: &Path) -> Result<Vec<PathBuf>> {
    let text = InputFile::open(path)?.read_all(limits::HEADER)?;
    let strict = json::strict(&text)?;
    let listing = ShardIndex::parse(&strict, &text)?;
    let names: BTreeSet<_> = listing.tensors().map(|(_, shard)| shard).collect();
    names.into_iter().map(|name| Ok(path.with_file_name(inside_folder(name)?))).collect()
}

/// A shard's name as a path, if on every system it stays inside the folder of the index.
pub(crate) fn inside_folder(name: &str) -> Result<PathBuf> {
    let path = Path::new(name);
    let descends = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    if path.file_name().is_none()
        || name.contains(['\\', ':', '\0'])
        || !path.components().all(descends)
    {
        return Err(Error::malformed(format_args!(
            "the shard {name:?} is not inside the index's folder"
        )));
    }
    Ok(path.components().filter(|&part| part != Component::CurDir).collect())
}
