#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod caster;
mod error;
#[cfg(feature = "ndarray_0_17")]
mod ndarray_0_17;
mod overlap;
mod pass;
mod runs;
#[cfg(feature = "safetensors_0_8")]
mod safetensors_0_8;
mod scatter;
mod source;
mod tensor;
#[cfg(feature = "rayon")]
mod threads;
mod tiles;
mod view;
mod view_mut;

pub use caster::TensorCaster;
pub use error::{Error, ErrorKind};
pub use ndcast_dtype::{
    ByteOrder, DType, Element, Error as DTypeError, F8E3M4, F8E4M3Fn, F8E4M3Fnuz, F8E5M2,
    F8E5M2Fnuz, F8E8M0, bf16, f16,
};
pub use ndcast_kernels::{Backend, Caster, Error as CastError, Losses, Overflow, Rounding, Value};
pub use ndcast_shape::{Error as ShapeError, Layout, Order, Shape, Slice};
pub use tensor::Tensor;
pub use view::TensorView;
pub use view_mut::TensorViewMut;
