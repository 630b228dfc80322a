#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod axis;
mod dlpack;
mod error;
mod extents;
mod layout;
mod order;
mod parse;
mod partial;
mod positions;
mod print;
#[cfg(feature = "serde")]
mod serde;
mod shape;
mod slice;
mod tree;

pub use error::{Error, ErrorKind};
pub use extents::IntoExtents;
pub use layout::Layout;
pub use order::Order;
pub use partial::PartialShape;
pub use positions::Positions;
pub use shape::Shape;
pub use slice::Slice;
pub use tree::ShapeTree;
