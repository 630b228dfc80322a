//! The files that a plan writes, and which tensors go in each.

use std::ffi::OsStr;
use std::ops::Range;
use std::path::PathBuf;

use super::planner::Planner;
use crate::checkpoint::Checkpoint;
use crate::error::Result;
use crate::formats::{Contents, Format, ShardIndex};
use crate::index::Metadata;

/// The usual name of an index, and of the one shard of a checkpoint that was not sharded.
const INDEX_NAME: &str = "model.safetensors.index.json";
const SHARD_NAME: &str = "model.safetensors";

/// One file of a plan's result.
#[derive(Debug)]
pub(crate) struct File {
    /// Relative to the output folder. It is empty if the result is one file, which the caller names.
    pub(crate) name: PathBuf,
    pub(crate) content: Content,
}

#[derive(Debug)]
pub(crate) enum Content {
    /// A range of the plan's items.
    Tensors {
        items: Range<usize>,
        metadata: Metadata,
    },
    Text(Vec<u8>),
}

impl<'a> Planner<'a, '_> {
    /// Puts the items from `first` on, which come from `checkpoint`, in files. A shard index is last.
    pub(super) fn add_files(&mut self, checkpoint: &Checkpoint<'_>, first: usize) -> Result<()> {
        let items = first..self.items.len();
        if !self.format.is_sharded() {
            let metadata = self.merged_metadata(checkpoint);
            return self.add_tensor_file("", items, metadata);
        }

        let shards = if checkpoint.shards().is_empty() {
            let name = input_name(checkpoint, false).and_then(OsStr::to_str).unwrap_or(SHARD_NAME);
            vec![(name, items.clone(), checkpoint.metadata().clone())]
        } else {
            self.same_shards(checkpoint, first)
        };
        for (name, items, metadata) in &shards {
            self.add_tensor_file(name, items.clone(), metadata.clone())?;
        }
        let listed = shards.iter().map(|(name, items, _)| (*name, &self.items[items.clone()]));
        let recount = items.len() != checkpoint.entries().len();
        let text = ShardIndex::text(listed, checkpoint.index_metadata(), recount)?;
        let name = input_name(checkpoint, true).unwrap_or(INDEX_NAME.as_ref()).into();
        self.files.push(File { name, content: Content::Text(text) });
        Ok(())
    }

    /// The name, the items and the metadata of one output shard for each of the input's.
    fn same_shards<'c>(
        &self,
        checkpoint: &'c Checkpoint<'_>,
        mut start: usize,
    ) -> Vec<(&'c str, Range<usize>, Metadata)> {
        let steps = &self.steps[self.steps.partition_point(|step| step.outputs.start < start)..];
        let mut steps = steps.iter().peekable();
        let mut shards = Vec::new();
        for (source, shard) in (0..).zip(checkpoint.shards()) {
            let mut end = start;
            while let Some(step) = steps.next_if(|step| step.source().source == source) {
                end = step.outputs.end;
            }
            shards.push((&*shard.name, start..end, shard.metadata.clone()));
            start = end;
        }
        shards
    }

    /// The metadata of a file that holds all of a checkpoint.
    fn merged_metadata(&mut self, checkpoint: &Checkpoint<'_>) -> Metadata {
        let merged = checkpoint.metadata();
        let mut pairs = checkpoint.shards().iter().flat_map(|shard| &shard.metadata);
        if let Some((key, _)) = pairs.find(|&(key, value)| merged.get(key) != Some(value)) {
            self.warn(format_args!(
                "the shards disagree on the metadata key {key:?}; the first value is kept"
            ));
        }
        // The totals only describe the shards.
        let keys: Vec<_> =
            checkpoint.index_metadata().keys().filter(|key| !key.starts_with("total_")).collect();
        if !keys.is_empty() {
            self.warn(format_args!(
                "one file has no shard index, so that index's metadata is left out: {keys:?}"
            ));
        }
        merged.clone()
    }

    /// Settles a file's metadata, and lets the writer refuse it or warn of it.
    fn add_tensor_file(
        &mut self,
        name: &str,
        items: Range<usize>,
        mut metadata: Metadata,
    ) -> Result<()> {
        metadata.extend(self.options.metadata.clone());
        if !self.writer.holds_metadata() && !metadata.is_empty() {
            let keys: Vec<_> = std::mem::take(&mut metadata).into_keys().collect();
            let format = self.format;
            self.warn(format_args!(
                "the {format} format has no room for metadata, so these keys are left out: {keys:?}"
            ));
        }
        let contents = Contents {
            items: &self.items[items.clone()],
            metadata: &metadata,
            options: &self.options.write,
        };
        self.writer.check(&contents, &mut self.warnings)?;
        self.files.push(File { name: name.into(), content: Content::Tensors { items, metadata } });
        Ok(())
    }
}

/// The name of the input file, if its name and its content are both of safetensors, `sharded` or not.
fn input_name<'c>(checkpoint: &'c Checkpoint<'_>, sharded: bool) -> Option<&'c OsStr> {
    let (path, format) = (checkpoint.path()?, checkpoint.format()?);
    let suits = format.is_sharded() == sharded && format.name().starts_with("safetensors");
    path.file_name().filter(|_| suits && Format::from_path(path) == Some(format))
}
