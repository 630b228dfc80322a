//! Reading a walk from first to last, as runs of adjacent elements.

use ndcast_kernels::Error;
use ndcast_shape::Layout;

use crate::source::{StagingBuffer, ViewBytes, byte_range};

/// How many scattered elements are gathered for one call of a kernel. It is even.
pub(crate) const BLOCK: usize = 2048;

/// Rows shorter than this are cheaper to gather than to cast one by one.
const SHORTEST_IN_PLACE: usize = 64;

/// A walk as rows along its last axis.
pub(crate) struct Runs<'a> {
    source: ViewBytes<'a>,
    row_starts: Layout,
    row_len: usize,
    stride: isize,
}

impl<'a> Runs<'a> {
    pub(crate) fn new(source: ViewBytes<'a>, walk: &Layout) -> Self {
        let last = walk.shape().extents().last().zip(walk.strides().last());
        let (&row_len, &stride) = last.unwrap_or((&1, &1));
        // A scalar is one row of one element, and an empty walk has no rows.
        let row_starts = walk.select(-1, 0).unwrap_or_else(|_| walk.clone());
        Self { source, row_starts, row_len, stride }
    }

    /// Calls `visit(bytes, index of the first, count)` for each run, in native byte order: in place
    /// where it can, and otherwise gathered.
    ///
    /// No run is longer than `longest`, which is at least `BLOCK`. With `even`, every run starts at
    /// an even index.
    pub(crate) fn for_each(
        &self,
        longest: usize,
        even: bool,
        mut visit: impl FnMut(&[u8], usize, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (source, size) = (self.source, self.source.size());
        let mut rows = self.row_starts.positions();
        let total = rows.len() * self.row_len;
        let one_row = rows.len() == 1;
        let in_place =
            self.stride == 1 && !source.swapped && (one_row || self.row_len >= SHORTEST_IN_PLACE);
        // With a four-bit target, two rows of odd length would share a byte.
        let in_place = in_place && (one_row || !even || self.row_len.is_multiple_of(2));

        if in_place {
            for (row, start) in rows.enumerate() {
                for done in (0..self.row_len).step_by(longest) {
                    let count = longest.min(self.row_len - done);
                    let bytes = &source.bytes[byte_range(source.dtype, start + done, count)];
                    visit(bytes, row * self.row_len + done, count)?;
                }
            }
            return Ok(());
        }

        let mut stage = StagingBuffer::EMPTY;
        let (mut position, mut left_in_row) = (0, 0);
        for first in (0..total).step_by(BLOCK) {
            let count = BLOCK.min(total - first);
            let block = stage.take(count * size);
            let mut filled = 0;
            while filled < count {
                if left_in_row == 0 {
                    position = rows.next().expect("the rows hold every element");
                    left_in_row = self.row_len;
                }
                let taken = left_in_row.min(count - filled);
                source.gather(position, self.stride, &mut block[filled * size..][..taken * size]);
                position =
                    position.wrapping_add_signed(self.stride.wrapping_mul(taken.cast_signed()));
                left_in_row -= taken;
                filled += taken;
            }
            source.make_native(block)?;
            visit(block, first, count)?;
        }
        Ok(())
    }
}
