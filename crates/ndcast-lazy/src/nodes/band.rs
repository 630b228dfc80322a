//! The elements below a stretch of a view, gathered into memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use ndcast_kernels::Losses;
use ndcast_shape::{Layout, Order};

use crate::error::Result;
use crate::pool::{Pool, byte_len, lock};
use crate::producer::{BLOCK_SIZE, Producer};
use crate::tiles::{Runs, tiles};

/// Where a stretch of a view's elements are, once the runs that hold them have been put end to end.
#[derive(Default)]
pub(super) struct Band {
    pieces: Vec<Piece>,
    /// The number of elements in all the runs.
    pub(super) len: usize,
}

struct Piece {
    /// Which of the view's elements it has.
    range: Range<usize>,
    runs: Runs,
    /// The position of its first run in the band, and where its elements are from there on.
    start: usize,
    packed: Layout,
}

impl Band {
    pub(super) fn new(layout: &Layout, range: Range<usize>) -> Self {
        let (mut band, mut first) = (Self::default(), range.start);
        for tile in tiles(layout, range) {
            let ((runs, packed), end) = (Runs::of(&tile), first + tile.shape().element_count());
            let start = band.len;
            band.len += runs.element_count();
            band.pieces.push(Piece { range: first..end, runs, start, packed });
            first = end;
        }
        band
    }

    /// The length of the runs of its first piece.
    pub(super) fn run_len(&self) -> usize {
        self.pieces.first().map_or(0, |piece| piece.runs.len)
    }

    /// Whether the runs, end to end, are the view's elements as they are.
    pub(super) fn is_in_order(&self) -> bool {
        self.pieces.iter().all(|piece| piece.packed.is_contiguous(Order::C))
    }

    /// Gathers the runs into `bytes`, on up to so many `threads`.
    pub(super) fn fill(
        &self,
        inner: &dyn Producer,
        bytes: &mut [u8],
        threads: usize,
        pool: &Pool,
    ) -> Result<Losses> {
        let (size, mut losses) = (byte_len(inner.dtype(), 1), Losses::default());
        for Piece { runs, start, .. } in &self.pieces {
            let mut bytes = &mut bytes[start * size..][..runs.element_count() * size];
            if threads == 1 || bytes.len() < 2 * BLOCK_SIZE {
                losses += inner.gather(runs, bytes, pool)?;
                continue;
            }
            let shares = runs.share(threads).map(|(_, part)| {
                (
                    bytes.split_off_mut(..part.element_count() * size).expect("the parts fill it"),
                    part,
                )
            });
            let shares = Mutex::new(shares.enumerate().collect::<Vec<_>>());
            let results = Mutex::new(BTreeMap::new());
            let work = |pool: &Pool| {
                for (at, (bytes, part)) in std::iter::from_fn(|| lock(&shares).pop()) {
                    let result = inner.gather(&part, bytes, pool);
                    lock(&results).insert(at, result);
                }
            };
            thread::scope(|scope| {
                for _ in 1..threads {
                    // Where there are no threads to be had, the caller's does all the work.
                    let _ = thread::Builder::new().spawn_scoped(scope, || work(&Pool::default()));
                }
                work(pool);
            });
            losses += std::mem::take(&mut *lock(&results)).into_values().sum::<Result<Losses>>()?;
        }
        Ok(losses)
    }

    /// The tiles that hold a `range` of the view's elements, each with the position that it counts from.
    pub(super) fn tiles(&self, range: Range<usize>) -> impl Iterator<Item = (usize, Layout)> {
        self.pieces.iter().flat_map(move |piece| {
            let within =
                |at: usize| at.clamp(piece.range.start, piece.range.end) - piece.range.start;
            tiles(&piece.packed, within(range.start)..within(range.end))
                .map(|tile| (piece.start, tile))
        })
    }
}
