//! Some of another producer's elements, in another order.
//!
//! A few rows of a transposed tensor are a few columns of what is below it, and so a great many short
//! runs. Such a view keeps a band: many rows that are gathered at once, from which its blocks are made.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::Losses;
use ndcast_shape::Layout;
use ndcast_tensor::TensorView;

use super::band::Band;
use crate::cast::Cast;
use crate::error::Result;
use crate::pool::{Pool, byte_len};
use crate::producer::{BLOCK_SIZE, Block, Producer};
use crate::tiles::{self, tiles};

/// The size in bytes of a block of a transposed tensor. It needs many rows to fill its cache lines.
const TRANSPOSED_BLOCK_SIZE: usize = 4 << 20;
/// A block whose stored runs have this many bytes needs no band.
const LONG_ENOUGH: usize = 512;
/// A band grows until its runs have this many bytes, or it has this many in all.
const LONG_RUN: usize = 8 << 10;
const LARGEST_BAND: usize = 80 << 20;

pub(crate) struct Viewed<'s> {
    /// Its elements have 8 bits or more, and it makes them in any order.
    inner: Box<dyn Producer + 's>,
    layout: Layout,
    /// To 8 bits or more.
    cast: Cast,
    block_size: usize,
    bands: Option<Bands>,
}

struct Bands {
    /// How many of the view's elements each has.
    len: usize,
    threads: usize,
    current: RwLock<Current>,
}

#[derive(Default)]
struct Current {
    index: Option<usize>,
    band: Band,
    bytes: Vec<u8>,
    /// The bands whose losses have been counted. A thread that was held up may need one again.
    counted: BTreeSet<usize>,
}

impl<'s> Viewed<'s> {
    /// `in_blocks` says that `inner` is stored, and that the view will be read a whole block at a time.
    pub(crate) fn new(
        inner: Box<dyn Producer + 's>,
        layout: &Layout,
        cast: Cast,
        in_blocks: bool,
        threads: usize,
    ) -> Self {
        let layout = layout.merge_axes();
        let stride = |stride: &isize| stride.unsigned_abs();
        let strides = layout
            .strides()
            .iter()
            .zip(layout.shape().extents())
            .filter(|&(&it, &extent)| it != 0 && extent > 1);
        let strides: Vec<_> = strides.map(|(it, _)| stride(it)).collect();
        let is_transposed = strides.iter().min() != strides.last();
        let block_size = if is_transposed { TRANSPOSED_BLOCK_SIZE } else { BLOCK_SIZE };
        let mut view = Self { inner, layout, cast, block_size, bands: None };
        if is_transposed && view.inner.as_slice().is_none() {
            let len = view.band_len(in_blocks);
            view.bands = len.map(|len| Bands { len, threads, current: RwLock::default() });
        }
        view
    }

    fn band_len(&self, in_blocks: bool) -> Option<usize> {
        let (size, total, block) =
            (byte_len(self.cast.from(), 1), self.element_count(), self.block_len());
        let run_size = |len: usize| Band::new(&self.layout, 0..len.min(total)).run_len() * size;
        if in_blocks && (total <= block || run_size(block) >= LONG_ENOUGH) {
            return None;
        }
        let most = (LARGEST_BAND / size / block).max(1);
        let is_enough =
            |&blocks: &usize| blocks * block >= total || run_size(blocks * block) >= LONG_RUN;
        Some((1..most).find(is_enough).unwrap_or(most) * block)
    }

    /// Reorders and casts tiles into `target`. The first starts at element `first` of the view.
    fn reorder(
        &self,
        (bytes, byte_order): (&[u8], ByteOrder),
        tiles: impl Iterator<Item = (usize, Layout)>,
        first: usize,
        target: &mut [u8],
    ) -> Result<Losses> {
        let (from, to) = (self.cast.from(), self.cast.to());
        let (mut losses, mut done) = (Losses::default(), 0);
        for (start, tile) in tiles {
            let count = tile.shape().element_count();
            let view = TensorView::new(from, tile, &bytes[byte_len(from, start)..])?
                .with_byte_order(byte_order);
            let target = &mut target[byte_len(to, done)..][..byte_len(to, count)];
            losses += self
                .cast
                .apply_to_view(&view, target)
                .map_err(|error| error.offset_by(first + done))?;
            done += count;
        }
        Ok(losses)
    }

    /// Makes a `range` of elements that lies within one band.
    fn read_band(
        &self,
        bands: &Bands,
        range: Range<usize>,
        target: &mut [u8],
        pool: &Pool,
    ) -> Result<Losses> {
        let (index, mut losses) = (range.start / bands.len, Losses::default());
        loop {
            let current = bands.current.read().unwrap_or_else(PoisonError::into_inner);
            if current.index == Some(index) {
                let (bytes, tiles) =
                    ((&*current.bytes, ByteOrder::NATIVE), current.band.tiles(range.clone()));
                return Ok(losses + self.reorder(bytes, tiles, range.start, target)?);
            }
            drop(current);

            let current = &mut *bands.current.write().unwrap_or_else(PoisonError::into_inner);
            if current.index != Some(index) {
                let start = index * bands.len;
                current.index = None;
                current.band =
                    Band::new(&self.layout, start..self.element_count().min(start + bands.len));
                let size = byte_len(self.cast.from(), current.band.len);
                if current.bytes.len() < size {
                    current.bytes = vec![0; size];
                }
                let lost =
                    current.band.fill(&*self.inner, &mut current.bytes, bands.threads, pool)?;
                losses += if current.counted.insert(index) { lost } else { Losses::default() };
                current.index = Some(index);
            }
        }
    }
}

impl Producer for Viewed<'_> {
    fn dtype(&self) -> DType {
        self.cast.to()
    }

    fn element_count(&self) -> usize {
        self.layout.shape().element_count()
    }

    fn block_len(&self) -> usize {
        let widest = byte_len(self.cast.from(), 1).max(byte_len(self.cast.to(), 1));
        tiles::block_len(&self.layout, self.block_size / widest)
    }

    fn block_size(&self) -> usize {
        self.block_size
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let (from, to) = (self.cast.from(), self.cast.to());
        let (mut target, mut losses) = (pool.take(byte_len(to, range.len())), Losses::default());
        if let Some(all) = self.inner.as_slice() {
            let tiles = tiles(&self.layout, range.clone()).map(|tile| (0, tile));
            losses = self.reorder(all, tiles, range.start, &mut target)?;
        } else if let Some(bands) = &self.bands {
            let mut start = range.start;
            while start < range.end {
                let end = range.end.min((start / bands.len + 1) * bands.len);
                losses += self.read_band(
                    bands,
                    start..end,
                    &mut target[byte_len(to, start - range.start)..],
                    pool,
                )?;
                start = end;
            }
        } else {
            let band = Band::new(&self.layout, range.clone());
            let mut bytes = pool.take(byte_len(from, band.len));
            losses = band.fill(&*self.inner, &mut bytes, 1, pool)?;
            if self.cast.keeps_bytes() && band.is_in_order() {
                return Ok(Block::native(bytes, losses));
            }
            losses += self.reorder(
                (&bytes, ByteOrder::NATIVE),
                band.tiles(range.clone()),
                range.start,
                &mut target,
            )?;
        }
        Ok(Block::native(target, losses))
    }

    fn covers(&self, len: usize, gap: usize) -> bool {
        // A block has a cost of its own, but only a copy has no losses to miscount.
        (self.cast.keeps_bytes() || len < 64) && gap <= 16 << 10
    }

    fn check_unchanged(&self) -> Result<()> {
        self.inner.check_unchanged()
    }
}
