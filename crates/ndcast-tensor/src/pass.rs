//! One pass over a source, on one thread, by tiles or by runs.

use ndcast_dtype::DType;
use ndcast_kernels::internal::{Mode, Unfilled};
use ndcast_kernels::{Caster, Error, Losses};
use ndcast_shape::Layout;

use crate::TensorView;
use crate::runs::{BLOCK, Runs};
use crate::source::{ViewBytes, byte_range};
use crate::tiles::Tiles;
use crate::view::is_packed;

/// A source and a cast, whose lengths and dtypes have been checked.
///
/// A *walk* is the source's layout rearranged for traversal: its axes are merged, and visiting it
/// in C order gives the elements in the target's order.
pub(crate) struct Pass<'a> {
    pub(crate) source: ViewBytes<'a>,
    caster: Caster,
    mode: Mode,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(caster: Caster, mode: Mode, view: &TensorView<'a>) -> Self {
        Self { source: ViewBytes::new(view), caster, mode }
    }

    pub(crate) fn target(&self) -> DType {
        self.caster.target()
    }

    /// Casts the elements of a walk. An error may name any bad element, and its index is not
    /// meaningful: use [`first_refusal`](Self::first_refusal) for that.
    pub(crate) fn run(&self, walk: &Layout, mut dst: Unfilled<'_>) -> Result<Losses, Error> {
        let mut losses = Losses::default();
        if let Some(tiles) = Tiles::of(walk, self) {
            return tiles.run(dst);
        }
        Runs::new(self.source, walk).for_each(
            usize::MAX,
            is_packed(self.target()),
            |src, _, count| {
                losses += self.cast(src, &mut dst, count)?;
                Ok(())
            },
        )?;
        Ok(losses)
    }

    /// The error for the first bad element of a layout in C order, with its index.
    #[cold]
    pub(crate) fn first_refusal(&self, layout: &Layout) -> Option<Error> {
        let mut sink = vec![0; byte_range(self.target(), 0, BLOCK).end];
        let found = Runs::new(self.source, &layout.merge_axes()).for_each(
            BLOCK,
            false,
            |src, first, count| {
                self.cast(src, &mut Unfilled::new(self.target(), &mut sink), count)
                    .map(drop)
                    .map_err(|error| error.offset_by(first))
            },
        );
        found.err()
    }

    /// Casts `count` adjacent elements in native byte order to the front of `dst`.
    pub(crate) fn cast(
        &self,
        src: &[u8],
        dst: &mut Unfilled<'_>,
        count: usize,
    ) -> Result<Losses, Error> {
        dst.cast(&self.caster, self.mode, src, count)
    }
}
