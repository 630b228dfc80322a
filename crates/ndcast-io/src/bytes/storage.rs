//! A run of bytes with a checksum, which several entries may share.

use std::io::{self, Read, Take};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use flate2::read::DeflateDecoder;

use super::Poll;
use super::source::{ByteReader, Source};
use crate::error::{Error, Result};

/// How many bytes are checked between two polls.
const VERIFY_LEN: usize = 256 << 10;

/// The content of a zip member, or the part of a file that its checksum covers.
///
/// The checksum is checked once, however many entries are views of the storage.
#[derive(Debug)]
pub(crate) struct Storage {
    /// The name of the zip member, if it is one.
    pub(crate) member: Option<String>,
    /// Where it lies in the source.
    pub(crate) range: Range<u64>,
    pub(crate) deflated: bool,
    /// The length once inflated.
    pub(crate) len: u64,
    pub(crate) crc32: u32,
    pub(crate) verified: AtomicBool,
}

impl Storage {
    /// Checks the content against its checksum, unless that has been done.
    pub(crate) fn verify(&self, source: &Source<'_>, poll: &mut Poll<'_>) -> Result<()> {
        if self.is_verified() {
            return Ok(());
        }
        let mut reader = self.view(source, 0..self.len)?;
        let mut buffer = vec![0; self.len.clamp(1, VERIFY_LEN as u64) as usize];
        while reader.read(&mut buffer).map_err(Error::reading)? > 0 {
            poll()?;
        }
        // The content ended early, so the checksum was never reached.
        if !self.is_verified() {
            return Err(self.mismatch());
        }
        Ok(())
    }

    pub(crate) fn is_verified(&self) -> bool {
        self.verified.load(Relaxed)
    }

    /// The content from its start, unchecked.
    pub(super) fn content<'s>(&self, source: &'s Source<'s>) -> ByteReader<'s> {
        let stored = source.window(self.range.clone());
        if self.deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) }
    }

    /// A reader of part of the content. A read past its end verifies the storage.
    pub(super) fn view<'s>(
        &'s self,
        source: &'s Source<'s>,
        range: Range<u64>,
    ) -> Result<ByteReader<'s>> {
        let mut reader = ViewReader {
            storage: self,
            content: self.content(source).take(0),
            rest: self.len.saturating_sub(range.end),
            crc: (!self.is_verified()).then(crc32fast::Hasher::new),
        };
        reader.skip(range.start).map_err(Error::reading)?;
        reader.content.set_limit(range.end - range.start);
        Ok(Box::new(reader))
    }

    fn mismatch(&self) -> Error {
        match &self.member {
            Some(name) => Error::malformed("the data does not match its CRC").in_member(name),
            None => Error::malformed("the file does not match its CRC"),
        }
    }
}

struct ViewReader<'s> {
    storage: &'s Storage,
    content: Take<ByteReader<'s>>,
    /// How many bytes of the content follow the view.
    rest: u64,
    /// The checksum so far, while the storage is still to be verified.
    crc: Option<crc32fast::Hasher>,
}

impl ViewReader<'_> {
    fn read_content(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.content.read(buffer)?;
        if let Some(crc) = &mut self.crc {
            crc.update(&buffer[..len]);
        }
        Ok(len)
    }

    fn skip(&mut self, len: u64) -> io::Result<()> {
        self.content.set_limit(len);
        let mut buffer = vec![0; len.min(VERIFY_LEN as u64) as usize];
        while self.read_content(&mut buffer)? > 0 {}
        if self.content.limit() > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(())
    }
}

impl Read for ViewReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.content.limit() == 0 && self.crc.is_some() {
            self.skip(self.rest)?;
            if self.crc.take().map(crc32fast::Hasher::finalize) != Some(self.storage.crc32) {
                return Err(self.storage.mismatch().into());
            }
            self.storage.verified.store(true, Relaxed);
        }
        self.read_content(buffer)
    }
}
