#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

#[cfg(any(feature = "nd4j", feature = "numpy"))]
mod archive;
mod checkpoint;
mod cursor;
mod data;
mod elements;
mod entry;
mod error;
mod foreign;
mod format;
mod formats;
mod gather;
mod index;
mod limits;
mod open;
mod reader;
mod source;
mod warning;
mod writer;

pub use checkpoint::Checkpoint;
pub use entry::Entry;
pub use error::{Error, ErrorKind};
pub use format::Format;
pub use open::OpenOptions;
pub use warning::Warning;
