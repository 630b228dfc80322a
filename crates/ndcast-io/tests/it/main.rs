//! The crate's behaviour, through its public API.

mod corpus;
mod destinations;
mod detection;
mod djl;
mod dl4j_layers;
mod gguf;
mod layouts;
mod mindspore;
mod model;
mod mxnet;
mod naming;
mod nd4j;
mod numpy;
mod odd_files;
mod planning;
mod pytorch;
mod running;
mod safetensors;
mod shards;
mod strided;
mod support;
mod tree;
mod values;
