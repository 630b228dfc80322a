//! Which tensors go in which shard, and what the shards are called.

use std::ops::Range;
use std::path::Path;

use super::Input;
use super::files::Content;
use super::planner::Planner;
use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::formats::{Format, Item, Part, ShardIndex, WeightsName};
use crate::index::Metadata;
use crate::limits;
use crate::model::type_name;

struct Shard {
    name: String,
    items: Range<usize>,
    metadata: Metadata,
}

/// How a checkpoint is written. The last field is the name of its index, if it gets one.
struct Shards(Vec<Shard>, Option<String>);

impl Planner<'_, '_> {
    /// Puts the items that come from `checkpoint` in shards in `folder`. Their index comes last.
    pub(super) fn add_shards(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        items: Range<usize>,
        folder: &Path,
    ) -> Result<()> {
        let own = checkpoint.path().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        let Shards(shards, index) = match self.input {
            Input::Checkpoint(_) => self.shard_alone(checkpoint, items.clone(), &own),
            Input::Model(_) => self.shard_in_model(checkpoint, items.clone(), &own, folder),
        };
        limits::SHARDS.check(shards.len() as u64)?;
        for Shard { name, items, metadata } in &shards {
            self.add_tensor_file(checkpoint, folder.join(name), items.clone(), metadata.clone())?;
        }
        let Some(index) = index else {
            self.warn_of_lost_index(checkpoint);
            return Ok(());
        };
        let listed = shards.iter().map(|shard| (&*shard.name, &self.items[shard.items.clone()]));
        let recount = items.len() != checkpoint.entries().len();
        let metadata = self.index_metadata(checkpoint, &self.items[items]);
        let text = ShardIndex::text(listed, &metadata, recount)?;
        self.add_file(folder.join(index), Content::Index(text));
        Ok(())
    }

    /// Shards for a checkpoint that is converted by itself, from the file called `own`.
    fn shard_alone(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        items: Range<usize>,
        own: &str,
    ) -> Shards {
        let index = self.options.index_name.clone();
        let parsed = WeightsName::parse(own).filter(|name| name.is_usual());
        let usual = parsed.map_or(WeightsName::USUAL, WeightsName::as_safetensors);
        let asked = index.as_deref().and_then(WeightsName::parse).map(WeightsName::as_safetensors);
        let family = asked.unwrap_or(usual);
        if let Some(max) = self.options.max_shard_size {
            let Shards(shards, made_up) = self.fill(checkpoint, items, max, family);
            return Shards(shards, index.or(made_up));
        }

        let mut shards = self.same_shards(checkpoint, items);
        let (is_sharded, keeps_name) =
            (is_shard_index(checkpoint), is_safetensors(checkpoint, own));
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
        let unasked =
            if is_sharded && keeps_name { own.to_owned() } else { family.of(Part::Index) };
        Shards(shards, Some(index.clone().unwrap_or(unasked)))
    }

    /// Shards for one of a model's checkpoints, whose file or index is called `own`.
    fn shard_in_model(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        items: Range<usize>,
        own: &str,
        folder: &Path,
    ) -> Shards {
        let Input::Model(model) = self.input else { unreachable!("the caller has a model") };
        let is_alone =
            || model.checkpoints().filter(|(path, _)| path.parent() == Some(folder)).count() == 1;
        let config = checkpoint.config().unwrap_or_default();
        let mut family =
            WeightsName::parse(own).map_or(WeightsName::USUAL, WeightsName::as_safetensors);
        // Only a quantising library finds weights under a name such as `gptq_model-4bit-32g`.
        let is_decoded = self.options.dequantize && !checkpoint.quantized_weights().is_empty();
        let is_renamed = !family.is_usual()
            && !config.is_null()
            && (is_decoded || self.options.quantize.is_some())
            && is_alone();
        if is_renamed {
            family = WeightsName { part: family.part, ..WeightsName::USUAL };
        }
        if matches!(family.part, Part::Shard(..)) {
            family.part = Part::Whole;
        }
        // sentence-transformers' modules, timm and PEFT open one file by its name.
        let is_another_librarys = type_name(&config).is_none()
            && (folder != Path::new("") || config["architecture"].is_string());
        let can_split = family.part == Part::Index
            || match family.stem {
                "adapter_model" => false,
                "model" => !is_another_librarys,
                _ => family.is_usual() || model.checkpoints().len() == 1,
            };
        let len = storage_len(&self.items[items.clone()]);
        match self.options.max_shard_size {
            Some(max) if can_split => return self.fill(checkpoint, items, max, family),
            Some(max) if len > max => {
                self.note(format_args!(
                    "{own:?} stays one file, since loaders find it by that name"
                ));
            }
            _ => {}
        }
        let mut shards = self.same_shards(checkpoint, items.clone());
        if shards.len() <= 1 {
            let keeps_name =
                !is_renamed && family.part != Part::Index && Format::from_path(own).is_some();
            let name = if keeps_name { own.to_owned() } else { family.of(Part::Whole) };
            return Shards(
                vec![Shard { name, items, metadata: checkpoint.metadata().clone() }],
                None,
            );
        }
        if is_shard_index(checkpoint) && !is_renamed {
            return Shards(shards, Some(own.to_owned()));
        }
        number(&mut shards, family);
        Shards(shards, Some(family.of(Part::Index)))
    }

    /// One output shard for each of the input's, under its name; or one with no name yet.
    fn same_shards(&self, checkpoint: &Checkpoint<'_>, items: Range<usize>) -> Vec<Shard> {
        if !checkpoint.format().is_some_and(Format::is_sharded) {
            return vec![Shard {
                name: String::new(),
                items,
                metadata: checkpoint.metadata().clone(),
            }];
        }
        let mut start = items.start;
        let steps = &self.steps[self.steps.partition_point(|step| step.outputs.start < start)..];
        let mut steps = steps.iter().peekable();
        let mut shards = Vec::new();
        for (source, shard) in (0..).zip(checkpoint.shards()) {
            let mut end = start;
            while let Some(step) = steps.next_if(|step| step.source().source == source) {
                end = step.outputs.end;
            }
            shards.push(Shard {
                name: shard.name.clone(),
                items: start..end,
                metadata: shard.metadata.clone(),
            });
            start = end;
        }
        shards
    }

    /// Shards that take the items in order, each for as long as they fit in `max` bytes.
    fn fill(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        items: Range<usize>,
        max: u64,
        family: WeightsName<'_>,
    ) -> Shards {
        let (mut starts, mut held) = (vec![items.start], 0_u64);
        for item in &self.items[items.clone()] {
            let len = item.storage_len();
            if held > 0 && len > 0 && held.saturating_add(len) > max {
                starts.push(item.id);
                held = 0;
            }
            held = held.saturating_add(len);
        }
        // More than this are refused, so their metadata need not be copied.
        starts.truncate(limits::SHARDS.max as usize + 1);
        let metadata = self.merged_metadata(checkpoint);
        let ends = starts.iter().skip(1).chain([&items.end]);
        let shard = |(&start, &end)| Shard {
            name: String::new(),
            items: start..end,
            metadata: metadata.clone(),
        };
        let mut shards: Vec<_> = starts.iter().zip(ends).map(shard).collect();
        number(&mut shards, family);
        let index = (shards.len() > 1).then(|| family.of(Part::Index));
        Shards(shards, index)
    }
}

fn number(shards: &mut [Shard], family: WeightsName<'_>) {
    let count = shards.len();
    for (number, shard) in (1..).zip(shards) {
        shard.name = family.of(if count == 1 { Part::Whole } else { Part::Shard(number, count) });
    }
}

fn storage_len(items: &[Item]) -> u64 {
    items.iter().map(Item::storage_len).fold(0, u64::saturating_add)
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
