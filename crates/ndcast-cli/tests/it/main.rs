//! The `ndcast` binary, run as its users run it.

mod commands;
mod convert;
mod folder;
mod nd4j;
mod readme;
mod released;
#[cfg(unix)]
mod unix;
