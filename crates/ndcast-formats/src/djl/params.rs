//! A DJL model's `.params`. Its body cannot be parsed without the network's classes, so the
//! parameters are found by scanning for the bytes that open one.

use super::array::{self, MAGIC};
use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::index::Index;
use crate::java::{read_count, read_i32, read_utf};
use crate::limits;
use crate::warning::WarningKind;
use crate::{ReadOptions, Reader};

pub(crate) struct Params;

/// The character `P`, then version 1. A name and an array follow.
const MARKER: [u8; 3] = *b"\0P\x01";

impl Reader for Params {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        head.starts_with(b"DJL@")
    }

    fn read(&self, source: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        let mut cursor = Cursor::new(source);
        let mut index = read_header(&mut cursor)?;
        while let Some(start) = find_parameter(source, cursor.offset())? {
            cursor.skip(start - cursor.offset())?;
            let name = read_utf(&mut cursor)?;
            let (_, entry) = array::read(&mut cursor).map_err(|error| error.in_tensor(&name))?;
            index.push(entry.named(&*name))?;
        }
        if index.entries.is_empty() {
            return Err(Error::unsupported(
                "a scan of this DJL model found no parameters; it may be cut short, older than \
                 DJL 0.5, or a PyTorch module",
            ));
        }
        index.has_unread_bytes = true;
        index.warn(
            WarningKind::Irregular,
            "the tensors were found by a scan for DJL's parameter marker: the file does not list \
             them, so check that none is missing",
        );
        Ok(index)
    }
}

/// An index with no entries, whose metadata is the model's name and properties.
fn read_header(cursor: &mut Cursor<'_>) -> Result<Index> {
    cursor.skip(4)?;
    let version = read_i32(cursor)?;
    if version != 1 {
        let message = format_args!("the DJL model has version {version}; version 1 can be read");
        return Err(Error::unsupported(message).at(4));
    }
    let mut index = Index { version: Some(version.to_string()), ..Index::default() };
    index.metadata.insert("model_name".to_owned(), read_utf(cursor)?);
    let _dtype = read_utf(cursor)?;
    for _ in 0..read_count(cursor)? {
        let _input = (read_utf(cursor)?, array::read_extents(cursor)?);
    }
    for _ in 0..read_count(cursor)? {
        limits::HEADER.check(cursor.offset())?;
        index.metadata.insert(read_utf(cursor)?, read_utf(cursor)?);
    }
    Ok(index)
}

/// The offset of the next parameter's name, searching from `offset`.
fn find_parameter(source: &Source<'_>, mut offset: u64) -> Result<Option<u64>> {
    /// The marker, and the length of the name.
    const OPENING: usize = MARKER.len() + 2;

    let mut chunk = [0; 4096];
    while source.len() - offset >= OPENING as u64 {
        let chunk = &mut chunk[..(source.len() - offset).min(4096) as usize];
        source.read_at(offset, chunk)?;
        for opening in chunk.windows(OPENING) {
            if let Some(&[high, low]) = opening.strip_prefix(&MARKER) {
                let array = offset + OPENING as u64 + u64::from(u16::from_be_bytes([high, low]));
                let mut magic = [0; MAGIC.len()];
                if array + magic.len() as u64 <= source.len() {
                    source.read_at(array, &mut magic)?;
                }
                if magic == MAGIC {
                    return Ok(Some(offset + MARKER.len() as u64));
                }
            }
            offset += 1;
        }
    }
    Ok(None)
}
