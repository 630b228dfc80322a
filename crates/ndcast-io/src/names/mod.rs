//! Choosing tensors by their names, and giving them new ones.

mod filter;
mod renames;

pub use filter::Filter;
pub(crate) use filter::{Globs, Picker, spellings};
pub(crate) use renames::Renames;
