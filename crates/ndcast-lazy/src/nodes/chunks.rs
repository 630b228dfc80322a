//! Several producers' elements, each of which fills a box within one tensor.

use std::ops::Range;

use ndcast_dtype::DType;
use ndcast_kernels::Losses;
use ndcast_shape::{Layout, Order};

use crate::error::Result;
use crate::pool::{Pool, byte_len};
use crate::producer::{Block, Producer};

pub(crate) struct Assembled<'s> {
    /// Each with the positions of its elements in the whole. None is empty.
    pub(crate) chunks: Vec<(&'s Layout, Box<dyn Producer + 's>)>,
    /// It has 8 bits or more.
    pub(crate) dtype: DType,
    pub(crate) count: usize,
}

/// The position in the whole of a chunk's element.
fn position(place: &Layout, mut element: usize) -> usize {
    let mut position = place.span().start;
    for (&extent, &stride) in place.shape().extents().iter().zip(place.strides()).rev() {
        position += element % extent * stride.unsigned_abs();
        element /= extent;
    }
    position
}

/// How many of a chunk's elements lie before a position. They are in the same order as in the whole.
fn count_before(place: &Layout, end: usize) -> usize {
    let (mut low, mut high) = (0, place.shape().element_count());
    while low < high {
        let middle = low.midpoint(high);
        (low, high) =
            if position(place, middle) < end { (middle + 1, high) } else { (low, middle) };
    }
    low
}

/// How many of a chunk's elements at a time are neighbours in the whole.
fn run_len(place: &Layout) -> usize {
    let axes = place.shape().extents().iter().zip(place.strides()).rev();
    axes.fold(
        1,
        |len, (extent, stride)| if stride.unsigned_abs() == len { len * extent } else { len },
    )
}

impl Producer for Assembled<'_> {
    fn dtype(&self) -> DType {
        self.dtype
    }

    fn element_count(&self) -> usize {
        self.count
    }

    fn is_sequential(&self) -> bool {
        self.chunks.iter().any(|(_, chunk)| chunk.is_sequential())
    }

    fn block<'p>(&'p self, range: Range<usize>, pool: &'p Pool) -> Result<Block<'p>> {
        let (size, mut all) = (byte_len(self.dtype, 1), None);
        for (place, chunk) in &self.chunks {
            let span = place.span();
            if span.end <= range.start || range.end <= span.start {
                continue;
            }
            if place.is_contiguous(Order::C) && span.start <= range.start && range.end <= span.end {
                return chunk.block(range.start - span.start..range.end - span.start, pool);
            }
            let own = count_before(place, range.start)..count_before(place, range.end);
            if own.is_empty() {
                continue;
            }
            let all = all.get_or_insert_with(|| pool.take(range.len() * size));
            let bytes = chunk.block(own.clone(), pool)?.into_native(self.dtype, pool)?;
            let (run_len, mut at) = (run_len(place), own.start);
            while at < own.end {
                let len = (run_len - at % run_len).min(own.end - at);
                all[(position(place, at) - range.start) * size..][..len * size]
                    .copy_from_slice(&bytes[(at - own.start) * size..][..len * size]);
                at += len;
            }
        }
        Ok(Block::native(all.unwrap_or_else(|| pool.take(0)), Losses::default()))
    }

    fn check_unchanged(&self) -> Result<()> {
        self.chunks.iter().try_for_each(|(_, chunk)| chunk.check_unchanged())
    }
}
