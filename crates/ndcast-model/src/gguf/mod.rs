//! Models as llama.cpp has them: their metadata, their tensors, and the mixes that they are quantised in.

mod columns;
mod families;
mod keys;
mod mix;
mod rope;
mod settings;
mod source;
mod tensors;
mod to_folder;
mod transformer;

pub use columns::Columns;
pub use mix::{Mix, stays_f32};
pub use settings::{Setting, Settings};
pub use source::{Derived, Function, Source};
pub use to_folder::{ROPE_TENSORS, Restored};
pub use transformer::Transformer;
