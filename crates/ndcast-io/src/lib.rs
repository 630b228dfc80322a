#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]
// The formats share their helpers, so a build with only some of them leaves a few unused.
#![cfg_attr(not(feature = "default"), allow(dead_code, unused_imports, unused_variables))]

#[cfg(any(feature = "nd4j", feature = "numpy"))]
mod archive;
mod cast;
mod checkpoint;
mod compare;
mod convert;
mod cursor;
mod data;
mod elements;
mod entry;
mod error;
mod foreign;
mod format;
mod formats;
mod gather;
mod index;
mod limits;
mod memory;
mod names;
mod open;
mod pipeline;
mod reader;
mod source;
mod stats;
mod values;
mod verdict;
mod warning;
mod writer;

pub use checkpoint::Checkpoint;
pub use compare::{CompareOptions, ComparedTensor, Comparison};
pub use convert::{ConvertOptions, Plan, PlannedTensor, Progress, Report};
pub use entry::Entry;
pub use error::{Error, ErrorKind};
pub use format::Format;
pub use memory::save;
pub use open::OpenOptions;
pub use stats::Stats;
pub use verdict::Verdict;
pub use warning::Warning;

// The lower layers' types that this crate's signatures name, so that it can be used alone.
pub use ndcast_dtype::{DType, Element};
pub use ndcast_kernels::{Backend, Losses, Overflow, Rounding};
pub use ndcast_shape::Shape;
pub use ndcast_tensor::{Tensor, TensorView};
#[cfg(feature = "nd4j")]
pub use {
    ndcast_compression::{Algorithm, Registry},
    ndcast_shape_info::Generation,
};
