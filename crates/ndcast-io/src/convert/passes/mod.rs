//! The passes that make a plan. `planning.rs` calls them in order.
//!
//! Each is a function of the [job](job::Job), which it only reads, and of the list of weights.

pub(super) mod config;
pub(super) mod decode;
pub(super) mod files;
pub(super) mod job;
pub(super) mod metadata;
mod network;
pub(super) mod precision;
pub(super) mod quantize;
pub(super) mod rename;
pub(super) mod restack;
pub(super) mod review;
pub(super) mod select;
pub(super) mod shard;
pub(super) mod transpose;
