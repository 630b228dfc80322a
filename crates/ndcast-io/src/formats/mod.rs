//! The reader and writer traits, the table of formats, and a module for each.
//!
//! A format knows nothing of the others. It says which dtypes it can store, and never casts.

#[cfg(feature = "djl")]
mod djl;
#[cfg(feature = "dl4j-layers")]
mod dl4j_layers;
mod foreign;
#[cfg(feature = "gguf")]
mod gguf;
#[cfg(any(feature = "djl", feature = "nd4j"))]
mod java;
pub(crate) mod json;
#[cfg(feature = "mindspore")]
mod mindspore;
#[cfg(feature = "mxnet")]
mod mxnet;
#[cfg(feature = "nd4j")]
mod nd4j;
#[cfg(feature = "numpy")]
mod numpy;
mod output;
#[cfg(feature = "pytorch")]
mod pickle;
#[cfg(feature = "pytorch")]
mod pytorch;
mod reader;
#[cfg(feature = "safetensors")]
mod safetensors;
mod shard_index;
mod shard_names;
mod table;
mod writer;

#[cfg(feature = "gguf")]
pub(crate) use gguf::GgufPart;
#[cfg(feature = "nd4j")]
pub(crate) use nd4j::Compression;
pub(crate) use reader::{ReadOptions, Reader, read_head};
pub(crate) use shard_index::ShardIndex;
pub(crate) use shard_names::{Part, WeightsName};
pub use table::Format;
pub(crate) use writer::{Contents, Feed, Item, Names, Sink, WriteOptions, Writer};
