//! The schemes that weights are quantised to: how each is stored, and which layers take it.

mod layers;
mod quantization;
mod table;
mod targets;

pub use layers::{Reason, reason_to_leave};
pub use quantization::{Holds, Quantization, StoredPart};
pub use table::Scheme;
