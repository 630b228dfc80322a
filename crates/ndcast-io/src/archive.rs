//! The members of a zip archive, as the formats built on zip see them.

use std::io::{self, BufReader, Read, Take};
use std::ops::Range;

use flate2::read::DeflateDecoder;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::cursor::{Cursor, all_of};
use crate::data::{Data, Decoder};
use crate::error::{Error, Result};
use crate::limits::{self, Limit};
use crate::source::{Source, Stream};

/// Whether a file that starts with `head` is a zip archive, perhaps one with no members.
pub(crate) fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// One file in an archive.
#[derive(Clone, Debug)]
pub(crate) struct Member {
    pub(crate) name: String,
    /// The length once inflated.
    pub(crate) len: u64,
    pub(crate) deflated: bool,
    stored: Range<u64>,
    crc: u32,
}

/// Lists the files of an archive, in the order of its central directory.
pub(crate) fn members(source: &Source<'_>) -> Result<Vec<Member>> {
    let reader = BufReader::with_capacity(1024, source.window(0..source.len()));
    let mut archive = ZipArchive::new(reader).map_err(bad_archive)?;
    limits::TENSORS.check(archive.len() as u64)?;
    if archive.has_duplicate_names() {
        return Err(Error::malformed("two members of the zip archive have one name"));
    }

    let mut members = Vec::new();
    let mut total = 0_u64;
    for position in 0..archive.len() {
        let file = archive.by_index_raw(position).map_err(bad_archive)?;
        if file.is_dir() {
            continue;
        }
        let name = match str::from_utf8(file.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => file.name().map_err(bad_archive)?.into_owned(),
        };
        let method = file.compression();
        let deflated = method == CompressionMethod::DEFLATE;
        if file.encrypted() || !(deflated || method == CompressionMethod::STORE) {
            let message = "only stored and deflated members, without encryption, can be read";
            return Err(Error::unsupported(message).in_member(&name));
        }
        let start = file.data_start().unwrap_or(u64::MAX).min(source.len());
        let stored = Cursor::within(source, start..source.len())
            .skip(file.compressed_size())
            .map_err(|error| error.in_member(&name))?;
        let (len, crc) = (file.size(), file.crc32());
        if !deflated && len != file.compressed_size() {
            return Err(Error::malformed("a stored member has two lengths").in_member(&name));
        }
        total = total.saturating_add(len);
        members.push(Member { name, len, deflated, stored, crc });
    }
    Limit::expansion(source.len()).check(total)?;
    Ok(members)
}

fn bad_archive(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => Error::reading(error),
        error => Error::malformed("the zip archive is damaged or cut short").caused_by(error),
    }
}

impl Member {
    /// A cursor over the member's content.
    pub(crate) fn cursor<'s>(&self, source: &'s Source<'s>) -> Cursor<'s> {
        Cursor::over(self.inflate(source), self.len)
    }

    /// A range of the member's content. Reading it to its end checks the whole member's CRC.
    pub(crate) fn data(&self, range: Range<u64>) -> Data {
        let member = self.clone();
        Data::decoded(Part { member, range })
    }

    fn inflate<'s>(&self, source: &'s Source<'s>) -> Stream<'s> {
        let stored = source.window(self.stored.clone());
        if self.deflated { Box::new(DeflateDecoder::new(stored)) } else { Box::new(stored) }
    }
}

struct Part {
    member: Member,
    range: Range<u64>,
}

impl Decoder for Part {
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<Stream<'s>> {
        let mut reader = PartReader {
            part: self,
            content: self.member.inflate(source).take(self.range.start),
            crc: crc32fast::Hasher::new(),
            checked: false,
        };
        reader.skip(self.range.start).map_err(Error::reading)?;
        reader.content.set_limit(self.range.end - self.range.start);
        Ok(Box::new(reader))
    }
}

struct PartReader<'s> {
    part: &'s Part,
    content: Take<Stream<'s>>,
    crc: crc32fast::Hasher,
    checked: bool,
}

impl PartReader<'_> {
    fn skip(&mut self, len: u64) -> io::Result<()> {
        self.content.set_limit(len);
        let mut buffer = [0; 4096];
        while self.content.limit() > 0 {
            let len = self.content.read(&mut buffer)?;
            all_of(1, len as u64)?;
            self.crc.update(&buffer[..len]);
        }
        Ok(())
    }

    fn check(&mut self) -> io::Result<()> {
        let Part { member, range } = self.part;
        self.skip(member.len.saturating_sub(range.end))?;
        if self.crc.clone().finalize() != member.crc {
            let error = Error::malformed("the data does not match its CRC");
            return Err(error.in_member(&member.name).into());
        }
        Ok(())
    }
}

impl Read for PartReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.content.limit() == 0 && !self.checked {
            self.checked = true;
            self.check()?;
        }
        let len = self.content.read(buffer)?;
        self.crc.update(&buffer[..len]);
        Ok(len)
    }
}
