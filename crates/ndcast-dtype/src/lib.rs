#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

mod byte_order;
mod common;
mod dtype;
mod element;
mod error;
mod float8;
#[cfg(feature = "float8_0_7")]
mod float8_0_7;
mod float_format;
mod parse;
#[cfg(feature = "safetensors_0_8")]
mod safetensors_0_8;
#[cfg(feature = "serde")]
mod serde;
mod system;

pub use byte_order::ByteOrder;
pub use dtype::{DType, Kind};
pub use element::Element;
pub use error::{Error, ErrorKind};
pub use float_format::FloatFormat;
pub use float8::{F8E3M4, F8E4M3Fn, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, F8E8M0};
pub use half::{bf16, f16};
pub use system::{Code, System};
