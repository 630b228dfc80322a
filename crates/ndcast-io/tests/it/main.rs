//! The crate's behaviour, through its public API.

mod corpus;
mod detection;
mod djl;
mod layouts;
mod mindspore;
mod mxnet;
mod nd4j;
mod numpy;
mod planning;
mod running;
mod safetensors;
mod shards;
mod strided;
mod support;
mod values;
