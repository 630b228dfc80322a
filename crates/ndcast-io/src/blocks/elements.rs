//! An entry's elements in C order, however they are stored.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Mutex;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_shape::Layout;
use ndcast_tensor::TensorView;

use super::sequential::Sequential;
use super::strided::{self, Runs, STRIDED_BLOCK_LEN};
use super::{BLOCK_LEN, Block, Bytes, Cast, Pool, Producer, byte_len, count_in, lock};
use crate::bytes::{Poll, Source};
use crate::error::{Error, Result};
use crate::index::{self, Dense, Entry};

/// Strided data is read from its file run by run, unless the runs have fewer bytes than this. Then
/// a system call for each would cost too much, and the data is loaded whole.
const SHORTEST_RUN: usize = 64;
/// A view that uses less than this share of the data is never loaded whole.
const SPARSE: usize = 4;

/// The elements of one entry, through a cast.
pub(crate) struct Elements<'s> {
    entry: &'s Entry,
    source: &'s Source<'s>,
    dense: &'s Dense,
    /// Absent where the stored elements are the ones wanted, in order.
    layout: Option<Layout>,
    cast: Cast,
    stored: Stored<'s>,
}

enum Stored<'s> {
    Memory(Cow<'s, [u8]>),
    /// Read at an offset, as they are needed.
    File,
    Sequential(Mutex<Sequential<'s>>),
}

impl<'s> Elements<'s> {
    /// Prepares to read an entry, or a `view` made from [its layout](Entry::layout). `poll` is
    /// called if that takes long.
    pub(crate) fn open(
        entry: &'s Entry,
        source: &'s Source<'s>,
        view: Option<&Layout>,
        cast: Cast,
        poll: &mut Poll<'_>,
    ) -> Result<Self> {
        let dense = entry.as_dense().map_err(|error| error.in_file(source.path()))?;
        let layout =
            view.or(dense.strided.as_ref().map(|strided| &strided.layout)).map(Layout::merge_axes);
        let mut elements = Self { entry, source, dense, layout, cast, stored: Stored::File };
        elements.stored = elements.find_stored(poll).map_err(|error| elements.place(error))?;
        Ok(elements)
    }

    fn find_stored(&self, poll: &mut Poll<'_>) -> Result<Stored<'s>> {
        let Self { entry, source, dense, .. } = *self;
        let len = index::storage_len(dense.dtype, entry.stored_count())?;
        if self.layout.is_some() || dense.data.shares_storage() {
            let used = index::storage_len(dense.dtype, self.element_count())?;
            dense.data.prepare(len.saturating_sub(used), source, poll)?;
        }
        let place = dense.data.offset().zip(usize::try_from(len).ok());
        if let Some(bytes) = place.and_then(|(start, len)| source.slice(start, len)) {
            return Ok(Stored::Memory(bytes.into()));
        }
        let is_sparse = entry.stored_count() / SPARSE > self.element_count();
        if dense.data.is_seekable() && (is_sparse || self.has_long_runs()) {
            return Ok(Stored::File);
        }
        let sequential = Sequential::new(entry, dense.data.open(source)?, len)?;
        Ok(match self.layout {
            None => Stored::Sequential(Mutex::new(sequential)),
            Some(_) => Stored::Memory(sequential.into_vec(source.len(), poll)?.into()),
        })
    }

    fn has_long_runs(&self) -> bool {
        let first_block = 0..self.block_count().min(self.element_count());
        let tile =
            self.layout.as_ref().and_then(|layout| strided::tiles(layout, first_block).next());
        tile.map(|tile| Runs::of(&tile))
            .is_none_or(|runs| byte_len(self.dense.dtype, runs.len) >= SHORTEST_RUN)
    }

    /// Names this tensor and its file in an error.
    fn place(&self, error: Error) -> Error {
        error.in_tensor(self.entry.key()).in_file(self.source.path())
    }

    /// The offset in bytes of a stored element.
    fn offset_of(&self, position: usize) -> u64 {
        self.dense.dtype.storage_len_u64(position as u64).expect("the element is stored")
    }

    fn read_contiguous<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let (offset, len) = (self.offset_of(range.start), byte_len(self.dense.dtype, range.len()));
        let fill = |read: &dyn Fn(&mut [u8]) -> Result<()>| {
            let mut buffer = pool.take(len);
            read(&mut buffer).map(|()| Bytes::from(buffer))
        };
        let bytes = match &self.stored {
            Stored::Memory(bytes) => Bytes::Borrowed(&bytes[offset as usize..][..len]),
            Stored::File => fill(&|buffer| self.dense.data.read_at(self.source, offset, buffer))?,
            Stored::Sequential(reader) => fill(&|buffer| lock(reader).read_at(offset, buffer))?,
        };
        let block = Block { bytes, byte_order: self.dense.byte_order, losses: Losses::default() };
        self.cast.apply(block, range, pool)
    }

    fn read_strided<'p>(
        &self,
        layout: &Layout,
        range: Range<usize>,
        cast: Cast,
        pool: &'p Pool,
    ) -> Result<Block<'p>> {
        let mut target = pool.take(byte_len(cast.to(), range.len()));
        let (mut losses, mut done) = (Losses::default(), 0);
        for tile in strided::tiles(layout, range.clone()) {
            let count = tile.shape().element_count();
            let (tile, bytes) = self.load(tile, pool)?;
            let view = TensorView::new(cast.from(), tile, &bytes).map_err(Error::reordering)?;
            let view = view.with_byte_order(self.dense.byte_order);
            let part = byte_len(cast.to(), done)..byte_len(cast.to(), done + count);
            losses += cast.apply_to_view(&view, range.start + done, &mut target[part])?;
            done += count;
        }
        Ok(Block { bytes: target.into(), byte_order: ByteOrder::NATIVE, losses })
    }

    /// Bytes that hold a tile, and its layout in them.
    fn load<'p>(&'p self, tile: Layout, pool: &'p Pool) -> Result<(Layout, Bytes<'p>)> {
        match &self.stored {
            Stored::Memory(bytes) => return Ok((tile, Bytes::Borrowed(bytes))),
            Stored::File => {}
            Stored::Sequential(_) => {
                unreachable!("strided data that is sequential is loaded whole")
            }
        }
        let runs = Runs::of(&tile);
        let run_len = byte_len(self.dense.dtype, runs.len);
        let mut buffer = pool.take(runs.count() * run_len);
        for (run, position) in buffer.chunks_exact_mut(run_len).zip(runs.starts.positions()) {
            self.dense.data.read_at(self.source, self.offset_of(position), run)?;
        }
        Ok((runs.packed, buffer.into()))
    }
}

impl Producer for Elements<'_> {
    fn dtype(&self) -> DType {
        self.cast.to()
    }

    fn element_count(&self) -> usize {
        self.layout.as_ref().map_or(self.entry.shape(), Layout::shape).element_count()
    }

    fn block_count(&self) -> usize {
        let count = count_in(self.block_len(), [self.cast.from(), self.cast.to()]);
        self.layout.as_ref().map_or(count, |layout| strided::block_count(layout, count))
    }

    fn block_len(&self) -> usize {
        if self.layout.is_some() { STRIDED_BLOCK_LEN } else { BLOCK_LEN }
    }

    fn is_sequential(&self) -> bool {
        matches!(self.stored, Stored::Sequential(_))
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        match &self.layout {
            None => self.read_contiguous(range, pool),
            // Two tiles can meet inside a byte of 4-bit elements, so the cast comes afterwards.
            Some(layout) if self.cast.to().bits() < 8 => self
                .read_strided(layout, range.clone(), Cast::copy(self.cast.from()), pool)
                .and_then(|block| self.cast.apply(block, range, pool)),
            Some(layout) => self.read_strided(layout, range, self.cast, pool),
        }
        .map_err(|error| self.place(error))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.source.check_unchanged()
    }
}
