//! Writing a MindSpore checkpoint.

use std::io::{self, Write};

use ndcast_dtype::{ByteOrder, DType, Kind, System};

use super::protobuf::{put_field, put_text};
use super::{
    ENTRY_NAME, ENTRY_TENSOR, FILE_ENTRY, MindSpore, TENSOR_CONTENT, TENSOR_DIM, TENSOR_TYPE,
    TYPE_PREFIX,
};
use crate::error::{Error, Result};
use crate::warning::Warning;
use crate::{Contents, Feed, Item, Names, Sink, WriteOptions, Writer};

/// The most data in one entry, as in MindSpore: protobuf cannot parse a field of 2 GiB.
const SLICE_LEN: u64 = 512 << 20;

impl Writer for MindSpore {
    fn names(&self) -> Names {
        Names::Unique
    }

    fn holds(&self, dtype: DType, _: &WriteOptions) -> bool {
        tag(dtype).is_some()
    }

    fn check(&self, contents: &Contents<'_>, _: &mut Vec<Warning>) -> Result<()> {
        if contents.items.is_empty() {
            return Err(Error::unsupported("a MindSpore checkpoint needs at least one tensor"));
        }
        match contents.items.iter().find(|item| item.shape == [0]) {
            Some(item) => {
                let error = Error::unsupported("MindSpore would take the shape [0] for a scalar's");
                Err(error.in_tensor(item.name()))
            }
            None => Ok(()),
        }
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        for item in contents.items {
            let mut slicer = Slicer::new(item, SLICE_LEN, &mut *sink).map_err(Error::writing)?;
            feed.copy(item, ByteOrder::Little, &mut slicer)?;
        }
        Ok(())
    }

    fn len(&self, contents: &Contents<'_>) -> Result<Option<u64>> {
        let item_len = |item: &Item| {
            let entry_len = |len| header(item, len).len() as u64 + len;
            let full = item.storage_len().saturating_sub(1) / SLICE_LEN;
            full * entry_len(SLICE_LEN) + entry_len(item.storage_len() - full * SLICE_LEN)
        };
        Ok(Some(contents.items.iter().map(item_len).sum()))
    }
}

/// The tag of a type that MindSpore can load. It has more types than that.
fn tag(dtype: DType) -> Option<&'static str> {
    let loadable = match dtype.kind() {
        Kind::Complex => false,
        Kind::Float => dtype.bits() >= 16,
        _ => dtype.bits() >= 8,
    };
    let name = System::MindSpore.name_of(dtype).ok().filter(|_| loadable)?;
    name.strip_prefix(TYPE_PREFIX)
}

/// All of an entry but the `len` bytes of data that end it.
fn header(item: &Item, len: u64) -> Vec<u8> {
    let mut tensor = Vec::new();
    for &extent in item.shape.extents() {
        put_field(&mut tensor, TENSOR_DIM, extent as u64);
    }
    let tag = tag(item.dtype).expect("the planner asked whether MindSpore holds the dtype");
    put_text(&mut tensor, TENSOR_TYPE, tag);
    put_field(&mut tensor, TENSOR_CONTENT, len);

    let mut entry = Vec::new();
    put_text(&mut entry, ENTRY_NAME, item.name());
    put_field(&mut entry, ENTRY_TENSOR, tensor.len() as u64 + len);
    entry.extend(tensor);

    let mut header = Vec::new();
    put_field(&mut header, FILE_ENTRY, entry.len() as u64 + len);
    header.extend(entry);
    header
}

/// Passes on an item's elements, and starts an entry before each slice of them.
struct Slicer<'i, W> {
    item: &'i Item,
    slice_len: u64,
    sink: W,
    /// The bytes that the open entry still takes.
    room: u64,
    /// The bytes that no entry has been started for.
    later: u64,
}

impl<'i, W: Write> Slicer<'i, W> {
    fn new(item: &'i Item, slice_len: u64, sink: W) -> io::Result<Self> {
        let mut slicer = Self { item, slice_len, sink, room: 0, later: item.storage_len() };
        slicer.start_entry()?;
        Ok(slicer)
    }

    fn start_entry(&mut self) -> io::Result<()> {
        self.room = self.later.min(self.slice_len);
        self.later -= self.room;
        self.sink.write_all(&header(self.item, self.room))
    }
}

impl<W: Write> Write for Slicer<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.sink.write(&bytes[..self.room.min(bytes.len() as u64) as usize])?;
        self.room -= len as u64;
        if self.room == 0 && self.later > 0 {
            self.start_entry()?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

#[cfg(test)]
mod tests {
    use ndcast_shape::Shape;

    use super::*;

    #[test]
    fn each_slice_repeats_the_name_the_type_and_the_full_dims() {
        let entry = |data: &[u8]| {
            let len = data.len() as u8;
            let fields = [0x0a, 16 + len, 0x0a, 1, b'w', 0x12, 11 + len, 0x08, 6, 0x12, 5];
            [&fields[..], b"UInt8", &[0x1a, len], data].concat()
        };
        let (shape, dtype) = (Shape::new([6]).unwrap(), DType::U8);
        let item = Item {
            blocks: None,
            name: Some("w".into()),
            shape,
            dtype,
            stored: dtype,
            id: 0,
            part: 0,
        };
        let data = [1, 2, 3, 4, 5, 6];
        for slice_len in 1..8 {
            let mut file = Vec::new();
            Slicer::new(&item, slice_len as u64, &mut file).unwrap().write_all(&data).unwrap();
            assert_eq!(file, data.chunks(slice_len).flat_map(entry).collect::<Vec<_>>());
        }
    }
}
