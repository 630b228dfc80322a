#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// Each module imports only from those above it. `docs/architecture.md` has the map.
mod error;
mod progress;
mod warning;

mod config;
mod names;

mod checkpoint;

mod model;

mod analysis;

mod convert;

pub use analysis::{CompareOptions, ComparedTensor, Comparison, Parts, Stats, Verdict};
pub use checkpoint::{Checkpoint, Location, OpenOptions};
pub use convert::{
    Conversion, ConvertOptions, FileKind, Plan, PlannedFile, PlannedTensor, Quantize, Report,
    TensorReport, save,
};
pub use error::{Error, ErrorKind};
pub use model::Model;
pub use names::Filter;
pub use progress::Progress;
pub use warning::{Warning, WarningKind};

/// Metadata with types, as GGUF has it.
pub mod metadata {
    pub use ndcast_formats::{Array, Text, Value};
}

// The lower layers' types that this crate's signatures name, so that it can be used alone.
pub use ndcast_dtype::{ByteOrder, DType, Element, bf16, f16};
pub use ndcast_formats::{Entry, Error as FormatError, Format};
pub use ndcast_kernels::{Backend, Losses, Overflow, Rounding};
pub use ndcast_model::Error as SchemeError;
pub use ndcast_model::gguf::Mix;
pub use ndcast_model::quantized::QuantizedWeight;
pub use ndcast_model::scheme::Scheme;
pub use ndcast_quant::gguf::TensorType;
pub use ndcast_shape::{Shape, Slice};
pub use ndcast_tensor::{Tensor, TensorView};
#[cfg(feature = "nd4j")]
pub use {
    ndcast_compression::{Algorithm, Registry},
    ndcast_shape_info::Generation,
};
