//! Putting strided elements in C order, a tile at a time.

use std::borrow::Cow;

use ndcast_dtype::DType;
use ndcast_kernels::Caster;
use ndcast_shape::{Layout, Shape};
use ndcast_tensor::{TensorCaster, TensorView};

use crate::elements::{block_len, room};
use crate::error::{Error, ErrorKind, Result};

/// The most bytes that are reordered at once. A transposition reads a short run for each of a
/// tile's columns, so a tile needs many rows to use whole cache lines.
const TILE_LEN: usize = 8 << 20;

/// Holds all the stored elements of a tensor, and hands them out in C order.
pub(crate) struct Gather<'s> {
    dtype: DType,
    layout: &'s Layout,
    stored: Cow<'s, [u8]>,
    /// How many elements have been reordered so far.
    done: usize,
    tile: Vec<u8>,
    /// The part of the tile that has not been handed out.
    fresh: std::ops::Range<usize>,
}

impl<'s> Gather<'s> {
    pub(crate) fn new(dtype: DType, layout: &'s Layout, stored: Cow<'s, [u8]>) -> Self {
        Self { dtype, layout, stored, done: 0, tile: Vec::new(), fresh: 0..0 }
    }

    /// Fills `buffer` with the next elements. The caller asks for no more than there are.
    pub(crate) fn fill(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            if self.fresh.is_empty() {
                self.reorder().map_err(|error| {
                    Error::new(ErrorKind::Unsupported, "cannot reorder the elements")
                        .caused_by(error)
                })?;
            }
            let len = buffer.len().min(self.fresh.len());
            let (now, later) = buffer.split_at_mut(len);
            now.copy_from_slice(&self.tile[self.fresh.start..][..len]);
            self.fresh.start += len;
            buffer = later;
        }
        Ok(())
    }

    fn reorder(&mut self) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        let layout = self.next_tile()?;
        let count = layout.shape().element_count();
        let tile = room(&mut self.tile, block_len(self.dtype, count));
        let view = TensorView::new(self.dtype, layout, &self.stored)?;
        TensorCaster::new(Caster::new(self.dtype, self.dtype)?).run(&view, tile)?;
        self.fresh = 0..tile.len();
        self.done += count;
        Ok(())
    }

    /// The largest box that starts at the next element, is one run in C order, and fits a tile:
    /// the whole of the last axes, and a stretch of the one before them.
    fn next_tile(&self) -> Result<Layout, ndcast_shape::Error> {
        let (extents, strides) = (self.layout.shape().extents(), self.layout.strides());
        let mut index = vec![0; extents.len()];
        let mut rest = self.done;
        for (index, &extent) in index.iter_mut().zip(extents).rev() {
            (*index, rest) = (rest % extent, rest / extent);
        }

        let mut room = TILE_LEN / block_len(self.dtype, 1);
        let mut tile = vec![1; extents.len()];
        for axis in (0..extents.len()).rev() {
            tile[axis] = room.min(extents[axis] - index[axis]);
            if tile[axis] < extents[axis] {
                break;
            }
            room /= extents[axis];
        }
        Layout::new(Shape::new(tile)?, strides, self.layout.position(&index)?)
    }
}
