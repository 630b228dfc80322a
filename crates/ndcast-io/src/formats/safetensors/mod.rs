//! safetensors: a length, a JSON header, and little-endian tensors that fill the rest.

mod json;
mod read;
mod shards;
mod write;

pub(crate) use shards::{INDEX_NAME, SHARD_NAME, ShardIndex, find_in_folder, index_text};

pub(crate) struct Safetensors;

/// The header's key for the metadata, which no tensor can have.
const METADATA_KEY: &str = "__metadata__";
