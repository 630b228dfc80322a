//! What PEFT's LoRA adapters do to the tensors of a model.
//!
//! An [`Adapter`] is read from its config and its tensors' names. A [`Merge`] takes one after another, and
//! says how each tensor that changes is worked out.

mod adapter;
mod change;
mod config;
mod merge;
mod names;
mod vocabulary;

pub use adapter::Adapter;
pub use change::{Change, Origin, Step, Term};
pub use merge::{Merge, Merged};
pub use names::{CONFIG_NAME, Shapes, WEIGHTS_NAMES};
pub use vocabulary::{ConfigEdit, Tie};
