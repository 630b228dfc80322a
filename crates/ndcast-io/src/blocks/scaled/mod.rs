//! Blocks that are decoded from a quantised weight, or encoded into one.

mod decode;
mod encode;
mod gguf;
mod matrix;
mod window;

pub(crate) use decode::Decoded;
pub(crate) use encode::{Encoded, Encoding, Output, Peaks};
pub(crate) use gguf::Unpacked;

use crate::error::Error;

/// A refusal in a part of a tensor that starts at element `first`.
fn refusal(error: ndcast_quant::Error, first: usize) -> Error {
    Error::scaling(error.offset_by(first))
}
