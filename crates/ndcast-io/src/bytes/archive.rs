//! The members of a zip archive, as the formats built on zip see them.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::{Cursor, Data, Source, Storage};
use crate::error::{Error, Result};
use crate::limits::{self, Limit};

/// Whether a file that starts with `head` is a zip archive, perhaps one with no members.
pub(crate) fn is_zip(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// One file in an archive.
#[derive(Clone, Debug)]
pub(crate) struct Member(Arc<Storage>);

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
        let range = Cursor::within(source, start..source.len())
            .skip(file.compressed_size())
            .map_err(|error| error.in_member(&name))?;
        let (len, crc32) = (file.size(), file.crc32());
        if !deflated && len != file.compressed_size() {
            return Err(Error::malformed("a stored member has two lengths").in_member(&name));
        }
        total = total.saturating_add(len);
        let (member, verified) = (Some(name), false.into());
        members.push(Member(Arc::new(Storage { member, range, deflated, len, crc32, verified })));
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
    pub(crate) fn name(&self) -> &str {
        self.0.member.as_deref().unwrap_or_default()
    }

    /// The length once inflated.
    pub(crate) fn len(&self) -> u64 {
        self.0.len
    }

    #[cfg(feature = "numpy")]
    pub(crate) fn is_deflated(&self) -> bool {
        self.0.deflated
    }

    /// A cursor over the member's content.
    pub(crate) fn cursor<'s>(&self, source: &'s Source<'s>) -> Cursor<'s> {
        Cursor::over(self.0.content(source), self.len())
    }

    /// A range of the member's content. The member's CRC is checked when that is first read.
    pub(crate) fn data(&self, range: Range<u64>) -> Data {
        Data::View(Arc::clone(&self.0), range)
    }
}
