//! From a GGUF file back to a folder, by the same tables.

mod config;
mod keys;
mod rope;
mod tensors;

pub use config::Restored;
pub use rope::ROPE_TENSORS;
