//! The formats, a module each. They know nothing of each other, nor of casting.

#[cfg(feature = "djl")]
mod djl;
#[cfg(any(feature = "djl", feature = "nd4j"))]
mod java;
#[cfg(feature = "mindspore")]
mod mindspore;
#[cfg(feature = "mxnet")]
mod mxnet;
#[cfg(feature = "nd4j")]
mod nd4j;
#[cfg(feature = "numpy")]
mod numpy;
#[cfg(feature = "safetensors")]
mod safetensors;

#[cfg(feature = "djl")]
pub(crate) use djl::{NdList, Params};
#[cfg(feature = "mindspore")]
pub(crate) use mindspore::MindSpore;
#[cfg(feature = "mxnet")]
pub(crate) use mxnet::Mxnet;
#[cfg(feature = "nd4j")]
pub(crate) use nd4j::{BinarySerde, Compression, DataSet, ModelZip, Normalizer, Stream};
#[cfg(feature = "numpy")]
pub(crate) use numpy::{Npy, Npz};
#[cfg(feature = "safetensors")]
pub(crate) use safetensors::{
    INDEX_NAME, SHARD_NAME, Safetensors, ShardIndex, find_in_folder, index_text,
};
