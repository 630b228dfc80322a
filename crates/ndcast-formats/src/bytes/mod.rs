//! Where bytes are, and how to read them: files, slices, zip members and shared storages.

#[cfg(any(feature = "nd4j", feature = "numpy", feature = "pytorch"))]
pub(crate) mod archive;
mod cursor;
mod data;
mod file;
mod inflate;
mod scratch;
mod source;
mod storage;

pub(crate) use cursor::Cursor;
pub(crate) use data::Data;
#[cfg(any(feature = "mindspore", feature = "nd4j", feature = "numpy", feature = "pytorch"))]
pub(crate) use data::Transform;
pub use file::InputFile;
pub(crate) use source::{ByteReader, Source};
pub(crate) use storage::Storage;

/// Called now and then during long work, which stops if it returns an error.
pub type Poll<'p> = dyn FnMut() -> crate::error::Result<()> + 'p;
