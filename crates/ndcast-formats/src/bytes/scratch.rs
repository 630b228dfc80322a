//! Room for inflated copies of an archive's members, which can be read at any offset.

use std::fmt::Debug;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::{ByteReader, Poll, Source};
use crate::error::{Error, Result};

/// How many bytes are copied between two polls.
const COPY_LEN: usize = 256 << 10;

trait Medium: Read + Write + Seek + Send + Debug {}

impl<T: Read + Write + Seek + Send + Debug> Medium for T {}

/// A nameless temporary file, or memory if the archive is in memory. It is made on first use.
#[derive(Debug, Default)]
pub(super) struct Scratch(Mutex<Option<Box<dyn Medium>>>);

impl Scratch {
    /// Appends `content`, which must give `len` bytes, and sets `start` to where they are. If
    /// another thread has set it, nothing is done.
    pub(super) fn append(
        &self,
        source: &Source<'_>,
        mut content: ByteReader<'_>,
        len: u64,
        start: &OnceLock<u64>,
        poll: &mut Poll<'_>,
    ) -> Result<()> {
        let failed = |error| Error::io("keep an inflated copy in a temporary file", error);
        let mut medium = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if start.get().is_some() {
            return Ok(());
        }
        let medium = match (&mut *medium, source.path()) {
            (Some(medium), _) => medium,
            (none, Some(_)) => none.insert(Box::new(tempfile::tempfile().map_err(failed)?)),
            (none, None) => none.insert(Box::new(io::Cursor::new(Vec::new()))),
        };
        let end = medium.seek(SeekFrom::End(0)).map_err(failed)?;
        let mut buffer = vec![0; COPY_LEN];
        let mut left = len;
        while let len @ 1.. = content.read(&mut buffer).map_err(Error::reading)? {
            medium.write_all(&buffer[..len]).map_err(failed)?;
            left -= len as u64;
            poll()?;
        }
        if left > 0 {
            return Err(Error::reading(io::ErrorKind::UnexpectedEof.into()));
        }
        start.get_or_init(|| end);
        Ok(())
    }

    /// Fills `buffer` from `offset`, which is within what has been appended.
    pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let mut medium = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let medium = medium.as_mut().expect("something has been appended");
        (medium.seek(SeekFrom::Start(offset)).and_then(|_| medium.read_exact(buffer)))
            .map_err(|error| Error::io("read a temporary file", error))
    }
}
