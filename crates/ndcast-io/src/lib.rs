#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// Each module imports only from those above it. `docs/architecture.md` has the map.
mod error;
mod limits;
mod progress;
mod warning;

mod bytes;

mod model;

mod index;

mod blocks;

mod formats;

mod checkpoint;

mod analysis;

mod convert;

pub use analysis::{CompareOptions, ComparedTensor, Comparison, Stats, Verdict};
pub use checkpoint::{Checkpoint, Location, Model, OpenOptions};
pub use convert::{
    ConvertOptions, FileKind, Plan, PlannedFile, PlannedTensor, Report, Scheme, save,
};
pub use error::{Error, ErrorKind};
pub use formats::Format;
pub use index::{Entry, Filter, QuantizedWeight};
pub use progress::Progress;
pub use warning::Warning;

// The lower layers' types that this crate's signatures name, so that it can be used alone.
pub use ndcast_dtype::{ByteOrder, DType, Element, bf16, f16};
pub use ndcast_kernels::{Backend, Losses, Overflow, Rounding};
pub use ndcast_shape::{Shape, Slice};
pub use ndcast_tensor::{Tensor, TensorView};
#[cfg(feature = "nd4j")]
pub use {
    ndcast_compression::{Algorithm, Registry},
    ndcast_shape_info::Generation,
};
