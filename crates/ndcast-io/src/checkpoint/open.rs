//! Opening a file, a folder of shards or a byte slice.

use std::path::Path;

use ndcast_formats::FileSet;

use super::folder;
use super::opened::{Checkpoint, Opened};
use super::options::OpenOptions;
use super::unfinished::check_finished;
use crate::error::Result;

impl Checkpoint<'static> {
    /// Opens a file of any format, or a sharded checkpoint given by its index or its folder.
    ///
    /// # Errors
    /// As for [`OpenOptions::open`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(path)
    }
}

impl<'a> Checkpoint<'a> {
    /// Opens a file of any format that is already in memory.
    ///
    /// # Errors
    /// As for [`OpenOptions::open_bytes`].
    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        OpenOptions::new().open_bytes(bytes)
    }
}

impl OpenOptions {
    /// Reads the headers of a file, or of a sharded checkpoint given by its index or its folder.
    ///
    /// # Errors
    /// If the file cannot be read, is in no known format, breaks its format's rules or is past a
    /// limit.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Checkpoint<'static>> {
        let path = path.as_ref();
        check_finished(path)?;
        if path.is_dir() {
            folder::open(path, self)
        } else {
            self.open_file(path).map(Opened::share)
        }
    }

    /// Reads the headers of a file that is already in memory.
    ///
    /// # Errors
    /// If the bytes are in no known format, break their format's rules or are past a limit.
    pub fn open_bytes<'a>(&self, bytes: &'a [u8]) -> Result<Checkpoint<'a>> {
        self.index(FileSet::from_bytes(bytes, &self.read)?).map(Opened::share)
    }

    pub(super) fn open_file(&self, path: &Path) -> Result<Opened<'static>> {
        self.index(FileSet::open(path, &self.read)?).map_err(|error| error.in_file(path))
    }

    fn index<'a>(&self, files: FileSet<'a>) -> Result<Opened<'a>> {
        #[cfg(feature = "dl4j-layers")]
        if self.layers {
            return super::layers::open(files, self);
        }
        Ok(Opened::new(files, self))
    }
}
