//! An entry's elements as a run of blocks in C order, however they are stored.

use std::io::Read;

use ndcast_dtype::{ByteOrder, DType};

use crate::data::Data;
use crate::entry::{self, Dense, Entry};
use crate::error::{Error, Result};
use crate::gather::Gather;
use crate::index::wrong_len;
use crate::source::{Source, Stream};

/// The most bytes in a block. One block, and what it is cast to, stay in a core's own cache.
pub(crate) const BLOCK_LEN: usize = 512 << 10;

/// How many elements to take at a time, so that they fill a block as the widest of `dtypes`.
/// The number is even, so 4-bit elements split at a byte.
pub(crate) fn block_count(dtypes: &[DType]) -> usize {
    let bits = dtypes.iter().map(|dtype| dtype.bits()).fold(8, u32::max);
    BLOCK_LEN / (bits as usize / 8)
}

/// The size in bytes of a number of elements that is known to fit in memory.
pub(crate) fn block_len(dtype: DType, count: usize) -> usize {
    dtype.storage_len(count).expect("a block is small")
}

/// The first `len` bytes of a buffer that is used again and again, and only grows.
pub(crate) fn room(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        *buffer = vec![0; len];
    }
    &mut buffer[..len]
}

/// The elements of one entry that have not been claimed yet.
pub(crate) struct Elements<'s> {
    origin: Origin<'s>,
    input: Input<'s>,
    claimed: usize,
}

#[derive(Clone, Copy)]
struct Origin<'s> {
    entry: &'s Entry,
    dense: &'s Dense,
    source: &'s Source<'s>,
}

enum Input<'s> {
    /// The offset in the source of the next block.
    Offset(u64),
    Decoded(Decoded<'s>),
    Gathered(Gather<'s>),
}

/// Consecutive elements, which one thread has claimed.
pub(crate) struct Block<'s> {
    origin: Origin<'s>,
    /// The position of the first element in the tensor.
    pub(crate) first: usize,
    pub(crate) count: usize,
    /// Where the bytes are in the source, unless claiming has put them in the buffer.
    offset: Option<u64>,
}

impl<'s> Elements<'s> {
    pub(crate) fn new(entry: &'s Entry, source: &'s Source<'s>) -> Result<Self> {
        let dense = entry.as_dense().map_err(|error| error.in_file(source.path()))?;
        let origin = Origin { entry, dense, source };
        let input = origin.open().map_err(|error| origin.place(error))?;
        Ok(Self { origin, input, claimed: 0 })
    }

    pub(crate) fn dtype(&self) -> DType {
        self.origin.dense.dtype
    }

    pub(crate) fn count(&self) -> usize {
        self.origin.entry.shape().element_count()
    }

    /// Takes the next block, of at most `max` elements.
    ///
    /// This does only the work that must be done in order. [`Block::load`] does the rest, with the
    /// same `buffer`.
    pub(crate) fn claim(&mut self, max: usize, buffer: &mut Vec<u8>) -> Result<Option<Block<'s>>> {
        let (origin, first) = (self.origin, self.claimed);
        let count = max.min(self.count() - first);
        if count == 0 {
            return Ok(None);
        }
        self.claimed += count;
        let len = block_len(origin.dense.dtype, count);
        let offset = match &mut self.input {
            Input::Offset(next) => Ok(Some(std::mem::replace(next, *next + len as u64))),
            Input::Decoded(decoded) => decoded.fill(room(buffer, len)).map(|()| None),
            Input::Gathered(gather) => gather.fill(room(buffer, len)).map(|()| None),
        };
        let offset = offset.map_err(|error| origin.place(error))?;
        Ok(Some(Block { origin, first, count, offset }))
    }
}

impl<'s> Origin<'s> {
    fn open(self) -> Result<Input<'s>> {
        let Some(strided) = &self.dense.strided else {
            return match &self.dense.data {
                Data::Range(range) => Ok(Input::Offset(range.start)),
                Data::Decoded(_) => {
                    Decoded::new(self, self.entry.shape().element_count()).map(Input::Decoded)
                }
            };
        };
        let in_memory = match &self.dense.data {
            Data::Range(range) => {
                self.source.slice(range.start, (range.end - range.start) as usize)
            }
            Data::Decoded(_) => None,
        };
        let stored = match in_memory {
            Some(bytes) => bytes.into(),
            None => Decoded::new(self, strided.stored_count)?.into_vec(self.source.len())?.into(),
        };
        Ok(Input::Gathered(Gather::new(self.dense.dtype, &strided.layout, stored)))
    }

    fn place(self, error: Error) -> Error {
        error.in_tensor(self.entry.key()).in_file(self.source.path())
    }
}

impl<'s> Block<'s> {
    /// The block's bytes, if the source has them in memory and in the byte order asked for.
    pub(crate) fn borrow(&self, order: ByteOrder) -> Option<&'s [u8]> {
        let offset = self.offset.filter(|_| !self.needs_swap(order))?;
        self.origin.source.slice(offset, block_len(self.origin.dense.dtype, self.count))
    }

    /// The block's bytes, in the byte order asked for. Unless they can be borrowed, they are the
    /// start of `buffer`.
    pub(crate) fn load<'b>(&self, order: ByteOrder, buffer: &'b mut Vec<u8>) -> Result<&'b [u8]>
    where
        's: 'b,
    {
        if let Some(bytes) = self.borrow(order) {
            return Ok(bytes);
        }
        let Origin { dense, source, .. } = self.origin;
        let len = block_len(dense.dtype, self.count);
        if let Some(offset) = self.offset {
            source.read_at(offset, room(buffer, len)).map_err(|error| self.place(error))?;
        }
        let bytes = &mut buffer[..len];
        if self.needs_swap(order) {
            ndcast_kernels::swap_bytes(dense.dtype, bytes).map_err(Error::casting)?;
        }
        Ok(bytes)
    }

    fn needs_swap(&self, order: ByteOrder) -> bool {
        self.origin.dense.byte_order != order && self.origin.dense.dtype.bits() > 8
    }

    /// Names this block's tensor and file in an error.
    pub(crate) fn place(&self, error: Error) -> Error {
        self.origin.place(error)
    }
}

/// A stream that is held to the length that its header states.
struct Decoded<'s> {
    entry: &'s Entry,
    stream: Stream<'s>,
    len: u64,
    read: u64,
}

impl<'s> Decoded<'s> {
    fn new(origin: Origin<'s>, count: usize) -> Result<Self> {
        let mut decoded = Self {
            entry: origin.entry,
            stream: origin.dense.data.open(origin.source)?,
            len: entry::storage_len(origin.dense.dtype, count)?,
            read: 0,
        };
        // With no elements to read, this is the only chance to see the stream's end.
        decoded.fill(&mut [])?;
        Ok(decoded)
    }

    fn fill(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let len = self.stream.read(buffer).map_err(Error::reading)?;
            if len == 0 {
                return Err(wrong_len(self.entry, self.len, self.read));
            }
            self.read += len as u64;
            buffer = &mut buffer[len..];
        }
        if self.read == self.len && self.stream.read(&mut [0]).map_err(Error::reading)? > 0 {
            let len = self.len;
            return Err(Error::malformed(format_args!(
                "the data is longer than the {len} bytes stated"
            )));
        }
        Ok(())
    }

    /// Reads everything. Past `stored_len`, which is known to be there, memory grows as the bytes
    /// arrive and not on the word of the header.
    fn into_vec(mut self, stored_len: u64) -> Result<Vec<u8>> {
        let reserve = |bytes: &mut Vec<u8>, len: u64| {
            let reserved = bytes.try_reserve(len.try_into().unwrap_or(usize::MAX));
            reserved.map_err(|error| Error::io("hold the tensor in memory", error.into()))
        };
        let mut bytes = Vec::new();
        reserve(&mut bytes, self.len.min(stored_len))?;
        while self.read < self.len {
            let (start, len) = (bytes.len(), (self.len - self.read).min(BLOCK_LEN as u64));
            reserve(&mut bytes, len)?;
            bytes.resize(start + len as usize, 0);
            self.fill(&mut bytes[start..])?;
        }
        Ok(bytes)
    }
}
