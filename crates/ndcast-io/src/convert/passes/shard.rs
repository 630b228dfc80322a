//! The pass that says which weights go in which file, and what the files are called.

use std::ops::Range;
use std::path::Path;

use ndcast_formats::{Format, Metadata, limits};
use ndcast_model::{Part, WeightsName, type_name};

use super::job::{InModel, Job};
use crate::checkpoint::Checkpoint;
use crate::convert::weight::Weight;
use crate::error::{Error, Result};
use crate::warning::{Remarks, WarningKind};

/// One file of tensors.
pub(super) struct Shard<'c> {
    /// It is empty if the output is one file, which the caller names.
    pub(super) name: String,
    pub(super) weights: Range<usize>,
    /// What it takes over from the input.
    pub(super) metadata: &'c Metadata,
}

/// How a checkpoint is written.
pub(crate) struct Shards<'c> {
    pub(super) shards: Vec<Shard<'c>>,
    /// The name of their index, if they get one.
    pub(super) index: Option<String>,
}

pub(crate) fn apply<'j>(
    job: &Job<'j, '_>,
    weights: &[Weight<'_>],
    remarks: &mut Remarks,
) -> Result<Shards<'j>> {
    let shards = match job.in_model {
        Some(place) => in_model(job, place, weights, remarks),
        None if job.format.is_sharded() => alone(job, weights, remarks),
        None if job.options.max_shard_size.is_some() => {
            return Err(Error::options("only an output of safetensors in a folder has shards"));
        }
        None => {
            let metadata = merged_metadata(job.checkpoint, remarks);
            Shards {
                shards: vec![Shard { name: String::new(), weights: 0..weights.len(), metadata }],
                index: None,
            }
        }
    };
    limits::SHARDS.check(shards.shards.len() as u64)?;
    Ok(shards)
}

/// Shards for a checkpoint that is converted by itself.
fn alone<'j>(job: &Job<'j, '_>, weights: &[Weight<'_>], remarks: &mut Remarks) -> Shards<'j> {
    let (checkpoint, own, index) =
        (job.checkpoint, &*job.checkpoint.file_name(), &job.options.index_name);
    let parsed = WeightsName::parse(own).filter(|name| name.is_usual());
    let usual = parsed.map_or(WeightsName::USUAL, WeightsName::as_safetensors);
    let asked = index.as_deref().and_then(WeightsName::parse).map(WeightsName::as_safetensors);
    let family = asked.unwrap_or(usual);
    if let Some(max) = job.options.max_shard_size {
        let filled = fill(checkpoint, weights, max, family, remarks);
        return Shards { index: index.clone().or(filled.index), ..filled };
    }

    let mut shards = same_shards(checkpoint, weights);
    let (is_sharded, keeps_name) = (is_shard_index(checkpoint), is_safetensors(checkpoint, own));
    let is_new_variant = family.variant.is_some() && family.variant != usual.variant;
    // These are the names where the input's own do not serve.
    let family = if family.variant.is_some() || !(is_sharded || shards.len() == 1) {
        family
    } else {
        WeightsName::USUAL
    };
    if is_new_variant || !(is_sharded || keeps_name) {
        number(&mut shards, family);
    } else if !is_sharded {
        own.clone_into(&mut shards[0].name);
    }
    let unasked = if is_sharded && keeps_name { own.to_owned() } else { family.of(Part::Index) };
    Shards { shards, index: Some(index.clone().unwrap_or(unasked)) }
}

/// Shards for one of a model's checkpoints.
fn in_model<'j>(
    job: &Job<'j, '_>,
    place: InModel<'_>,
    weights: &[Weight<'_>],
    remarks: &mut Remarks,
) -> Shards<'j> {
    let (checkpoint, own) = (job.checkpoint, &*job.checkpoint.file_name());
    let config = checkpoint.config().unwrap_or_default();
    let mut family = WeightsName::parse(own)
        .filter(|it| !it.stem.is_empty())
        .map_or(WeightsName::USUAL, WeightsName::as_safetensors);
    // Only a quantising library finds weights under a name such as `gptq_model-4bit-32g`.
    let is_renamed = !family.is_usual()
        && !config.is_null()
        && (job.decodes() || job.options.quantize.is_some())
        && place.is_alone_in_folder;
    if is_renamed {
        family = WeightsName { part: family.part, ..WeightsName::USUAL };
    }
    if matches!(family.part, Part::Shard(..)) {
        family.part = Part::Whole;
    }
    // sentence-transformers' modules, timm and PEFT open one file by its name.
    let is_another_librarys = type_name(&config).is_none()
        && (place.folder() != Path::new("") || config["architecture"].is_string());
    let can_split = family.part == Part::Index
        || match family.stem {
            "adapter_model" => false,
            "model" => !is_another_librarys,
            _ => family.is_usual() || place.is_only,
        };
    match job.options.max_shard_size {
        Some(max) if can_split => return fill(checkpoint, weights, max, family, remarks),
        Some(max) if weights.iter().map(Weight::storage_len).fold(0, u64::saturating_add) > max => {
            remarks.note(
                WarningKind::NoEffect,
                format_args!("{own:?} stays one file, since loaders find it by that name"),
            );
        }
        _ => {}
    }
    let mut shards = same_shards(checkpoint, weights);
    if shards.len() <= 1 {
        let keeps_name =
            !is_renamed && family.part != Part::Index && Format::from_path(own).is_some();
        let name = if keeps_name { own.to_owned() } else { family.of(Part::Whole) };
        return Shards {
            shards: vec![Shard {
                name,
                weights: 0..weights.len(),
                metadata: checkpoint.metadata(),
            }],
            index: None,
        };
    }
    if is_shard_index(checkpoint) && !is_renamed {
        return Shards { shards, index: Some(own.to_owned()) };
    }
    number(&mut shards, family);
    Shards { shards, index: Some(family.of(Part::Index)) }
}

/// One output shard for each of the input's, under its name; or one with no name yet.
fn same_shards<'c>(checkpoint: &'c Checkpoint<'_>, weights: &[Weight<'_>]) -> Vec<Shard<'c>> {
    if !checkpoint.format().is_some_and(Format::is_sharded) {
        return vec![Shard {
            name: String::new(),
            weights: 0..weights.len(),
            metadata: checkpoint.metadata(),
        }];
    }
    let files = checkpoint.files();
    let start = |file| weights.partition_point(|weight| files.file_of(&weight.source) < file);
    let shards = files.shards().iter().enumerate();
    shards
        .map(|(at, it)| Shard {
            name: it.name.clone(),
            weights: start(at)..start(at + 1),
            metadata: &it.metadata,
        })
        .collect()
}

/// Shards that take whole weights in order, each for as long as they fit in `max` bytes.
fn fill<'c>(
    checkpoint: &'c Checkpoint<'_>,
    weights: &[Weight<'_>],
    max: u64,
    family: WeightsName<'_>,
    remarks: &mut Remarks,
) -> Shards<'c> {
    let (mut starts, mut held) = (vec![0], 0_u64);
    for (position, len) in weights.iter().map(Weight::storage_len).enumerate() {
        if held > 0 && len > 0 && held.saturating_add(len) > max {
            starts.push(position);
            held = 0;
        }
        held = held.saturating_add(len);
    }
    let (metadata, ends) = (
        merged_metadata(checkpoint, remarks),
        starts.iter().copied().skip(1).chain([weights.len()]),
    );
    let shard = |(&start, end)| Shard { name: String::new(), weights: start..end, metadata };
    let mut shards: Vec<_> = starts.iter().zip(ends).map(shard).collect();
    number(&mut shards, family);
    Shards { index: (shards.len() > 1).then(|| family.of(Part::Index)), shards }
}

/// The metadata of a file that may hold tensors of any of the input's shards.
fn merged_metadata<'c>(checkpoint: &'c Checkpoint<'_>, remarks: &mut Remarks) -> &'c Metadata {
    let merged = checkpoint.metadata();
    let mut pairs = checkpoint.files().shards().iter().flat_map(|shard| &shard.metadata);
    if let Some((key, _)) = pairs.find(|&(key, value)| merged.get(key) != Some(value)) {
        remarks.warn(
            WarningKind::Metadata,
            format_args!(
                "the shards disagree on the metadata key {key:?}; the first value is kept"
            ),
        );
    }
    merged
}

fn number(shards: &mut [Shard<'_>], family: WeightsName<'_>) {
    let count = shards.len();
    for (number, shard) in (1..).zip(shards) {
        shard.name = family.of(if count == 1 { Part::Whole } else { Part::Shard(number, count) });
    }
}

/// Whether the checkpoint is shards of safetensors.
fn is_shard_index(checkpoint: &Checkpoint<'_>) -> bool {
    checkpoint.format().is_some_and(|format| format.is_sharded() && format.is_writable())
}

/// Whether both the content of the input and its name, `own`, are of safetensors.
fn is_safetensors(checkpoint: &Checkpoint<'_>, own: &str) -> bool {
    let format = checkpoint.format();
    format.is_some_and(|format| format.name().starts_with("safetensors"))
        && Format::from_path(own) == format
}
