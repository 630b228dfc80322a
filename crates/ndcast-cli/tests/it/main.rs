//! The `ndcast` binary, run as its users run it.

mod commands;
mod convert;
mod debugging;
mod defaults;
mod folder;
mod manual;
mod nd4j;
mod released;
mod show;
#[cfg(unix)]
mod unix;
