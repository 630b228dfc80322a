#![cfg_attr(feature = "kernels", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "kernels"), doc = "ndcast's layers, a feature each.")]
#![no_std]
#![forbid(unsafe_code)]

mod error;

#[cfg(feature = "dtype")]
#[doc(no_inline)]
pub use dtype::{DType, Element, bf16, f16};
pub use error::Error;
#[cfg(feature = "kernels")]
#[doc(no_inline)]
pub use kernels::{Backend, Caster, Overflow, Rounding, cast};

/// What an element is, and what each framework calls it.
#[cfg(feature = "dtype")]
pub mod dtype {
    pub use ndcast_dtype::{
        ByteOrder, Code, DType, Element, Error, ErrorKind, F8E3M4, F8E4M3Fn, F8E4M3Fnuz, F8E5M2,
        F8E5M2Fnuz, F8E8M0, FloatFormat, Kind, System, bf16, f16,
    };
}

/// Shapes, shape trees and strided layouts.
#[cfg(feature = "shape")]
pub mod shape {
    pub use ndcast_shape::{
        Error, ErrorKind, IntoExtents, Layout, Order, PartialShape, Positions, Shape, ShapeTree,
        Slice,
    };
}

/// ND4J's shape-info buffer, both ways.
#[cfg(feature = "shape-info")]
pub mod shape_info {
    pub use ndcast_shape_info::{
        Builder, Error, ErrorKind, Explanation, Flags, Generation, OrderCode, ShapeInfo,
        ShapeInfoBuf, Words, WordsIter,
    };
}

/// SIMD casts between runs of elements.
#[cfg(feature = "kernels")]
pub mod kernels {
    pub use ndcast_kernels::{
        Backend, Caster, Error, ErrorKind, Losses, Overflow, Rounding, Value, cast, prefetch,
        swap_bytes, swap_bytes_into, transpose,
    };
}

/// Scaled casts: into and out of fp8, fp4 and integer tensors.
#[cfg(feature = "quant")]
pub mod quant {
    pub use ndcast_quant::{
        Decoder, Distortion, Encoder, Error, ErrorKind, Grid, MxRule, Recipe, ScaleSearch, Scales,
        Values, decode_mxfp4, decode_mxfp8, decode_nvfp4, dequantize_linear, encode_mxfp4,
        encode_mxfp8, encode_nvfp4, largest_magnitude, largest_magnitudes, normalize_image,
        nvfp4_global_scale, quantize_linear,
    };

    /// GGUF's tensor types, and decoders and encoders for its blocks.
    pub mod gguf {
        pub use ndcast_quant::gguf::{BlockDecoder, BlockEncoder, TensorType};
    }

    /// The ways in which checkpoints pack their codes.
    pub mod packing {
        pub use ndcast_quant::packing::{Packing, flip_offset, swap_nibbles};
    }
}

/// ND4J's compression algorithms and, with the `codecs` feature, their codecs.
#[cfg(feature = "compression")]
pub mod compression {
    pub use ndcast_compression::{Algorithm, Error, ErrorKind};
    #[cfg(feature = "codecs")]
    pub use ndcast_compression::{
        Codec, CompressStream, Compressor, Decode, DecompressStream, Decompressor, Descriptor,
        Encode, RecordHeader, RecordMode, Registry,
    };
}

/// A dtype, a layout and bytes; strided and threaded casts.
#[cfg(feature = "tensor")]
pub mod tensor {
    pub use ndcast_tensor::{Error, ErrorKind, Tensor, TensorCaster, TensorView, TensorViewMut};
}

/// Tensor files, and conversion between them.
#[cfg(feature = "io")]
pub mod io {
    pub use ndcast_io::{
        Checkpoint, CompareOptions, ComparedTensor, Comparison, Conversion, ConvertOptions, Entry,
        Error, ErrorKind, FileKind, Filter, Format, FormatError, Location, Mix, Model, OpenOptions,
        Parts, Plan, PlannedFile, PlannedTensor, Progress, Quantize, QuantizedWeight, Report,
        Scheme, SchemeError, Stats, TensorReport, Verdict, Warning, WarningKind, metadata, save,
    };
}
