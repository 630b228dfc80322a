//! Casts of the arrays that a `TensorView` cannot describe: four-bit elements that take a byte each,
//! strides that are no multiple of the item size, and a byte-swapped target.
//!
//! Each block is gathered as bytes into a small buffer, cast, and scattered as bytes.

use ndcast::dtype::ByteOrder;
use ndcast::kernels::swap_bytes;
use ndcast::shape::Layout;
use ndcast::tensor::{Error, Tensor, TensorView, TensorViewMut};
use ndcast::{Caster, DType};

use crate::array::Elements;

/// The most elements in a block.
const BLOCK: usize = 32 << 10;

pub(crate) fn run(
    caster: Caster,
    (source, src): (&Elements, &[u8]),
    (target, dst): (&Elements, &mut [u8]),
) -> Result<(), Error> {
    let layouts = [source.byte_layout()?, target.byte_layout()?];
    let mut stages = Stages {
        caster,
        byte_orders: [source.byte_order, target.byte_order],
        src: TensorView::new(DType::U8, layouts[0].clone(), src)?,
        dst: TensorViewMut::new(DType::U8, layouts[1].clone(), dst)?,
        done: 0,
    };
    stages.cast(layouts)
}

struct Stages<'a> {
    caster: Caster,
    byte_orders: [ByteOrder; 2],
    src: TensorView<'a>,
    dst: TensorViewMut<'a>,
    /// How many elements have been cast.
    done: usize,
}

impl Stages<'_> {
    /// Casts the part that has these layouts in bytes, by halving it in C order.
    fn cast(&mut self, [from, to]: [Layout; 2]) -> Result<(), Error> {
        let extents = &from.shape().extents()[..from.shape().rank() - 1];
        let count = if from.shape().is_empty() { 0 } else { extents.iter().product() };
        match (0..).zip(extents).find(|&(_, &extent)| extent > 1) {
            Some((axis, &extent)) if count > BLOCK => {
                for half in [0..extent / 2, extent / 2..extent] {
                    self.cast([from.narrow(axis, half.clone())?, to.narrow(axis, half)?])?;
                }
                Ok(())
            }
            _ => self.cast_block(from, to, count),
        }
    }

    fn cast_block(&mut self, from: Layout, to: Layout, count: usize) -> Result<(), Error> {
        let (source, target) = (self.caster.source(), self.caster.target());
        // A cast to `u4` wraps, and so packs the low half of each byte.
        let mut gathered = self.src.with_layout(from)?.cast(unit(source))?;
        if self.byte_orders[0] != ByteOrder::NATIVE {
            swap_bytes(source, gathered.bytes_mut())?;
        }
        let mut result = Tensor::zeros(unit(target), to.shape().clone())?;
        let cast = self.caster.run(gathered.bytes(), result.bytes_mut(), count);
        cast.map_err(|error| error.offset_by(self.done))?;
        if self.byte_orders[1] != ByteOrder::NATIVE {
            swap_bytes(target, result.bytes_mut())?;
        }
        self.done += count;
        self.dst.with_layout(to)?.cast_from(&result.view())
    }
}

/// What one of Python's bytes holds of an element.
fn unit(dtype: DType) -> DType {
    if dtype.bits() < 8 { DType::U4 } else { DType::U8 }
}
