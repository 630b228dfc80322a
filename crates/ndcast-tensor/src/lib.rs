#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod caster;
mod error;
#[cfg(feature = "ndarray_0_17")]
mod ndarray_0_17;
mod pass;
mod runs;
mod source;
mod tensor;
#[cfg(feature = "rayon")]
mod threads;
mod tiles;
mod view;

pub use caster::TensorCaster;
pub use error::{Error, ErrorKind};
pub use ndcast_dtype::{ByteOrder, DType, Element};
pub use ndcast_kernels::{Caster, Losses, Overflow, Rounding};
pub use ndcast_shape::{Layout, Order, Shape};
pub use tensor::Tensor;
pub use view::TensorView;
