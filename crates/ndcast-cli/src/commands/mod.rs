//! One module a command: its arguments, its call into the library, and its answer.

pub(crate) mod compare;
pub(crate) mod completions;
pub(crate) mod convert;
pub(crate) mod dtype;
pub(crate) mod inspect;
pub(crate) mod shape_info;
pub(crate) mod show;
