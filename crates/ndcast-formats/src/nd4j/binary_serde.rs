//! Reading BinarySerde: a rank, a type's ordinal, the shape info and the data, all in the byte order
//! of the machine that wrote them.

use ndcast_compression::Algorithm;
use ndcast_dtype::{ByteOrder, DType};
use ndcast_shape_info::{Generation, ShapeInfo};

use super::array::{Compressed, Geometry, Place, bad_shape_info};
use super::{COMPRESSED, ordinal};
use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::index::{Index, storage_len};
use crate::{ReadOptions, Reader};

pub(crate) struct BinarySerde;

impl Reader for BinarySerde {
    fn recognises(&self, _: &[u8], source: &Source<'_>) -> bool {
        Header::find(source).is_some()
    }

    fn read(&self, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
        let Header { mut numbers, ordinal, words, wide } = Header::find(source)
            .ok_or_else(|| Error::malformed("the file does not start as BinarySerde does").at(0))?;
        let info = match wide {
            true => ShapeInfo::new(&words),
            false => ShapeInfo::with_generation(&words, Generation::Int32),
        };
        let info = info.map_err(|error| bad_shape_info(error).at(8))?;
        let geometry = Geometry::new(&info).map_err(|error| error.at(8))?;
        let generation = info.generation();
        let place = Place { source, member: None, options };
        let mut index = Index { version: Some(generation.to_string()), ..Index::default() };

        let start = numbers.cursor.offset();
        let entry = match ordinal::type_name(generation, ordinal).map_err(|error| error.at(4))? {
            COMPRESSED => numbers.read_descriptor(generation).and_then(|compressed| {
                let range = numbers.cursor.skip(compressed.payload_len())?;
                place.compressed(&geometry, &compressed, range, &mut index)
            }),
            type_name => place.plain(&geometry, type_name, numbers.order, start..source.len()),
        };
        let entry = entry.map_err(|error| error.at(start))?;

        // No length is stored. Some versions write an `i32` view with all of its parent's buffer.
        let rest = numbers.cursor.remaining();
        index.warn_of_rest(match entry.dtype() {
            _ if entry.compression().is_some() => rest,
            None | Some(DType::I32) => 0,
            Some(dtype) => rest - storage_len(dtype, geometry.layout.span().end)?,
        });
        index.push(entry)?;
        Ok(index)
    }
}

struct Header<'s> {
    /// Just after the shape info.
    numbers: Numbers<'s>,
    ordinal: i32,
    words: Vec<i64>,
    wide: bool,
}

impl<'s> Header<'s> {
    /// Nothing states the byte order or the words' width, so each is tried. Only under the right
    /// ones does the shape info repeat the rank, and end in an order's letter.
    fn find(source: &'s Source<'s>) -> Option<Self> {
        // After 1.0.0-M2.1 a scalar has two more words.
        let forms = [(false, 0), (true, 0), (true, 2)];
        [ByteOrder::Little, ByteOrder::Big].into_iter().find_map(|order| {
            forms.into_iter().find_map(|(wide, filler)| Self::try_as(source, order, wide, filler))
        })
    }

    fn try_as(source: &'s Source<'s>, order: ByteOrder, wide: bool, filler: i64) -> Option<Self> {
        let mut numbers = Numbers { cursor: Cursor::new(source), order };
        let (rank, ordinal) = (i64::from(numbers.read_i32().ok()?), numbers.read_i32().ok()?);
        let max_rank = if filler == 0 { ShapeInfo::MAX_RANK as i64 } else { 0 };
        if !(0..=max_rank).contains(&rank) || !(0..256).contains(&ordinal) {
            return None;
        }
        let words = (0..2 * rank + 4 + filler).map(|_| match wide {
            true => numbers.read_u64().map(u64::cast_signed),
            false => numbers.read_i32().map(i64::from),
        });
        let words = words.collect::<Result<Vec<_>>>().ok()?;
        let letter = u8::try_from(*words.last()?).ok()?;
        (words[0] == rank && b"acf".contains(&letter)).then_some(Self {
            numbers,
            ordinal,
            words,
            wide,
        })
    }
}

struct Numbers<'s> {
    cursor: Cursor<'s>,
    order: ByteOrder,
}

impl Numbers<'_> {
    fn little_endian<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = self.cursor.array()?;
        if self.order == ByteOrder::Big {
            bytes.reverse();
        }
        Ok(bytes)
    }

    fn read_i32(&mut self) -> Result<i32> {
        self.little_endian().map(i32::from_le_bytes)
    }

    fn read_u64(&mut self) -> Result<u64> {
        self.little_endian().map(u64::from_le_bytes)
    }

    fn read_descriptor(&mut self, generation: Generation) -> Result<Compressed> {
        let (_is_lossy, number) = (self.read_i32()?, self.read_i32()?);
        let algorithm = Algorithm::from_ordinal(number).ok_or_else(|| {
            Error::malformed(format_args!("no compression algorithm has the number {number}"))
        })?;
        let (original_len, compressed_len) = (self.read_u64()?, self.read_u64()?);
        let (count, _element_len) = (self.read_u64()?, self.read_u64()?);
        let type_name = match generation {
            Generation::Typed => Some(ordinal::type_name(generation, self.read_i32()?)?),
            _ => None,
        };
        let (codec, byte_order) = (algorithm.to_string(), self.order);
        Ok(Compressed { codec, type_name, count, original_len, compressed_len, byte_order })
    }
}
