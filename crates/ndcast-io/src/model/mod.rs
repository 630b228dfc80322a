//! A model's folder: every checkpoint in it, and the files that go with them.

mod contents;
mod subfolders;
mod walk;

pub use contents::Model;
pub(crate) use contents::{Asset, Contents};
