//! Sharded safetensors: a JSON index that says which file beside it holds each tensor.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::marker::PhantomData;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Safetensors, json};
use crate::cursor::Cursor;
use crate::error::{Error, ErrorKind, Result};
use crate::foreign::{self, without_bom};
use crate::index::{Index, Shard};
use crate::limits;
use crate::open::OpenOptions;
use crate::reader::{HEAD_LEN, Reader};
use crate::source::Source;
use crate::writer::Output;

pub(crate) struct ShardIndex;

/// The usual name of an index, and of the one shard of a checkpoint that was not sharded.
pub(crate) const INDEX_NAME: &str = "model.safetensors.index.json";
pub(crate) const SHARD_NAME: &str = "model.safetensors";

/// The figures of an index's metadata that describe the files, and so are worked out afresh.
const TOTAL_SIZE: &str = "total_size";
const TOTAL_PARAMETERS: &str = "total_parameters";

#[derive(Deserialize, Serialize)]
#[serde(expecting = "an object with a weight_map")]
struct Document<'j> {
    #[serde(default)]
    metadata: Option<BTreeMap<String, Value>>,
    #[serde(borrow)]
    weight_map: BTreeMap<Text<'j>, Text<'j>>,
}

/// A string that is borrowed from the JSON unless it has escapes.
#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(transparent)]
struct Text<'j>(#[serde(borrow)] Cow<'j, str>);

impl Reader for ShardIndex {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        let is_text = |byte: &u8| !byte.is_ascii_control() || byte.is_ascii_whitespace();
        without_bom(head).trim_ascii_start().starts_with(b"{") && head.iter().all(is_text)
    }

    fn read(&self, source: &Source<'_>, options: &OpenOptions) -> Result<Index> {
        let text = Cursor::new(source).bytes(source.len(), limits::HEADER)?;
        let json = without_bom(&text);
        let start = (text.len() - json.len()) as u64;
        let document: Document<'_> =
            json::parse(PhantomData, json, start, "the JSON, read as a shard index,")?;
        let Some(folder) = source.path().and_then(Path::parent) else {
            return Err(Error::unsupported(
                "a shard index must be opened by its path, beside its shards",
            ));
        };

        let mut index = Index::default();
        let names: BTreeSet<&str> = document.weight_map.values().map(|name| &*name.0).collect();
        limits::SHARDS.check(names.len() as u64)?;
        for name in names {
            let path = folder.join(inside_folder(name)?);
            add_shard(&mut index, name, &path, options).map_err(|error| error.in_file(&*path))?;
        }
        check_weight_map(&mut index, &document)?;

        let metadata = document.metadata.unwrap_or_default();
        index.shard_metadata =
            metadata.into_iter().map(|(key, value)| (key, value.to_string())).collect();
        Ok(index)
    }
}

/// A shard's name as a path, if on every system it stays inside the folder of the index.
fn inside_folder(name: &str) -> Result<&Path> {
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
    Ok(path)
}

fn add_shard(index: &mut Index, name: &str, path: &Path, options: &OpenOptions) -> Result<()> {
    let source = Source::open(path)?;
    let head = Cursor::new(&source).bytes(source.len().min(HEAD_LEN as u64), limits::HEADER)?;
    foreign::refuse_by_magic(&head)?;
    if !Safetensors.recognises(&head, &source) {
        return Err(match foreign::explain(&head, &source) {
            named if named.kind() == ErrorKind::Unsupported => named,
            _ => Error::malformed("the shard is not a safetensors file"),
        });
    }
    let Index { entries, metadata, .. } = Safetensors.read(&source, options)?;
    for mut entry in entries {
        entry.shard = index.shards.len() as u32;
        index.push(entry)?;
    }
    for (key, value) in &metadata {
        index.metadata.entry(key.clone()).or_insert_with(|| value.clone());
    }
    let name = name.to_owned();
    index.shards.push(Shard { name, source, metadata });
    Ok(())
}

/// Every tensor that the index lists must be where it says. Those it leaves out are kept.
fn check_weight_map(index: &mut Index, document: &Document<'_>) -> Result<()> {
    let held: BTreeSet<(&str, &str)> = (index.entries.iter())
        .map(|entry| (entry.key(), &*index.shards[entry.shard as usize].name))
        .collect();
    for (Text(tensor), Text(shard)) in &document.weight_map {
        if !held.contains(&(tensor, shard)) {
            let message = format!("the index puts it in {shard:?}, which does not hold it");
            return Err(Error::malformed(message).in_tensor(tensor));
        }
    }
    let mut neighbours = held.iter().zip(held.iter().skip(1));
    if let Some(((tensor, first), (_, second))) = neighbours.find(|(a, b)| a.0 == b.0) {
        let message = format!("both {first:?} and {second:?} hold it");
        return Err(Error::malformed(message).in_tensor(tensor));
    }
    let listed = |tensor: &str| document.weight_map.contains_key(&Text(tensor.into()));
    if let Some((tensor, _)) = held.iter().find(|(tensor, _)| !listed(tensor)) {
        let count = held.len() - document.weight_map.len();
        let message = format!(
            "the index leaves out {count} of the shards' tensors, such as {tensor:?}; they are kept"
        );
        index.warn(message);
    }
    Ok(())
}

/// The file that a path stands for: itself, or a folder's shard index or only safetensors file.
pub(crate) fn find_in_folder(path: &Path) -> Result<PathBuf> {
    if !path.is_dir() {
        return Ok(path.to_owned());
    }
    let names =
        fs::read_dir(path).and_then(|files| files.map(|file| Ok(file?.file_name())).collect());
    let mut names: Vec<_> =
        names.map_err(|error| Error::io("list the folder", error).in_file(path))?;
    names.sort();
    for ending in [".safetensors.index.json", ".index.json", ".safetensors"] {
        let found: Vec<_> = (names.iter())
            .filter(|name| name.to_string_lossy().to_ascii_lowercase().ends_with(ending))
            .filter(|name| {
                !name.to_string_lossy().starts_with('.')
                    && !name.to_string_lossy().ends_with(".bin.index.json")
            })
            .collect();
        match found[..] {
            [] => {}
            [only] => return Ok(path.join(only)),
            [first, second, ..] => {
                let message = format!(
                    "the folder holds both {first:?} and {second:?}; name the file to read"
                );
                return Err(Error::unsupported(message).in_file(path));
            }
        }
    }
    let message = "the folder holds no shard index and no safetensors file";
    Err(Error::new(ErrorKind::UnknownFormat, message).in_file(path))
}

/// The text of the index of these shards, with the rest of the `old` index's metadata.
pub(crate) fn index_text<'o>(
    shards: impl Iterator<Item = (&'o str, &'o Output)>,
    old: &Index,
) -> Result<Vec<u8>> {
    let mut weight_map = BTreeMap::new();
    let (mut size, mut parameters) = (0_u64, 0_u64);
    for (shard, output) in shards {
        for item in &output.items {
            weight_map.insert(Text(item.name().into()), Text(shard.into()));
            size = size.saturating_add(item.storage_len());
            parameters = parameters.saturating_add(item.shape.element_count() as u64);
        }
    }
    let kept = (old.shard_metadata.iter())
        .map(|(key, json)| Ok((key.clone(), serde_json::from_str(json)?)));
    let text =
        kept.collect::<serde_json::Result<BTreeMap<String, Value>>>().and_then(|mut metadata| {
            metadata.insert(TOTAL_SIZE.to_owned(), size.into());
            if let Some(total) =
                metadata.get_mut(TOTAL_PARAMETERS).filter(|_| weight_map.len() != old.entries.len())
            {
                *total = parameters.into();
            }
            let metadata = Some(metadata);
            serde_json::to_vec_pretty(&Document { metadata, weight_map })
        });
    let mut text = text.map_err(|error| Error::writing(error.into()))?;
    text.push(b'\n');
    Ok(text)
}
