//! safetensors: a length, a JSON header, and little-endian tensors that fill the rest.

mod read;
mod write;

pub(crate) struct Safetensors;

/// The header's key for the metadata, which no tensor can have.
const METADATA_KEY: &str = "__metadata__";
