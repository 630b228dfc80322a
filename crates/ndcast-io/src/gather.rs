//! Putting strided elements in C order.

use std::borrow::Cow;

use ndcast_dtype::DType;
use ndcast_shape::{Layout, Positions};

use crate::error::Result;

pub(crate) struct Gather<'s> {
    width: usize,
    stored: Cow<'s, [u8]>,
    positions: Positions<'s>,
}

impl<'s> Gather<'s> {
    pub(crate) fn new(dtype: DType, layout: &'s Layout, stored: Cow<'s, [u8]>) -> Self {
        let (width, positions) = (dtype.bits() as usize / 8, layout.positions());
        Self {
            width,
            stored,
            positions,
        }
    }

    pub(crate) fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        for (element, position) in buffer.chunks_exact_mut(self.width).zip(&mut self.positions) {
            element.copy_from_slice(&self.stored[position * self.width..][..self.width]);
        }
        Ok(())
    }
}
