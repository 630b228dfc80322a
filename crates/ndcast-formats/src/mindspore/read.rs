//! Reading a MindSpore checkpoint.

use std::ops::Range;

use ndcast_dtype::{DType, System};
use ndcast_shape::Shape;

use super::protobuf::{Span, read_varint};
use super::{
    ENTRY_MAP, ENTRY_NAME, ENTRY_TENSOR, FILE_ENTRY, MindSpore, TENSOR_CONTENT, TENSOR_DIM,
    TENSOR_PACKED_DIMS, TENSOR_TYPE, TYPE_PREFIX,
};
use crate::bytes::{Cursor, Source, Storage};
use crate::error::{Error, Result};
use crate::index::{self, Entry, Index};
use crate::limits;
use crate::reader::checked_shape;
use crate::{ReadOptions, Reader};

const AES_GCM: [u8; 4] = [0xd8, 0x5e, 0x3a, 0x7f];
/// What opens the optional trailer. A CRC-32 follows, as ten big-endian bytes.
const TRAILER: &[u8] = b"crc_num\0\0\0\0\0\0";

impl Reader for MindSpore {
    fn recognises(&self, head: &[u8], source: &Source<'_>) -> bool {
        head.starts_with(&AES_GCM) || opens_an_entry(&mut Cursor::new(source)).unwrap_or(false)
    }

    fn read(&self, source: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        if Cursor::new(source).array().is_ok_and(|start| start == AES_GCM) {
            return Err(Error::unsupported(
                "this MindSpore checkpoint is encrypted (AES-GCM); load it in MindSpore and save \
                 it without a key",
            ));
        }
        let cursor = &mut Cursor::new(source);
        let mut index = Index::default();
        let mut current: Option<Parameter> = None;
        while cursor.remaining() > 0 {
            let start = cursor.offset();
            if cursor.array()? != [FILE_ENTRY] {
                index.checksummed = Some(read_trailer(source, start)?);
                break;
            }
            let next = Parameter::read(cursor).map_err(|error| error.at(start))?;
            match &mut current {
                Some(parameter) if parameter.name == next.name => {
                    parameter.join(next).map_err(|error| error.at(start))?;
                }
                _ => current.replace(next).map_or(Ok(()), |done| done.push_to(&mut index))?,
            }
        }
        current.map_or(Ok(()), |last| last.push_to(&mut index))?;
        Ok(index)
    }
}

/// The file has no magic number, so its first entry stands for one: a name, then a tensor.
fn opens_an_entry(cursor: &mut Cursor<'_>) -> Result<bool> {
    let ([entry], _) = (cursor.array()?, read_varint(cursor)?);
    let ([name], len) = (cursor.array()?, read_varint(cursor)?);
    cursor.text(len, limits::NAME)?;
    let [value] = cursor.array()?;
    Ok(entry == FILE_ENTRY && name == ENTRY_NAME && matches!(value, ENTRY_TENSOR | ENTRY_MAP))
}

fn read_trailer(source: &Source<'_>, start: u64) -> Result<Storage> {
    let mut cursor = Cursor::within(source, start..source.len());
    let trailer = cursor.bytes(cursor.remaining().min(64), limits::NAME)?;
    match trailer.strip_prefix(TRAILER).map(<[u8; 4]>::try_from) {
        Some(Ok(crc32)) => Ok(Storage::new(None, 0..start, u32::from_be_bytes(crc32))),
        _ => Err(Error::malformed("neither an entry nor a CRC trailer starts here").at(start)),
    }
}

/// One entry of the file, or a run of them with one name: the slices of a large tensor.
#[derive(Default)]
struct Parameter {
    name: String,
    is_map: bool,
    tag: String,
    dims: Vec<i64>,
    slices: Vec<Range<u64>>,
}

impl Parameter {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self> {
        let mut parameter = Self::default();
        match parameter.read_entry(cursor) {
            Ok(()) => Ok(parameter),
            Err(error) if parameter.name.is_empty() => Err(error),
            Err(error) => Err(error.in_tensor(&parameter.name)),
        }
    }

    fn read_entry(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let entry = Span::enter(cursor)?;
        while let Some(key) = entry.next_field(cursor, &[ENTRY_NAME, ENTRY_TENSOR, ENTRY_MAP])? {
            match key {
                ENTRY_NAME => self.name = read_text(cursor)?,
                ENTRY_TENSOR => self.read_tensor(cursor)?,
                _ => self.is_map = skip_bytes(cursor).map(|_| true)?,
            }
        }
        if self.tag.is_empty() && !self.is_map {
            return Err(Error::malformed("the entry holds no tensor, or one with no type"));
        }
        Ok(())
    }

    fn read_tensor(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        let fields = [TENSOR_DIM, TENSOR_PACKED_DIMS, TENSOR_TYPE, TENSOR_CONTENT];
        let tensor = Span::enter(cursor)?;
        while let Some(key) = tensor.next_field(cursor, &fields)? {
            match key {
                TENSOR_DIM => self.read_dim(cursor)?,
                TENSOR_PACKED_DIMS => {
                    let dims = Span::enter(cursor)?;
                    while dims.has_more(cursor)? {
                        self.read_dim(cursor)?;
                    }
                }
                TENSOR_TYPE => self.tag = read_text(cursor)?,
                _ => self.slices = vec![skip_bytes(cursor)?],
            }
        }
        Ok(())
    }

    fn read_dim(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        self.dims.push(read_varint(cursor)?.cast_signed());
        limits::RANK.check(self.dims.len() as u64)
    }

    fn join(&mut self, next: Self) -> Result<()> {
        if (self.is_map, &self.tag, &self.dims) != (next.is_map, &next.tag, &next.dims) {
            let error = Error::malformed("its slices disagree about its type or shape");
            return Err(error.in_tensor(&self.name));
        }
        self.slices.extend(next.slices);
        Ok(())
    }

    fn push_to(mut self, index: &mut Index) -> Result<()> {
        let name = std::mem::take(&mut self.name);
        let entry = self.into_entry().map_err(|error| error.in_tensor(&name))?;
        index.push(entry.named(&*name))
    }

    fn into_entry(self) -> Result<Entry> {
        let Self { is_map, tag, dims, slices, .. } = self;
        if is_map {
            return Ok(Entry::other("MapTensor", Shape::scalar(), "it is a hash table"));
        }
        let len: u64 = slices.iter().map(|slice| slice.end - slice.start).sum();
        // Older versions give a scalar the dims [0].
        let shape = if dims == [0] && len > 0 { Shape::scalar() } else { checked_shape(&dims)? };
        let dtype = match System::MindSpore.dtype_of_name(&format!("{TYPE_PREFIX}{tag}")) {
            Some(DType::I4) => {
                let reason =
                    "its dims count bytes, and the order of the two values in each is unknown";
                return Ok(Entry::other(tag, shape, reason));
            }
            Some(dtype) => dtype,
            None if tag == "str" => return Ok(Entry::other(tag, shape, "it holds text")),
            None => {
                return Ok(Entry::other(tag, shape, "its type is not one that is known"));
            }
        };
        let expected = index::storage_len(dtype, shape.element_count())?;
        let start = slices.first().map_or(0, |slice| slice.start);
        let entry = Entry::dense(dtype, tag, shape, super::slices::joined(slices));
        if len != expected {
            return Err(index::wrong_len(&entry, expected, len).at(start));
        }
        Ok(entry)
    }
}

fn read_text(cursor: &mut Cursor<'_>) -> Result<String> {
    let len = read_varint(cursor)?;
    cursor.text(len, limits::NAME)
}

fn skip_bytes(cursor: &mut Cursor<'_>) -> Result<Range<u64>> {
    let len = read_varint(cursor)?;
    cursor.skip(len)
}
