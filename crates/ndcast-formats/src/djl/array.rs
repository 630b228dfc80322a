//! DJL's record of one array.

use ndcast_dtype::{ByteOrder, DType, System};

use crate::Item;
use crate::bytes::{Cursor, Data};
use crate::error::{Error, Result};
use crate::index::{self, Entry};
use crate::java::{put_utf, read_count, read_i32, read_utf};
use crate::limits;
use crate::reader::checked_shape;

/// `NDAR`, as Java writes text.
pub(super) const MAGIC: [u8; 6] = *b"\0\x04NDAR";
const VERSION: i32 = 3;

/// A record's version, and what it holds.
pub(super) fn read(cursor: &mut Cursor<'_>) -> Result<(i32, Entry)> {
    let start = cursor.offset();
    if cursor.array()? != MAGIC {
        return Err(Error::malformed("an array does not start with NDAR").at(start));
    }
    let version = read_i32(cursor)?;
    if !(1..=VERSION).contains(&version) {
        let message =
            format_args!("the array has version {version}; versions 1 to {VERSION} can be read");
        return Err(Error::unsupported(message).at(start));
    }
    let name = if version >= 2 && cursor.array()? == [1] { Some(read_utf(cursor)?) } else { None };
    let entry = read_content(cursor, version).map_err(|error| match &name {
        Some(name) => error.at(start).in_tensor(name),
        None => error.at(start),
    })?;
    Ok((version, entry.named(name.as_deref())))
}

fn read_content(cursor: &mut Cursor<'_>, version: i32) -> Result<Entry> {
    let storage = read_utf(cursor)?;
    let type_name = read_utf(cursor)?;
    let shape = checked_shape(&read_extents(cursor)?)?;
    if type_name == "STRING" {
        for _ in 0..read_count(cursor)? {
            let len = u16::from_be_bytes(cursor.array()?);
            cursor.skip(len.into())?;
        }
        return Ok(Entry::other(type_name, shape, "it holds text"));
    }
    let order = match if version >= 3 { cursor.array()? } else { *b"<" } {
        [b'<'] => ByteOrder::Little,
        [b'>'] => ByteOrder::Big,
        [byte] => return Err(cursor.malformed(format_args!("{byte:#04x} is not a byte order"))),
    };
    let len = read_count(cursor)?;
    let data = Data::Range(cursor.skip(len)?);
    let Some(dtype) = System::Djl.dtype_of_name(&type_name) else {
        return Ok(Entry::other(type_name, shape, "its type is not one that is known"));
    };
    if len != index::storage_len(dtype, shape.element_count())? {
        // DJL reads any array that has all of its elements as a dense one.
        if storage != "DENSE" {
            return Ok(Entry::other(type_name, shape, format_args!("it is sparse ({storage:?})")));
        }
        if dtype == DType::C64 && len == index::storage_len(DType::F32, shape.element_count())? {
            return Ok(Entry::other(type_name, shape, "DJL saved only half of its complex values"));
        }
    }
    Ok(Entry::dense(dtype, type_name, shape, data).byte_order(order))
}

/// A shape's extents. The layout letter of each axis is passed over.
pub(super) fn read_extents(cursor: &mut Cursor<'_>) -> Result<Vec<i64>> {
    let rank = read_count(cursor)?;
    limits::RANK.check(rank).map_err(|error| error.at(cursor.offset()))?;
    let extents =
        (0..rank).map(|_| cursor.array().map(i64::from_be_bytes)).collect::<Result<_>>()?;
    let letters = read_count(cursor)?;
    if letters != rank {
        return Err(cursor.malformed(format_args!("{rank} axes have {letters} layout letters")));
    }
    cursor.skip(2 * rank)?;
    Ok(extents)
}

/// All of a record but its elements, which are to be little-endian.
pub(super) fn header(item: &Item) -> Result<Vec<u8>> {
    let len = item.storage_len();
    let len = i32::try_from(len).map_err(|_| {
        Error::unsupported(format_args!("a DJL array is under 2 GiB, and this one has {len} bytes"))
    })?;
    let mut bytes = [&MAGIC[..], &VERSION.to_be_bytes(), &[item.name.is_some().into()]].concat();
    if let Some(name) = &item.name {
        put_utf(&mut bytes, name)?;
    }
    put_utf(&mut bytes, "DENSE")?;
    put_utf(&mut bytes, System::Djl.name_of(item.dtype).map_err(Error::unsupported)?)?;
    let rank = (item.shape.rank() as i32).to_be_bytes();
    bytes.extend(rank);
    bytes.extend(item.shape.extents().iter().flat_map(|&extent| (extent as u64).to_be_bytes()));
    bytes.extend(rank);
    bytes.extend(b"\0?".repeat(item.shape.rank()));
    bytes.push(b'<');
    bytes.extend(len.to_be_bytes());
    Ok(bytes)
}
