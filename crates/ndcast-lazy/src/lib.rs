#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod cast;
mod encode;
mod encode_blocks;
mod error;
mod expr;
// It serves `ndcast-io` alone, and may change in any release.
#[doc(hidden)]
pub mod measure;
mod nodes;
mod open;
mod pipeline;
mod pool;
mod producer;
mod storage;
mod tiles;
mod window;

pub use cast::Rules;
pub use encode::{Encoded, Encoding};
pub use encode_blocks::BlockEncoding;
pub use error::Error;
pub use expr::Expr;
pub use nodes::Factor;
pub use pipeline::{Consumer, Pipeline};
pub use pool::{Bytes, Pool};
pub use producer::Values;
pub use storage::{Access, Poll, ReadAt, Storage};
