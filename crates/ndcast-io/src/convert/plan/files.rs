//! The files that a plan writes.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Input;
use super::planner::Planner;
use crate::bytes::Source;
use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::formats::Contents;
use crate::index::Metadata;

/// One file of a plan's result.
pub(crate) struct File<'a> {
    /// Relative to the output folder. It is empty if the result is one file, which the caller names.
    pub(crate) name: PathBuf,
    pub(crate) content: Content<'a>,
    /// Known once the plan is complete, unless it depends on the values.
    pub(crate) len: Option<u64>,
}

pub(crate) enum Content<'a> {
    /// A range of the plan's items.
    Tensors {
        items: Range<usize>,
        metadata: Metadata,
    },
    Index(Vec<u8>),
    Config(Vec<u8>),
    Copy(&'a Source<'static>),
    EmptyFolder,
}

/// One file that a [`Plan`](crate::Plan) writes.
#[derive(Clone, Copy)]
pub struct PlannedFile<'p>(pub(super) &'p File<'p>);

/// What a [`PlannedFile`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// Tensors.
    Tensors,
    /// The index of some shards.
    Index,
    /// A model's config, with what the conversion changes.
    Config,
    /// The bytes of one of the input's files.
    Copy,
    /// Nothing: it is an empty folder.
    Folder,
}

impl FileKind {
    /// The name that [`Display`](fmt::Display) prints, such as `tensors`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tensors => "tensors",
            Self::Index => "index",
            Self::Config => "config",
            Self::Copy => "copy",
            Self::Folder => "folder",
        }
    }
}

impl fmt::Display for FileKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl<'p> PlannedFile<'p> {
    /// The path within the output folder. It is empty if the output is one file.
    pub fn name(&self) -> &'p Path {
        &self.0.name
    }

    /// What it holds.
    pub fn kind(&self) -> FileKind {
        match self.0.content {
            Content::Tensors { .. } => FileKind::Tensors,
            Content::Index(_) => FileKind::Index,
            Content::Config(_) => FileKind::Config,
            Content::Copy(_) => FileKind::Copy,
            Content::EmptyFolder => FileKind::Folder,
        }
    }

    /// The size in bytes, unless compression makes it depend on the values.
    pub fn output_len(&self) -> Option<u64> {
        self.0.len
    }
}

impl fmt::Debug for PlannedFile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlannedFile")
            .field("name", &self.name())
            .field("kind", &self.kind())
            .finish_non_exhaustive()
    }
}

impl<'a> Planner<'a, '_> {
    pub(super) fn add_file(&mut self, name: PathBuf, content: Content<'a>) {
        self.files.push(File { name, content, len: None });
    }

    /// Puts the items that come from `checkpoint` in files of `folder`.
    pub(super) fn add_files(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        items: Range<usize>,
        folder: &Path,
    ) -> Result<()> {
        let first = self.files.len();
        if self.format.is_sharded() {
            self.add_shards(checkpoint, items.clone(), folder)?;
        } else if self.options.max_shard_size.is_some() {
            return Err(Error::options("only an output of safetensors in a folder has shards"));
        } else {
            let metadata = self.merged_metadata(checkpoint);
            self.warn_of_lost_index(checkpoint);
            self.add_tensor_file(checkpoint, PathBuf::new(), items.clone(), metadata)?;
        }
        self.mend_metadata(checkpoint, items, first);
        Ok(())
    }

    /// Settles a file's metadata, and lets the writer refuse it or warn of it.
    pub(super) fn add_tensor_file(
        &mut self,
        checkpoint: &Checkpoint<'_>,
        name: PathBuf,
        items: Range<usize>,
        mut metadata: Metadata,
    ) -> Result<()> {
        self.update_quantization(&mut metadata);
        metadata.extend(self.options.metadata.clone());
        let is_from_pytorch =
            checkpoint.format().is_some_and(|it| it.name().starts_with("pytorch"));
        if self.writer.holds_metadata()
            && (is_from_pytorch || matches!(self.input, Input::Model(_)))
        {
            // accelerate and transformers 4 refuse a file whose metadata does not say this.
            metadata.entry("format".to_owned()).or_insert_with(|| "pt".to_owned());
        }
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
        self.add_file(name, Content::Tensors { items, metadata });
        Ok(())
    }
}
