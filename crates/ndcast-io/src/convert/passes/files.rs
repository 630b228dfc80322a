//! The last pass: the headers of a checkpoint's files, and their metadata.

use std::collections::BTreeSet;
use std::path::Path;

use ndcast_dtype::DType;
use ndcast_formats::{Item, Metadata, Names, ShardIndex};
use ndcast_model::quantized::CONFIG_KEY;
use serde_json::Value;

use super::job::{InModel, Job};
use super::metadata::{Census, DTYPE_KEYS, forget_quantization, is_digest, respelled};
use super::shard::{Shard, Shards};
use crate::convert::file::{Content, File};
use crate::convert::weight::Weight;
use crate::error::{Error, ErrorKind, Result};
use crate::warning::{Remarks, WarningKind};

/// What the earlier passes have made of a checkpoint.
pub(crate) struct Written<'w, 'a> {
    pub(crate) weights: &'w [Weight<'a>],
    /// The position of the first in the plan.
    pub(crate) first_id: usize,
    /// Whether it had quantised weights, and all were decoded.
    pub(crate) is_decoded: bool,
    /// The `quantization_config` for the metadata.
    pub(crate) description: Option<Value>,
}

/// Any index comes last.
pub(crate) fn make(
    job: &Job<'_, '_>,
    written: &Written<'_, '_>,
    shards: Shards<'_>,
    remarks: &mut Remarks,
) -> Result<Vec<File>> {
    let (weights, to) = (written.weights, job.options.to);
    let is_same =
        |it: &Weight<'_>| !(it.is_cast() || it.is_transposed) && it.name() == it.source.key();
    let is_changed =
        weights.len() != job.checkpoint.entries().len() || !weights.iter().all(is_same);
    let dtype = Census::of(weights, to).model_dtype(to);
    let folder = job.in_model.map_or(Path::new(""), InModel::folder);

    let (mut files, mut hashes) = (Vec::new(), BTreeSet::new());
    for Shard { name, weights: range, metadata } in &shards.shards {
        let mut items = Vec::with_capacity(range.len());
        items.extend(range.clone().flat_map(|at| weights[at].items(written.first_id + at)));
        let mut metadata = (*metadata).clone();
        if is_changed {
            hashes.extend(
                mend(&mut metadata, dtype).filter(|key| !job.options.metadata.contains_key(key)),
            );
        }
        let (items, metadata) =
            (fit_names(job, items, remarks)?, complete(job, written, metadata, remarks));
        let name = if name.is_empty() { name.into() } else { folder.join(name) };
        let content = Content::Tensors { items, metadata, typed_metadata: Vec::new() };
        files.push(File::of_tensors(name, content, job.writer, &job.options.write, remarks)?);
    }
    if !hashes.is_empty() && job.writer.holds_metadata() {
        let keys = Vec::from_iter(hashes);
        remarks.note(
            WarningKind::Metadata,
            format_args!(
                "the metadata under {keys:?} is a hash of the old tensors, and is left out"
            ),
        );
    }

    let mut metadata = job.checkpoint.files().index_metadata().clone();
    let Some(index) = shards.index else {
        // The totals only describe the shards.
        let keys: Vec<_> = metadata.keys().filter(|key| !key.starts_with("total_")).collect();
        if !keys.is_empty() {
            remarks.note(
                WarningKind::Metadata,
                format_args!(
                    "one file has no shard index, so that index's metadata is left out: {keys:?}"
                ),
            );
        }
        return Ok(files);
    };
    metadata.retain(|key, _| !(is_changed && is_digest(key)));
    for (_, json) in metadata.iter_mut().filter(|(key, _)| DTYPE_KEYS.contains(&key.as_str())) {
        *json = dtype.and_then(|dtype| respelled(json, dtype)).unwrap_or_else(|| json.clone());
    }
    let listed = shards.shards.iter().zip(&files).map(|(shard, file)| (&*shard.name, file.items()));
    let recount = files.iter().map(|file| file.items().len()).sum::<usize>()
        != job.checkpoint.entries().len();
    let text = ShardIndex::text(listed, &metadata, recount)?;
    files.push(File::new(folder.join(index), Content::Index(text)));
    Ok(files)
}

/// Makes a stated dtype follow the cast, and takes out and gives the keys of any hashes.
fn mend(metadata: &mut Metadata, dtype: Option<DType>) -> impl Iterator<Item = String> + use<> {
    for (_, value) in metadata.iter_mut().filter(|(key, _)| DTYPE_KEYS.contains(&key.as_str())) {
        if let Some(json) =
            dtype.and_then(|dtype| respelled(&Value::from(&**value).to_string(), dtype))
        {
            json.trim_matches('"').clone_into(value);
        }
    }
    let hashes: Vec<_> = metadata.keys().filter(|key| is_digest(key)).cloned().collect();
    metadata.retain(|key, _| !is_digest(key));
    hashes.into_iter()
}

/// Adds to the input's metadata what the conversion has to say, if the format has room for it.
fn complete(
    job: &Job<'_, '_>,
    written: &Written<'_, '_>,
    mut metadata: Metadata,
    remarks: &mut Remarks,
) -> Metadata {
    if written.is_decoded {
        forget_quantization(&mut metadata);
    }
    metadata.extend(written.description.iter().map(|it| (CONFIG_KEY.to_owned(), it.to_string())));
    metadata.extend(job.options.metadata.clone());
    let is_from_pytorch =
        job.checkpoint.format().is_some_and(|it| it.name().starts_with("pytorch"));
    if job.writer.holds_metadata() && (is_from_pytorch || job.in_model.is_some()) {
        // accelerate and transformers 4 refuse a file whose metadata does not say this.
        metadata.entry("format".to_owned()).or_insert_with(|| "pt".to_owned());
    }
    if !job.writer.holds_metadata() && !metadata.is_empty() {
        let (format, keys) =
            (job.format, Vec::from_iter(std::mem::take(&mut metadata).into_keys()));
        remarks.warn(
            WarningKind::Metadata,
            format_args!(
                "the {format} format has no room for metadata, so these keys are left out: {keys:?}"
            ),
        );
    }
    metadata
}

/// Takes the name off the one tensor of a format that holds no more.
fn fit_names(job: &Job<'_, '_>, mut items: Vec<Item>, remarks: &mut Remarks) -> Result<Vec<Item>> {
    let (format, count) = (job.format, items.len());
    match (job.writer.names(), &mut items[..]) {
        (Names::Lone, [item]) => {
            if let Some(name) = item.name.take().filter(|_| !job.checkpoint.files().is_lone_array())
            {
                remarks.note(
                    WarningKind::Names,
                    format_args!("the {format} format has no room for the name {name:?}"),
                );
            }
        }
        (Names::Lone, _) => {
            let message = format!("the {format} format holds exactly one tensor, not {count}");
            return Err(Error::new(ErrorKind::TensorCount, message));
        }
        _ => {}
    }
    Ok(items)
}
