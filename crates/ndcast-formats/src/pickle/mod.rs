//! Python's pickles, read as inert data.
//!
//! A pickle is a program for a stack machine, and may name any function. This machine imports and
//! calls nothing: a call becomes an [`Object`] that records the name and the arguments. It knows no
//! library, and leaves the meaning of objects to its user.

mod machine;
mod text;
mod values;

pub(super) use text::Latin1;
pub(super) use values::{Id, Object, Span, Value, Values};
