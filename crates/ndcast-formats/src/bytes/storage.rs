//! A run of bytes with a checksum, which several entries may share.

use std::io::{self, Read, Take};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::Poll;
use super::inflate::{Inflater, Inflating, Paused};
use super::scratch::Scratch;
use super::source::{ByteReader, Source};
use crate::error::{Error, Result};

/// How many bytes are checked between two polls.
const VERIFY_LEN: usize = 256 << 10;
/// Inflating this many bytes to no purpose is cheaper than making a copy.
const NEGLIGIBLE_WASTE: u64 = 1 << 20;

/// The content of a zip member, or the part of a file that its checksum covers.
///
/// The checksum is checked once, however many entries are views of the storage.
///
/// Deflated content can only be read from its start. Views that are read in order each resume
/// where the last stopped. In any other order, bytes are inflated only to be passed over; once that
/// waste is twice the storage's length, an inflated copy is made and serves all later views.
#[derive(Debug)]
pub(crate) struct Storage {
    /// The name of the zip member, if it is one.
    pub(super) member: Option<String>,
    /// Where it lies in the source.
    pub(super) range: Range<u64>,
    /// The length once inflated.
    pub(super) len: u64,
    pub(super) crc32: u32,
    verified: AtomicBool,
    deflated: Option<Deflated>,
}

/// What the deflated members of one archive share, so that neither memory nor open files grow with
/// their number.
#[derive(Debug, Default)]
pub(super) struct Inflation {
    paused: Paused,
    scratch: Scratch,
}

#[derive(Debug)]
struct Deflated {
    shared: Arc<Inflation>,
    /// How many bytes have been inflated that no view wanted.
    wasted: AtomicU64,
    /// Where the inflated copy starts in the scratch space, once there is one.
    copy: OnceLock<u64>,
}

#[cfg_attr(
    not(feature = "default"),
    allow(dead_code, reason = "each format needs only some of these")
)]
impl Storage {
    /// Bytes that lie in the source as they are.
    pub(crate) fn new(member: Option<String>, range: Range<u64>, crc32: u32) -> Self {
        let len = range.end - range.start;
        Self { member, range, len, crc32, verified: false.into(), deflated: None }
    }

    /// The same bytes, taken as a deflate stream that gives `len`.
    pub(super) fn deflated(self, len: u64, shared: &Arc<Inflation>) -> Self {
        let deflated =
            Deflated { shared: Arc::clone(shared), wasted: 0.into(), copy: OnceLock::new() };
        Self { len, deflated: Some(deflated), ..self }
    }

    /// Takes the content as right without checking it.
    pub(super) fn trust(&self) {
        self.verified.store(true, Relaxed);
    }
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

    pub(super) fn is_verified(&self) -> bool {
        self.verified.load(Relaxed)
    }

    pub(super) fn is_deflated(&self) -> bool {
        self.deflated.is_some()
    }

    /// Whether [`read_at`](Self::read_at) can be used.
    pub(super) fn is_seekable(&self) -> bool {
        let inflated = |deflated: &Deflated| deflated.copy.get().is_some();
        self.deflated.as_ref().map_or(self.is_verified(), inflated)
    }

    /// Fills `buffer` from `offset` of content that [is seekable](Self::is_seekable).
    pub(super) fn read_at(
        &self,
        source: &Source<'_>,
        offset: u64,
        buffer: &mut [u8],
    ) -> Result<()> {
        let Some(Deflated { shared, copy, .. }) = &self.deflated else {
            return source.read_at(self.range.start + offset, buffer);
        };
        shared.scratch.read_at(copy.get().expect("the content is seekable") + offset, buffer)
    }

    /// Counts `len` more bytes as inflated to no purpose, and makes the copy if that is now due.
    pub(super) fn waste(&self, len: u64, source: &Source<'_>, poll: &mut Poll<'_>) -> Result<()> {
        let Some(Deflated { shared, wasted, copy }) = &self.deflated else {
            return Ok(());
        };
        let wasted = wasted.fetch_add(len, Relaxed).saturating_add(len);
        if copy.get().is_some() || wasted <= self.len.saturating_mul(2).max(NEGLIGIBLE_WASTE) {
            return Ok(());
        }
        let content = self.reader(self.content(source), 0, 0..self.len)?;
        shared.scratch.append(source, content, self.len, copy, poll)
    }

    /// The content from its start, unchecked.
    pub(super) fn content<'s>(&self, source: &'s Source<'s>) -> ByteReader<'s> {
        match self.deflated {
            Some(_) => Box::new(Inflating::new(source, Inflater::new(self.range.clone()), None)),
            None => Box::new(source.window(self.range.clone())),
        }
    }

    /// A reader of part of the content. A read past its end verifies the storage.
    pub(super) fn view<'s>(
        &'s self,
        source: &'s Source<'s>,
        range: Range<u64>,
    ) -> Result<ByteReader<'s>> {
        self.waste(0, source, &mut || Ok(()))?;
        if self.is_seekable() {
            return Ok(Box::new(SeekingReader { storage: self, source, range }));
        }
        match &self.deflated {
            Some(Deflated { shared, wasted, .. }) if self.is_verified() => {
                let inflater = shared.paused.resume(&self.range, range.start);
                let position = inflater.position();
                wasted.fetch_add(range.start - position, Relaxed);
                let paused = (range.end < self.len).then_some(&shared.paused);
                self.reader(Box::new(Inflating::new(source, inflater, paused)), position, range)
            }
            _ => self.reader(self.content(source), 0, range),
        }
    }

    /// A reader of `range`, from `content` that is at `position`. Only content that is read from
    /// its start is checked.
    fn reader<'s>(
        &'s self,
        content: ByteReader<'s>,
        position: u64,
        range: Range<u64>,
    ) -> Result<ByteReader<'s>> {
        let mut reader = ViewReader {
            storage: self,
            content: content.take(0),
            rest: self.len.saturating_sub(range.end),
            crc: (position == 0 && !self.is_verified()).then(crc32fast::Hasher::new),
        };
        reader.skip(range.start - position).map_err(Error::reading)?;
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

/// Reads a range of a storage that is seekable.
struct SeekingReader<'s> {
    storage: &'s Storage,
    source: &'s Source<'s>,
    range: Range<u64>,
}

impl Read for SeekingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        if len > 0 {
            self.storage.read_at(self.source, self.range.start, &mut buffer[..len])?;
            self.range.start += len as u64;
        }
        Ok(len)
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
