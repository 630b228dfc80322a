//! The crate through its public API.

mod algorithm;
#[cfg(feature = "codecs")]
mod codecs;
#[cfg(feature = "codecs")]
mod custom;
#[cfg(feature = "codecs")]
mod vectors;
