//! An input file, which must not change while it is read.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

use crate::error::{Error, ErrorKind, Result};

pub(crate) struct InputFile {
    pub(super) path: PathBuf,
    pub(super) len: u64,
    modified: Option<SystemTime>,
    absolute: PathBuf,
    /// Without one, the file is opened for each read.
    handle: Option<File>,
}

impl InputFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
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

    pub(super) fn close(&mut self) {
        self.handle = None;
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

    pub(super) fn check_not_replaced(&self) -> Result<()> {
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
