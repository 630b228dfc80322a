//! Scaled casts on every back end, against the reference and against known bytes.

mod against_reference;
mod api;
mod case;
mod gguf;
mod gguf_encoding;
mod packing;
mod recipes;
mod search;
