//! An open file, set of shards or model folder, and the index of its tensors.

mod adapter;
mod derived;
mod documents;
mod folder;
mod handle;
#[cfg(feature = "dl4j-layers")]
mod layers;
mod merged;
mod networks;
mod open;
mod opened;
mod options;
mod read;
mod unfinished;
mod views;
mod weights;

pub(crate) use adapter::open_adapter;
#[cfg(feature = "gguf")]
pub(crate) use derived::derive;
pub(crate) use folder::{list as list_folder, open as open_folder, open_in_folder};
pub(crate) use handle::Handle;
pub use opened::Checkpoint;
pub(crate) use opened::Slot;
pub use options::OpenOptions;
pub(crate) use unfinished::{ADDED_LIST, OLD_FILES, check_finished, unfinished};
pub use views::Location;
