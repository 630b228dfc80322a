//! The files that a plan writes.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ndcast_formats::{Contents, InputFile, Item, Metadata, Value, WriteOptions, Writer};

use crate::error::Result;
use crate::warning::{Remarks, Warning};

/// One file of a plan's result.
pub(crate) struct File {
    /// Relative to the output folder. It is empty if the result is one file, which the caller names.
    pub(super) name: PathBuf,
    pub(super) content: Content,
    /// Unknown if it depends on the values.
    pub(super) len: Option<u64>,
}

pub(crate) enum Content {
    Tensors { items: Vec<Item>, metadata: Metadata, typed_metadata: Vec<(String, Value)> },
    Index(Vec<u8>),
    Config(Vec<u8>),
    Copy(Arc<InputFile>),
    EmptyFolder,
}

impl File {
    /// A file of tensors. Its header is built now, so that whatever the writer would refuse is refused now.
    pub(super) fn of_tensors(
        name: PathBuf,
        content: Content,
        writer: &dyn Writer,
        options: &WriteOptions,
        remarks: &mut Remarks,
    ) -> Result<Self> {
        let (contents, mut warnings) = (content.for_writer(options), Vec::new());
        writer.check(&contents, &mut warnings)?;
        remarks.warnings.extend(warnings.into_iter().map(Warning::from));
        Ok(Self { name, len: writer.len(&contents)?, content })
    }

    /// A file of anything else.
    pub(super) fn new(name: PathBuf, content: Content) -> Self {
        let len = match &content {
            Content::Tensors { .. } => None,
            Content::Index(text) | Content::Config(text) => Some(text.len() as u64),
            Content::Copy(file) => Some(file.size()),
            Content::EmptyFolder => Some(0),
        };
        Self { name, content, len }
    }

    pub(super) fn items(&self) -> &[Item] {
        if let Content::Tensors { items, .. } = &self.content { items } else { &[] }
    }
}

impl Content {
    /// What a writer is given. It is nothing unless the file holds tensors.
    pub(super) fn for_writer<'c>(&'c self, options: &'c WriteOptions) -> Contents<'c> {
        static NONE: Metadata = Metadata::new();
        match self {
            Self::Tensors { items, metadata, typed_metadata } => {
                Contents { items, metadata, typed_metadata, options }
            }
            _ => Contents { items: &[], metadata: &NONE, typed_metadata: &[], options },
        }
    }
}

/// One file that a [`Plan`](crate::Plan) writes.
#[derive(Clone, Copy)]
pub struct PlannedFile<'p>(pub(super) &'p File);

/// What a [`PlannedFile`] holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FileKind {
    /// Tensors.
    Tensors,
    /// The index of some shards.
    Index,
    /// A model's config, with what the conversion changes; or one of its tokenizer's files, if those are made.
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
