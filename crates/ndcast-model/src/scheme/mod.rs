//! The schemes that weights are quantised to: how each is stored, and which layers take it.

mod config;
mod layers;
mod quantization;
mod stacks;
mod table;
mod targets;

pub use config::Modules;
pub use layers::{Reason, reason_to_leave};
pub use quantization::{Holds, Quantization, StoredPart};
pub use stacks::{Stack, place_in_stack};
pub use table::Scheme;
