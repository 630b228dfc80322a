//! Reading what `Nd4j.write` writes: a record of shape info, then one of data. All is big-endian.

use std::io::{self, Read};
use std::ops::Range;

use ndcast_compression::{RecordHeader, RecordMode};
use ndcast_dtype::ByteOrder;
use ndcast_shape::Layout;
use ndcast_shape_info::{Flags, Generation, ShapeInfo};

use super::array::{self, Compressed, Geometry, Place, bad_payload, bad_shape_info};
use super::{COMPRESSED, ordinal};
use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::index::{Entry, Index};
use crate::java::{read_count, read_i32, read_utf};
use crate::limits::{self, Limit};
use crate::reader::HEAD_LEN;
use crate::reader::checked_shape;
use crate::warning::WarningKind;
use crate::{ReadOptions, Reader};

const SHAPE_WORDS: Limit = Limit::new(2 * ShapeInfo::MAX_RANK as u64 + 4, "words of shape info");

pub(crate) struct Stream;

impl Reader for Stream {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        opens_a_stream(head)
    }

    /// Streams can follow one another in a file.
    fn read(&self, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
        let mut index = Index::default();
        let mut streams = Streams::new(Place { source, member: None, options }, &mut index);
        streams.read(None)?;
        while opens_a_stream_at(source, streams.cursor()?.offset())? {
            streams.read(None)?;
        }
        streams.finish();
        Ok(index)
    }
}

fn opens_a_stream_at(source: &Source<'_>, offset: u64) -> Result<bool> {
    let mut head = [0; HEAD_LEN];
    let head = &mut head[..(source.len() - offset).min(HEAD_LEN as u64) as usize];
    source.read_at(offset, head)?;
    // A stream that is cut within its first word is an error, not bytes to ignore.
    Ok(opens_a_stream(head) || matches!(head, [0] | [0, 1..=16, ..] if head.len() < 18))
}

pub(super) fn opens_a_stream(head: &[u8]) -> bool {
    let word_at = |offset: usize, word: &str| {
        let rest = head.get(offset..).and_then(|rest| rest.strip_prefix(&[0, word.len() as u8]));
        rest.is_some_and(|rest| rest.starts_with(word.as_bytes()))
    };
    match *head {
        [0, 0, 0, rank, ..] => {
            ["float", "double"].iter().any(|word| word_at(4 + 8 * usize::from(rank), word))
        }
        _ => RecordMode::ALL.iter().any(|mode| word_at(0, mode.name())),
    }
}

/// Reads streams one after another, and adds them to an index.
pub(super) struct Streams<'s> {
    place: Place<'s>,
    pub(super) index: &'s mut Index,
    cursor: Cursor<'s>,
    /// The last array's data. It is passed only when need be, since that may mean inflating it.
    unread: u64,
}

impl<'s> Streams<'s> {
    pub(super) fn new(place: Place<'s>, index: &'s mut Index) -> Self {
        let cursor = match place.member {
            Some(member) => member.cursor(place.source),
            None => Cursor::new(place.source),
        };
        Self { place, index, cursor, unread: 0 }
    }

    /// The cursor, after the last array.
    pub(super) fn cursor(&mut self) -> Result<&mut Cursor<'s>> {
        self.cursor.skip(std::mem::take(&mut self.unread))?;
        Ok(&mut self.cursor)
    }

    /// Warns of anything after the last array.
    pub(super) fn finish(self) {
        self.index.warn_of_rest(self.cursor.remaining() - self.unread);
    }

    pub(super) fn read(&mut self, name: Option<&str>) -> Result<()> {
        let start = self.cursor()?.offset();
        let entry = self.read_array().map_err(|error| match name {
            Some(name) => error.at(start).in_tensor(name),
            None => error.at(start),
        })?;
        self.index.push(entry.named(name))
    }

    fn read_array(&mut self) -> Result<Entry> {
        let opening = self.cursor.array()?;
        if opening == [0, 0] {
            return self.read_early();
        }
        let shape = RecordHeader::read(opening.chain(Bytes(&mut self.cursor)));
        let shape = shape.map_err(bad_payload)?;
        SHAPE_WORDS.check(shape.element_count())?;
        let (generation, wide) = match (shape.mode(), shape.type_name()) {
            (RecordMode::MixedDataTypes, "LONG") => (Generation::Typed, true),
            (_, "LONG") => (Generation::Long, true),
            (_, "INT") => (Generation::Int32, false),
            (_, name) => {
                return Err(Error::malformed(format_args!("shape info cannot be of {name}")));
            }
        };
        let words = (0..shape.element_count()).map(|_| match wide {
            true => self.cursor.array().map(i64::from_be_bytes),
            false => read_i32(&mut self.cursor).map(i64::from),
        });
        let words = words.collect::<Result<Vec<_>>>()?;
        let info = ShapeInfo::with_generation(&words, generation).map_err(bad_shape_info)?;
        let geometry = Geometry::new(&info)?;
        self.index.version.get_or_insert_with(|| generation.to_string());

        // An empty of rank 0 has no buffer, and so no data record.
        let shapeless = info.rank() == 0 && info.is_empty() && self.cursor.remaining() == 0;
        if let (true, Some(type_name)) = (shapeless, info.type_name()) {
            return self.read_plain(&geometry, type_name, 0);
        }
        let start = self.cursor.offset();
        let record = self.read_record()?;
        match record.type_name() {
            COMPRESSED => self.read_compressed(&geometry, &record),
            type_name => self.read_plain(&geometry, type_name, record.element_count()),
        }
        .map_err(|error| error.at(start))
    }

    /// Up to 0.4-rc3.8 the rank, the extents and the strides stood bare, before two words.
    fn read_early(&mut self) -> Result<Entry> {
        let cursor = &mut self.cursor;
        let rank = u16::from_be_bytes(cursor.array()?);
        limits::RANK.check(rank.into())?;
        let extents = (0..rank).map(|_| read_count(cursor)).collect::<Result<Vec<_>>>()?;
        let strides =
            (0..rank).map(|_| Ok(read_i32(cursor)? as isize)).collect::<Result<Vec<_>>>()?;
        let layout = Layout::new(checked_shape(&extents)?, &strides, 0)
            .map_err(|error| Error::malformed("the strides are invalid").caused_by(error))?;
        let _precision = read_utf(cursor)?;
        let flags = match &*read_utf(cursor)? {
            "real" => Flags::NONE,
            "complex" => Flags::COMPLEX,
            word => {
                return Err(Error::malformed(format_args!("{word:?} is neither real nor complex")));
            }
        };
        self.index.version.get_or_insert_with(|| "early".to_owned());

        let record = self.read_record()?;
        let type_name = if record.type_name() == "DOUBLE" { "DOUBLE" } else { "FLOAT" };
        self.read_plain(&Geometry { layout, flags }, type_name, record.element_count())
    }

    fn read_record(&mut self) -> Result<RecordHeader> {
        let start = self.cursor.offset();
        RecordHeader::read(Bytes(&mut self.cursor)).map_err(|error| bad_payload(error).at(start))
    }

    fn read_plain(&mut self, geometry: &Geometry, type_name: &str, count: u64) -> Result<Entry> {
        // ND4J counts the bytes of text, and then writes none of them.
        let len = array::dtype(type_name)?.map_or(Some(0), |dtype| dtype.storage_len_u64(count));
        let range = self.claim(len.unwrap_or(u64::MAX))?;
        let entry = self.place.plain(geometry, type_name, ByteOrder::Big, range)?;
        let (extents, used) = (entry.shape().extents(), entry.shape().element_count() as u64);
        if entry.dtype().is_some() && count > used.max(1) && !self.index.has_unread_bytes {
            self.index.has_unread_bytes = true;
            self.index.warn(
                WarningKind::Irregular,
                format_args!(
                    "an array of shape {extents:?} is stored with {count} values; \
                 it is read as a view of {used} of them"
                ),
            );
        }
        Ok(entry)
    }

    fn read_compressed(&mut self, geometry: &Geometry, record: &RecordHeader) -> Result<Entry> {
        let cursor = &mut self.cursor;
        let compressed = Compressed {
            codec: read_utf(cursor)?,
            compressed_len: u64::from_be_bytes(cursor.array()?),
            original_len: u64::from_be_bytes(cursor.array()?),
            count: u64::from_be_bytes(cursor.array()?),
            type_name: match record.mode() {
                RecordMode::MixedDataTypes => {
                    Some(ordinal::type_name(Generation::Typed, read_i32(cursor)?)?)
                }
                _ => None,
            },
            byte_order: ByteOrder::Little,
        };
        let (stated, len) = (record.element_count(), compressed.compressed_len);
        if stated != len {
            return Err(Error::malformed(format_args!(
                "the payload is said to have {stated} bytes, and {len}"
            )));
        }
        let range = self.claim(compressed.payload_len())?;
        self.place.compressed(geometry, &compressed, range, self.index)
    }

    /// The next `len` bytes, as an array's data.
    fn claim(&mut self, len: u64) -> Result<Range<u64>> {
        let start = self.cursor.offset();
        if len > self.cursor.remaining() {
            return self.cursor.skip(len);
        }
        self.unread = len;
        Ok(start..start + len)
    }
}

/// A cursor as a reader, for a header's few bytes.
struct Bytes<'c, 's>(&'c mut Cursor<'s>);

impl Read for Bytes<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        for byte in &mut *buffer {
            [*byte] = self.0.array()?;
        }
        Ok(buffer.len())
    }
}
