#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// What the formats share. What is hidden serves `ndcast-io` alone, and may change in any release.
mod bytes;
mod error;
mod index;
#[cfg(any(feature = "djl", feature = "nd4j"))]
mod java;
#[doc(hidden)]
pub mod json;
#[doc(hidden)]
pub mod limits;
#[cfg(feature = "pytorch")]
mod pickle;
mod reader;
mod warning;
mod writer;

// The formats. None knows of another.
#[cfg(feature = "djl")]
mod djl;

#[cfg(feature = "gguf")]
mod gguf;
#[cfg(feature = "mindspore")]
mod mindspore;
#[cfg(feature = "mxnet")]
mod mxnet;
#[cfg(feature = "nd4j")]
mod nd4j;
#[cfg(feature = "numpy")]
mod numpy;
#[cfg(feature = "pytorch")]
mod pytorch;
#[cfg(feature = "safetensors")]
mod safetensors;

// Telling them apart, and opening files.
mod foreign;
mod output;
mod set;
mod shard_index;

mod table;

pub use bytes::{InputFile, Poll};
pub use error::{Error, ErrorKind};
#[cfg(feature = "gguf")]
pub use gguf::GgufPart;
pub use index::{Array, Chunk, Container, Entry, Metadata, Stored, Text, Value, unique_names};
pub use reader::ReadOptions;
pub(crate) use reader::{Reader, read_head};
pub use set::{Access, EntryReader, FileSet, Shard};
pub use shard_index::{ShardIndex, shards_listed_by};

pub use table::Format;
pub use warning::{Warning, WarningKind};
#[cfg(feature = "nd4j")]
pub use writer::Compression;
pub use writer::{Contents, Feed, Item, Names, Sink, WriteOptions, Writer};
