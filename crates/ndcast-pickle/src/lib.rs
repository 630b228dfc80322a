#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod error;
mod input;
mod machine;
mod values;

pub use error::{Error, ErrorKind};
pub use input::Input;
pub use values::{Id, Object, Span, Value, Values};
