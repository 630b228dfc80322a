//! Bytes that can be read at any offset, by several threads at once: a file or a slice.

use std::borrow::Cow;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use super::file::InputFile;
use crate::error::{Error, Result};

/// Bytes that are read from first to last.
pub(crate) type ByteReader<'s> = Box<dyn Read + Send + 's>;

pub(crate) enum Source<'a> {
    File(InputFile),
    Bytes(&'a [u8]),
}

impl Source<'_> {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        InputFile::open(path).map(Self::File)
    }

    /// Gives up the file's handle, of which a process may have few. Each read then opens it anew.
    pub(crate) fn close(&mut self) {
        if let Self::File(file) = self {
            file.close();
        }
    }

    /// Fails if the file's length or modification time is not what it was when it was opened.
    pub(crate) fn check_unchanged(&self) -> Result<()> {
        match self {
            Self::File(file) => file.check_unchanged(),
            Self::Bytes(_) => Ok(()),
        }
    }

    /// As [`check_unchanged`](Self::check_unchanged), and fails too if its path now leads to another file.
    pub(crate) fn check_not_replaced(&self) -> Result<()> {
        match self {
            Self::File(file) => file.check_not_replaced(),
            Self::Bytes(_) => Ok(()),
        }
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::File(file) => file.len,
            Self::Bytes(bytes) => bytes.len() as u64,
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::File(file) => Some(&file.path),
            Self::Bytes(_) => None,
        }
    }

    /// The name of the file without its extension, which a lone nameless array takes.
    pub(crate) fn stem(&self) -> Option<Cow<'_, str>> {
        Some(self.path()?.file_stem()?.to_string_lossy())
    }

    /// The `len` bytes at `offset`, if they are in memory already.
    pub(crate) fn slice(&self, offset: u64, len: usize) -> Option<&[u8]> {
        match self {
            Self::File(_) => None,
            Self::Bytes(bytes) => bytes.get(usize::try_from(offset).ok()?..)?.get(..len),
        }
    }

    /// Fills `buffer` from `offset`.
    pub(crate) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        let len = buffer.len();
        let read = match self {
            Self::File(file) => file.read_exact_at(buffer, offset),
            Self::Bytes(_) => (self.slice(offset, len))
                .map(|bytes| buffer.copy_from_slice(bytes))
                .ok_or_else(|| io::ErrorKind::UnexpectedEof.into()),
        };
        read.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                Error::malformed(format_args!("the file ends within the next {len} bytes"))
            }
            _ => Error::io("read", error),
        })
        .map_err(|error| error.at(offset))
    }

    /// An unbuffered reader of `range`.
    pub(crate) fn window(&self, range: Range<u64>) -> Window<'_> {
        Window { source: self, position: range.start, range }
    }
}

/// A range of a source, as a reader of its own.
pub(crate) struct Window<'s> {
    source: &'s Source<'s>,
    range: Range<u64>,
    position: u64,
}

impl Read for Window<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.range.end.saturating_sub(self.position);
        let len = left.min(buffer.len() as u64) as usize;
        if len > 0 {
            self.source.read_at(self.position, &mut buffer[..len])?;
            self.position += len as u64;
        }
        Ok(len)
    }
}

impl Seek for Window<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => self.range.start.checked_add(offset),
            SeekFrom::End(offset) => self.range.end.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position
            .filter(|&position| position >= self.range.start)
            .ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position - self.range.start)
    }
}
