//! An input file, which must not change while it is read.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use crate::error::{Error, ErrorKind, Result};
use crate::limits::Limit;

/// A regular file that is read by offset, and is an error to read once it has changed.
#[derive(Debug)]
pub struct InputFile {
    pub(super) path: PathBuf,
    pub(super) len: u64,
    modified: Option<SystemTime>,
    absolute: PathBuf,
    /// Without one, the file is opened for each read.
    handle: Option<File>,
}

impl InputFile {
    /// Opens it, and notes its length and its modification time.
    ///
    /// # Errors
    /// If it cannot be opened, or is no regular file.
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |error| Error::io("open", error).in_file(path);
        // Opening a pipe would wait for its writer, so look first.
        if !fs::metadata(path).map_err(failed)?.is_file() {
            let message = "not a regular file; tensors are read by offset, so save it to one first";
            return Err(Error::unsupported(message).in_file(path));
        }
        let file = File::open(path).map_err(failed)?;
        let metadata = file.metadata().map_err(failed)?;
        let (len, modified) = (metadata.len(), metadata.modified().ok());
        let absolute = path::absolute(path).map_err(failed)?;
        Ok(Self { path: path.to_owned(), len, modified, absolute, handle: Some(file) })
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its size in bytes.
    pub fn size(&self) -> u64 {
        self.len
    }

    /// Gives up its handle, of which a process may have few. Each read then opens it anew.
    pub fn close(&mut self) {
        self.handle = None;
    }

    /// Fills `buffer` from `offset`.
    ///
    /// # Errors
    /// If the read fails, or the file ends first.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.read_exact_at(buffer, offset)
            .map_err(|error| Error::reading(error).at(offset).in_file(self.path()))
    }

    /// Reads all of it.
    ///
    /// # Errors
    /// If it is longer than `limit`, or the read fails.
    pub fn read_all(&self, limit: Limit) -> Result<Vec<u8>> {
        limit.check(self.len).map_err(|error| error.in_file(self.path()))?;
        let mut bytes = vec![0; self.len as usize];
        self.read_at(0, &mut bytes).map(|()| bytes)
    }

    pub(super) fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        match &self.handle {
            Some(file) => read_exact_at(file, buffer, offset),
            None => {
                let file = File::open(&self.absolute)?;
                self.compare(file.metadata())?;
                read_exact_at(&file, buffer, offset)
            }
        }
    }

    pub(super) fn check_unchanged(&self) -> Result<()> {
        self.handle
            .as_ref()
            .map_or_else(|| self.check_not_replaced(), |file| self.compare(file.metadata()))
    }

    /// Checks that its path still leads to the file as it was.
    ///
    /// # Errors
    /// If the file there has another length or modification time.
    pub fn check_not_replaced(&self) -> Result<()> {
        self.compare(fs::metadata(&self.absolute))
    }

    fn compare(&self, now: io::Result<Metadata>) -> Result<()> {
        let now = now.map_err(|error| Error::io("read", error).in_file(&*self.path))?;
        if (now.len(), now.modified().ok()) != (self.len, self.modified) {
            let message = "the file changed while it was being read";
            return Err(Error::new(ErrorKind::Changed, message).in_file(&*self.path));
        }
        Ok(())
    }
}

#[cfg(unix)]
fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

/// Without a positioned read, threads take turns with the file's one position.
#[cfg(not(unix))]
fn read_exact_at(mut file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    use std::io::{Read, Seek, SeekFrom};
    use std::sync::{Mutex, PoisonError};

    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(buffer)
}
