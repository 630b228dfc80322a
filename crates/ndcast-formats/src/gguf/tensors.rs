//! The list of tensors, and where the data of each lies.

use std::collections::HashSet;
use std::ops::Range;

use ndcast_dtype::{ByteOrder, Code, System};
use ndcast_quant::gguf::TensorType;
use ndcast_shape::Shape;

use super::fields::Fields;
use crate::bytes::Data;
use crate::error::{Error, Result};
use crate::index::{self, Entry, Index, Metadata};
use crate::limits;
use crate::reader::checked_shape;

pub(super) const ALIGNMENT_KEY: &str = "general.alignment";
const SHAPE_KEY: &str = "comfy.gguf.orig_shape.";
pub(super) const DEFAULT_ALIGNMENT: u64 = 32;

/// What the header says of one tensor.
struct Record {
    /// Where it is in the header.
    start: u64,
    name: String,
    shape: Shape,
    type_id: u32,
    /// From the start of the data.
    offset: u64,
}

/// The part of the file that follows the header.
struct Region {
    range: Range<u64>,
    alignment: u64,
    byte_order: ByteOrder,
    /// What the tensors so far take, each with its record's position.
    taken: Vec<(Range<u64>, usize)>,
}

pub(super) fn read(mut fields: Fields<'_>, count: u64, index: &mut Index) -> Result<()> {
    let alignment = alignment(&index.metadata)?;
    let mut records = Vec::new();
    for _ in 0..count {
        records.push(read_record(&mut fields)?);
    }
    let (end, left) = (fields.cursor.offset(), fields.cursor.remaining());
    let range = end.next_multiple_of(alignment)..end + left;
    let mut region = Region { range, alignment, byte_order: fields.byte_order, taken: Vec::new() };

    let mut names = HashSet::new();
    for (position, record) in records.iter().enumerate() {
        let entry = match names.insert(&record.name) {
            true => original_shape(record, &index.metadata)
                .and_then(|shape| region.entry(record, shape, position)),
            false => Err(Error::malformed("it is listed twice")),
        };
        index.push(entry.map_err(|error| record.place(error))?.named(&*record.name))?;
    }
    index.remove_metadata(|key| key.starts_with(SHAPE_KEY));
    // A tensor of an unknown type has no known end.
    if region.taken.len() == records.iter().filter(|it| !it.shape.is_empty()).count() {
        let end = region.taken.iter().map(|(range, _)| range.end).max().unwrap_or(end);
        index.warn_of_rest(region.range.end.saturating_sub(end.next_multiple_of(alignment)));
    }

    region.taken.sort_unstable_by_key(|(range, position)| (range.start, *position));
    match region.taken.windows(2).find(|pair| pair[0].0.end > pair[1].0.start) {
        Some(&[(_, first), (_, second)]) => {
            let message = format!("its data overlaps that of {:?}", records[first].name);
            Err(records[second].place(Error::malformed(message)))
        }
        _ => Ok(()),
    }
}

/// The specification asks for a multiple of 8, and libggml for a power of two. Either will do.
fn alignment(metadata: &Metadata) -> Result<u64> {
    match metadata.get(ALIGNMENT_KEY).map(|text| text.parse::<u32>()) {
        None => Ok(DEFAULT_ALIGNMENT),
        Some(Ok(len @ 1..)) if len.is_power_of_two() || len % 8 == 0 => Ok(len.into()),
        Some(_) => Err(Error::malformed(format_args!(
            "{ALIGNMENT_KEY} is neither a power of two nor a multiple of 8"
        ))),
    }
}

fn read_record(fields: &mut Fields<'_>) -> Result<Record> {
    let (start, name) = (fields.cursor.offset(), fields.name()?);
    let mut read_rest = || {
        let rank = fields.u32()?;
        limits::RANK.check(rank.into())?;
        // The first extent is the one that varies fastest.
        let mut extents = (0..rank).map(|_| fields.count()).collect::<Result<Vec<_>>>()?;
        extents.reverse();
        Ok((checked_shape(&extents)?, fields.u32()?, fields.u64()?))
    };
    let (shape, type_id, offset) =
        read_rest().map_err(|error: Error| error.at(start).in_tensor(&name))?;
    Ok(Record { start, name, shape, type_id, offset })
}

/// ComfyUI reshapes a tensor so that its rows are whole blocks, and keeps its shape in the metadata.
fn original_shape(record: &Record, metadata: &Metadata) -> Result<Shape> {
    let key = format!("{SHAPE_KEY}{}", record.name);
    let Some(json) = metadata.get(&key) else { return Ok(record.shape.clone()) };
    let shape = serde_json::from_str::<Vec<u64>>(json).ok().and_then(|it| checked_shape(&it).ok());
    let count = record.shape.element_count();
    shape
        .filter(|shape| shape.element_count() == count)
        .ok_or_else(|| Error::malformed(format_args!("{key:?} is not a shape of {count} elements")))
}

impl Record {
    fn place(&self, error: Error) -> Error {
        error.at(self.start).in_tensor(&self.name)
    }
}

impl Region {
    fn entry(&mut self, record: &Record, shape: Shape, position: usize) -> Result<Entry> {
        let (type_id, byte_order) = (record.type_id, self.byte_order);
        let count = shape.element_count();
        if let Some(dtype) = System::Ggml.dtype_of_code(Code::Number(type_id.cast_signed())) {
            let range = self.take(record.offset, index::storage_len(dtype, count)?, position)?;
            let name = System::Ggml.name_of(dtype).unwrap_or(dtype.name());
            return Ok(Entry::dense(dtype, name, shape, Data::Range(range)).byte_order(byte_order));
        }
        let Some(block) = TensorType::from_id(type_id) else {
            let reason = format!("the GGUF type {type_id} is not known");
            return Ok(Entry::other(format!("type {type_id}"), shape, reason));
        };

        let (name, row) =
            (block.name(), record.shape.extents().last().map_or(1, |&row| row as u64));
        let per_block = block.block_len() as u64;
        if row % per_block != 0 {
            return Err(Error::malformed(format_args!(
                "a row of {row} elements is not a whole number of {name} blocks of {per_block}"
            )));
        }
        let len = (count as u64 / per_block).saturating_mul(block.block_size() as u64);
        let range = self.take(record.offset, len, position)?;
        let reason = match block.has_decoder() {
            true => format!("it is quantised as {name}, and must be decoded"),
            false => format!("it is quantised as {name}, which cannot be decoded"),
        };
        Ok(Entry::blocks(block, shape, range, reason).byte_order(byte_order))
    }

    /// Where `len` bytes at a tensor's `offset` lie in the file.
    fn take(&mut self, offset: u64, len: u64, position: usize) -> Result<Range<u64>> {
        if !offset.is_multiple_of(self.alignment) {
            let message = format!("its offset, {offset}, is not a multiple of {}", self.alignment);
            return Err(Error::malformed(message));
        }
        // A file may lack its last padding, so an empty tensor can lie past the end.
        if len == 0 {
            return Ok(0..0);
        }
        let start = self.range.start.saturating_add(offset);
        let (end, file_len) = (start.saturating_add(len), self.range.end);
        if end > file_len {
            let message =
                format!("cut short: its data ends at byte {end}, but the file has {file_len}");
            return Err(Error::malformed(message));
        }
        self.taken.push((start..end, position));
        Ok(start..end)
    }
}
