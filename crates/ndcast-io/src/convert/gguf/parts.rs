//! The pass that puts the weights in one file, or splits them as `llama-gguf-split` does.

use std::path::{Path, PathBuf};

use ndcast_formats::{GgufPart, Item, Metadata, limits};

use super::metadata::Typed;
use crate::convert::file::{Content, File};
use crate::convert::passes::job::Job;
use crate::convert::weight::Weight;
use crate::error::Result;
use crate::warning::Remarks;

/// A tensor counts with its padding.
const ALIGNMENT: u64 = 32;

pub(super) fn make(
    job: &Job<'_, '_>,
    weights: &[Weight<'_>],
    mut metadata: Typed,
    remarks: &mut Remarks,
) -> Result<Vec<File>> {
    let (mut parts, mut held) = (vec![Vec::<Item>::new()], 0_u64);
    for item in weights.iter().enumerate().flat_map(|(id, weight)| weight.items(id)) {
        let len = item.storage_len().next_multiple_of(ALIGNMENT);
        if held > 0 && job.options.max_shard_size.is_some_and(|max| held.saturating_add(len) > max)
        {
            parts.push(Vec::new());
            held = 0;
        }
        held = held.saturating_add(len);
        parts.last_mut().expect("there is one").push(item);
    }
    let count = parts.len() as u64;
    limits::SHARDS.check(count)?;

    let whole = Path::new(job.options.index_name.as_deref().unwrap_or("model.gguf"));
    // Each part has its own alignment.
    let shared: Typed =
        metadata.iter().filter(|(key, _)| key == "general.alignment").cloned().collect();
    let file = |(number, items)| {
        let (mut name, mut typed_metadata) =
            (PathBuf::new(), std::mem::replace(&mut metadata, shared.clone()));
        if count > 1 {
            let part = GgufPart { number, count, tensor_count: weights.len() as u64 };
            let own = part.metadata();
            typed_metadata.retain(|(key, _)| own.iter().all(|(other, _)| other != key));
            typed_metadata.extend(own);
            name = format!(
                "{}{}.gguf",
                whole.file_stem().unwrap_or_default().to_string_lossy(),
                part.suffix()
            )
            .into();
        }
        let content = Content::Tensors { items, metadata: Metadata::new(), typed_metadata };
        File::of_tensors(name, content, job.writer, &job.options.write, remarks)
    };
    (1..).zip(parts).map(file).collect()
}
