#![doc = include_str!("../README.md")]
#![cfg_attr(not(feature = "codecs"), no_std)]
#![forbid(unsafe_code)]

mod algorithm;
#[cfg(feature = "codecs")]
mod builtin;
#[cfg(feature = "codecs")]
mod codec;
#[cfg(feature = "codecs")]
mod compress;
#[cfg(feature = "codecs")]
mod decompress;
#[cfg(feature = "codecs")]
mod descriptor;
mod error;
#[cfg(feature = "codecs")]
mod record;
#[cfg(feature = "serde")]
mod serde;

pub use ndcast_dtype::DType;

pub use algorithm::Algorithm;
pub use error::{Error, ErrorKind};
#[cfg(feature = "codecs")]
pub use {
    codec::{Codec, Decode, Encode, Registry},
    compress::{CompressStream, Compressor},
    decompress::{DecompressStream, Decompressor},
    descriptor::Descriptor,
    ndcast_kernels::{Error as CastError, Overflow},
    record::{RecordHeader, RecordMode},
};
