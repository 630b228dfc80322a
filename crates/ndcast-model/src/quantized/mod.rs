//! Which of a checkpoint's tensors make one quantised weight, and how it is decoded.

mod conventions;
mod decoding;
mod find;
mod found;
mod gptq;
mod neighbours;
mod overrides;
mod packed;
mod patterns;
mod recognise;
mod settings;
mod tensors;
mod unpacked;
mod weight;

#[doc(hidden)]
pub use conventions::{SIDE_FILES, is_companion, parts_of};
#[doc(hidden)]
pub use decoding::{Codes, Decoded, Factor};
pub use find::{Quantized, may_be_quantized};
pub(crate) use patterns::Patterns;
#[doc(hidden)]
pub use settings::{COMFY_KEY, COMPRESSION_KEY, CONFIG_KEY, Documents, TORCHAO_KEY};
pub use tensors::{Tensor, needs_values};
pub use weight::QuantizedWeight;
