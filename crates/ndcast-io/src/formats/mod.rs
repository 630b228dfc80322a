//! The formats, a module each. They know nothing of each other, nor of casting.

#[cfg(feature = "numpy")]
mod numpy;
#[cfg(feature = "safetensors")]
mod safetensors;

#[cfg(feature = "numpy")]
pub(crate) use numpy::{Npy, Npz};
#[cfg(feature = "safetensors")]
pub(crate) use safetensors::{
    INDEX_NAME, SHARD_NAME, Safetensors, ShardIndex, find_in_folder, index_text,
};
