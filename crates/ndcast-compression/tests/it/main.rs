//! The crate through its public API.

mod algorithm;
#[cfg(feature = "codecs")]
mod codecs;
#[cfg(feature = "codecs")]
mod custom;
#[cfg(feature = "serde")]
mod serde;
#[cfg(feature = "codecs")]
mod vectors;
