//! The registry, the systems' tables and the parser, through the public API.

mod bridges;
mod common;
mod float8;
mod parse;
mod registry;
mod systems;
