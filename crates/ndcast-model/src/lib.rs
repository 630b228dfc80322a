#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod architecture;
mod error;
mod file_names;
mod fragile;
pub mod gguf;
pub mod quantized;
mod role;
pub mod scheme;

// What is hidden, here and on single items, serves `ndcast-io` alone and may change in any release.
#[doc(hidden)]
pub mod dl4j;
#[doc(hidden)]
pub mod folder;
#[doc(hidden)]
pub mod lora;
#[doc(hidden)]
pub mod tokenizer;
#[doc(hidden)]
pub mod training;

pub use architecture::{Architecture, Trait, has_trait, interleaves_rows, type_name};
pub use error::{Error, ErrorKind};
pub use file_names::{DISTRIBUTED_METADATA, Part, WeightsName};
pub use fragile::Fragile;
pub use role::{Role, experts_of, fused_set};
