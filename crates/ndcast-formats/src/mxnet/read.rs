//! Reading an MXNet list. Only the names come last, but listing walks every record to reach them.

use std::ops::Range;

use ndcast_dtype::{Code, DType, System};
use ndcast_shape::Shape;

use super::{DENSE, MAGIC, Mxnet, V1, V2, V3};
use crate::bytes::{Cursor, Data, Source};
use crate::error::{Error, Result};
use crate::index::{self, Entry, Index};
use crate::limits;
use crate::reader::checked_shape;
use crate::{ReadOptions, Reader};

impl Reader for Mxnet {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        // The magic number could be the length of a safetensors header.
        head.starts_with(&MAGIC.to_le_bytes()) && head.get(8) != Some(&b'{')
    }

    fn read(&self, source: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        let cursor = &mut Cursor::new(source);
        cursor.skip(16)?;
        let count = read_u64(cursor)?;
        limits::TENSORS.check(count).map_err(|error| error.at(16))?;

        let mut entries = Vec::new();
        let mut newest = None;
        for position in 0..count {
            let (version, entry) = read_array(cursor)
                .map_err(|error| error.at(cursor.offset()).in_tensor(&format!("arr_{position}")))?;
            newest = newest.max(Some(version));
            entries.push(entry);
        }

        let names = read_u64(cursor)?;
        if names != 0 && names != count {
            return Err(cursor.malformed(format_args!("{count} arrays have {names} names")));
        }
        let mut index = Index { version: newest.map(|v| format!("V{v}")), ..Index::default() };
        for mut entry in entries {
            if names != 0 {
                let len = read_u64(cursor)?;
                entry = entry.named(&*cursor.text(len, limits::NAME)?);
            }
            index.push(entry)?;
        }
        index.warn_of_rest(cursor.remaining());
        Ok(index)
    }
}

/// A record's version, and what it holds.
fn read_array(cursor: &mut Cursor<'_>) -> Result<(u8, Entry)> {
    let (version, storage, first_rank) = match u32::from_le_bytes(cursor.array()?) {
        V3 => (3, read_i32(cursor)?, None),
        V2 => (2, read_i32(cursor)?, None),
        V1 => (1, DENSE, None),
        rank => (0, DENSE, Some(rank)),
    };
    let sparse = match storage {
        DENSE => None,
        1 => Some(("row_sparse", 1, read_shape(cursor)?)),
        2 => Some(("csr", 2, read_shape(cursor)?)),
        // An absent array has no kind of storage either.
        -1 => None,
        _ => return Err(cursor.malformed(format_args!("unknown kind of storage {storage}"))),
    };
    let extents = match first_rank {
        Some(rank) => Some(read_list(rank, || Ok(u32::from_le_bytes(cursor.array()?).into()))?),
        None => read_extents(cursor)?,
    };
    let known = |extents: &Vec<i64>| match version {
        3 => !extents.contains(&-1),
        _ => !extents.is_empty(),
    };
    let Some(extents) = extents.filter(known) else {
        return Ok((
            version,
            Entry::other("None", Shape::scalar(), "it stands for an absent array"),
        ));
    };
    let shape = checked_shape(&extents)?;
    cursor.skip(8)?; // The device that the array was on.
    let (dtype, type_name) = read_dtype(cursor)?;

    let Some((kind, index_arrays, values)) = sparse else {
        let data = Data::Range(skip_elements(cursor, dtype, &shape)?);
        return Ok((version, Entry::dense(dtype, type_name, shape, data)));
    };
    let mut parts = vec![(dtype, values)];
    for _ in 0..index_arrays {
        parts.push((read_dtype(cursor)?.0, read_shape(cursor)?));
    }
    for (dtype, shape) in parts {
        skip_elements(cursor, dtype, &shape)?;
    }
    Ok((version, Entry::other(type_name, shape, format_args!("it is sparse ({kind})"))))
}

fn skip_elements(cursor: &mut Cursor<'_>, dtype: DType, shape: &Shape) -> Result<Range<u64>> {
    cursor.skip(index::storage_len(dtype, shape.element_count())?)
}

fn read_dtype(cursor: &mut Cursor<'_>) -> Result<(DType, &'static str)> {
    let (start, code) = (cursor.offset(), read_i32(cursor)?);
    let dtype = System::Mxnet.dtype_of_code(Code::Number(code));
    dtype
        .and_then(|dtype| Some((dtype, System::Mxnet.name_of(dtype).ok()?)))
        .ok_or_else(|| Error::malformed(format_args!("unknown dtype code {code}")).at(start))
}

fn read_shape(cursor: &mut Cursor<'_>) -> Result<Shape> {
    let extents = read_extents(cursor)?;
    checked_shape(&extents.ok_or_else(|| cursor.malformed("a sparse array's part has no rank"))?)
}

/// `None` where the rank is unknown.
fn read_extents(cursor: &mut Cursor<'_>) -> Result<Option<Vec<i64>>> {
    match u32::from_le_bytes(cursor.array()?) {
        u32::MAX => Ok(None),
        rank => read_list(rank, || cursor.array().map(i64::from_le_bytes)).map(Some),
    }
}

fn read_list(rank: u32, mut extent: impl FnMut() -> Result<i64>) -> Result<Vec<i64>> {
    limits::RANK.check(rank.into())?;
    (0..rank).map(|_| extent()).collect()
}

fn read_i32(cursor: &mut Cursor<'_>) -> Result<i32> {
    cursor.array().map(i32::from_le_bytes)
}

fn read_u64(cursor: &mut Cursor<'_>) -> Result<u64> {
    cursor.array().map(u64::from_le_bytes)
}
