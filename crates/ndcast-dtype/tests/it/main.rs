//! The registry, the systems' tables and the parser, through the public API.

mod float8;
mod parse;
mod registry;
mod systems;
