#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod architecture;
pub mod dl4j;
mod error;
mod file_names;
pub mod folder;
mod fragile;
pub mod gguf;
pub mod lora;
pub mod quantized;
mod role;
pub mod scheme;
pub mod tokenizer;
pub mod training;

pub use architecture::{Architecture, Trait, has_trait, interleaves_rows, type_name};
pub use error::{Error, ErrorKind};
pub use file_names::{DISTRIBUTED_METADATA, Part, WeightsName};
pub use fragile::Fragile;
pub use role::{Role, experts_of, fused_set};
