#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod buffer;
mod builder;
mod error;
mod explain;
mod extras;
mod generation;
mod helpers;
mod order;
mod parse;
mod view;
mod words;

pub use buffer::ShapeInfoBuf;
pub use builder::Builder;
pub use error::{Error, ErrorKind};
pub use explain::Explanation;
pub use extras::Flags;
pub use generation::Generation;
pub use ndcast_dtype::{ByteOrder, DType};
pub use ndcast_shape::{Error as ShapeError, Layout, Order, Shape};
pub use order::OrderCode;
pub use view::ShapeInfo;
pub use words::{Words, WordsIter};
