//! The `ndcast` binary, run as its users run it.

mod commands;
mod convert;
mod folder;
#[cfg(unix)]
mod unix;
