//! The crate's behaviour, through its public API.

mod corpus;
#[cfg(feature = "djl")]
mod djl;
#[cfg(any(
    feature = "djl",
    feature = "mindspore",
    feature = "mxnet",
    feature = "nd4j"
))]
mod layouts;
#[cfg(feature = "mindspore")]
mod mindspore;
#[cfg(feature = "mxnet")]
mod mxnet;
#[cfg(feature = "nd4j")]
mod nd4j;
