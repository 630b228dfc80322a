#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod decoder;
mod encoder;
mod error;
pub mod formula;
pub mod gguf;
mod grid;
mod image;
mod linear;
mod microscaling;
pub mod packing;
mod peaks;
mod recipe;
mod scales;
mod search;
mod tiles;
mod values;

pub use decoder::Decoder;
pub use encoder::{Distortion, Encoder};
pub use error::{Error, ErrorKind};
pub use grid::Grid;
pub use image::normalize_image;
pub use linear::{dequantize_linear, quantize_linear};
pub use microscaling::{
    decode_mxfp4, decode_mxfp8, decode_nvfp4, encode_mxfp4, encode_mxfp8, encode_nvfp4,
};
pub use peaks::{largest_magnitude, largest_magnitudes};
pub use recipe::{MxRule, Recipe, nvfp4_global_scale};
pub use scales::Scales;
pub use search::ScaleSearch;
pub use values::Values;
