//! The members of a zip archive, as the formats built on zip see them.

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::{Cursor, Data, Source, Storage};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, Limit};

const LOCAL_MAGIC: &[u8] = b"PK\x03\x04";
/// The start and the length of the record that ends an archive.
const END_MAGIC: &[u8] = b"PK\x05\x06";
const END_LEN: usize = 22;

/// Whether a file that starts with `head` is a zip archive, perhaps one with no members.
pub(crate) fn is_zip(head: &[u8]) -> bool {
    head.starts_with(LOCAL_MAGIC) || head.starts_with(END_MAGIC)
}

/// One file in an archive.
#[derive(Clone, Debug)]
pub(crate) struct Member(Arc<Storage>);

/// Lists the files of an archive, in the order of its central directory.
pub(crate) fn members(source: &Source<'_>) -> Result<Vec<Member>> {
    members_within(source, 0..source.len())
}

/// Likewise, of an archive that is a part of a file.
pub(crate) fn members_within(source: &Source<'_>, whole: Range<u64>) -> Result<Vec<Member>> {
    let in_file = |offset: u64| whole.start.saturating_add(offset).min(whole.end);
    let reader = BufReader::with_capacity(1024, source.window(whole.clone()));
    let mut archive = ZipArchive::new(reader).map_err(bad_archive)?;
    if archive.offset() > 0 {
        return Err(several_archives());
    }

    let inflation = Arc::default();
    limits::TENSORS.check(archive.len() as u64)?;
    if archive.has_duplicate_names() {
        return Err(Error::malformed("two members of the zip archive have one name"));
    }

    let (mut members, mut spans) = (Vec::new(), Vec::new());
    let (mut total, mut last_listing) = (0_u64, archive.central_directory_start());
    for position in 0..archive.len() {
        let file = archive.by_index_raw(position).map_err(bad_archive)?;
        let name = match str::from_utf8(file.name_raw()) {
            Ok(name) => name.to_owned(),
            Err(_) => file.name().map_err(bad_archive)?.into_owned(),
        };
        let start = in_file(file.data_start().unwrap_or(u64::MAX));
        let range = Cursor::within(source, start..whole.end)
            .skip(file.compressed_size())
            .map_err(|error| error.in_member(&name))?;
        let (len, crc32) = (file.size(), file.crc32());
        check_local_header(source, in_file(file.header_start()), file.name_raw(), crc32, len)
            .map_err(|error| error.in_member(&name))?;
        spans.push(in_file(file.header_start())..range.end);
        last_listing = last_listing.max(file.central_header_start());
        // The Finder adds a folder of its own notes to every archive.
        if file.is_dir() || name.starts_with("__MACOSX/") {
            continue;
        }

        let method = file.compression();
        let deflated = method == CompressionMethod::DEFLATE;
        if file.encrypted() || !(deflated || method == CompressionMethod::STORE) {
            let message = "only stored and deflated members, without encryption, can be read";
            return Err(Error::unsupported(message).in_member(&name));
        }
        if !deflated && len != file.compressed_size() {
            return Err(Error::malformed("a stored member has two lengths").in_member(&name));
        }
        total = total.saturating_add(len);
        let storage = Storage::new(Some(name), range, crc32);
        let storage = if deflated { storage.deflated(len, &inflation) } else { storage };
        members.push(Member(Arc::new(storage)));
    }
    check_no_archive_follows(source, in_file(last_listing)..whole.end)?;
    check_spans(source, &whole, spans)?;
    Limit::expansion(whole.end - whole.start).check(total)?;
    Ok(members)
}

/// Holds the header that stands before a member's data to what the directory says of it.
fn check_local_header(
    source: &Source<'_>,
    start: u64,
    name: &[u8],
    crc32: u32,
    len: u64,
) -> Result<()> {
    let mut header = vec![0; 30 + name.len()];
    source.read_at(start, &mut header)?;
    let word = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| header[at + byte]));
    // A writer that cannot seek leaves these at 0, and Zip64 keeps a length elsewhere.
    let agrees =
        |local: u32, listed: u64| matches!(local, 0 | u32::MAX) || listed == u64::from(local);
    let fault = if word(26) as u16 != name.len() as u16 || header[30..] != *name {
        "name"
    } else if !agrees(word(14), crc32.into()) {
        "CRC"
    } else if !agrees(word(22), len) {
        "length"
    } else {
        return Ok(());
    };
    let message = format!("the zip's directory and the member disagree about its {fault}");
    Err(Error::malformed(message).at(start))
}

/// Members may not overlap, and none that the directory omits may lie between them.
fn check_spans(source: &Source<'_>, whole: &Range<u64>, mut spans: Vec<Range<u64>>) -> Result<()> {
    spans.sort_unstable_by_key(|span| span.start);
    let mut end = whole.start;
    for span in spans.into_iter().chain(std::iter::once(whole.end..whole.end)) {
        if span.start < end {
            return Err(Error::malformed("two members of the zip archive overlap").at(span.start));
        }
        // A member's data may be followed by a descriptor, of one of these lengths.
        let mut gap = vec![0; (span.start - end).min(28) as usize];
        source.read_at(end, &mut gap)?;
        let opens_a_member = |&at: &usize| gap.get(at..at + 4) == Some(LOCAL_MAGIC);
        if let Some(at) = [0, 12, 16, 20, 24].into_iter().find(opens_a_member) {
            let message = "the zip's directory leaves out the member that starts here";
            return Err(Error::malformed(message).at(end + at as u64));
        }
        end = span.end;
    }
    Ok(())
}

/// If two archives are laid out alike, the second's end record also fits the first's directory.
fn check_no_archive_follows(source: &Source<'_>, from_last_listing: Range<u64>) -> Result<()> {
    let Range { start, end } = from_last_listing;
    // A listing has three fields of up to 64 KiB, and the end record has one.
    let mut tail = vec![0; (end - start).min(5 << 16) as usize];
    source.read_at(start, &mut tail)?;
    let is_joint = |end: &[u8]| end.starts_with(END_MAGIC) && end.ends_with(LOCAL_MAGIC);
    if tail.windows(END_LEN + LOCAL_MAGIC.len()).any(is_joint) {
        return Err(several_archives());
    }
    Ok(())
}

fn several_archives() -> Error {
    let message = "the file holds several zip archives back to back, and only one can be read; if it \
                   is a .distcp file of torch.distributed.checkpoint, name its folder";
    Error::new(ErrorKind::Incomplete, message)
}

fn bad_archive(error: ZipError) -> Error {
    match error {
        ZipError::Io(error) => Error::reading(error),
        error => Error::malformed("the zip archive is damaged or cut short").caused_by(error),
    }
}

/// If the CRC of every member is 0, takes that to mean that the writer worked out none.
#[cfg(feature = "pytorch")]
pub(crate) fn allow_absent_crcs(members: &[Member]) {
    if members.iter().all(|member| member.0.crc32 == 0) {
        members.iter().for_each(|member| member.0.trust());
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

    #[cfg(any(feature = "numpy", feature = "pytorch"))]
    pub(crate) fn is_deflated(&self) -> bool {
        self.0.is_deflated()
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
