//! Which scale covers which elements.

use crate::error::{Cause, Error};

/// How scales cover a tensor in C order. The scales are in C order too.
///
/// A negative axis counts from the last. Blocks at the far edges may be short.
///
/// To work on a slab of rows, make the grid of the slab's
/// shape and pass the slab's scales. The slab must start at the top of a block, or lie within one.
///
/// ```
/// use ndcast_quant::Grid;
///
/// let grid = Grid::blocks(&[300, 256], [128, 128])?;
/// assert_eq!((grid.element_count(), grid.scale_count()), (76_800, 6));
/// # Ok::<(), ndcast_quant::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// Planes, rows and columns. Neighbours are merged where possible, to make the rows long.
    pub(crate) axes: [Axis; 3],
    scale_count: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Axis {
    pub(crate) len: usize,
    /// How many indexes share a scale. It is at least 1.
    pub(crate) block: usize,
}

impl Axis {
    const ONE: Self = Self { len: 1, block: 1 };

    fn whole(len: usize) -> Self {
        Self { len, block: len.max(1) }
    }

    fn each(len: usize) -> Self {
        Self { len, block: 1 }
    }

    fn blocked(len: usize, block: usize) -> Result<Self, Error> {
        if block == 0 {
            return Err(Error(Cause::Shape("a block of scales cannot have a side of 0")));
        }
        Ok(Self { len, block: block.min(len.max(1)) })
    }

    pub(crate) fn blocks(self) -> usize {
        self.len.div_ceil(self.block)
    }

    /// The one axis that covers elements as this one and `inner` do, if there is one.
    fn merge(self, inner: Self) -> Option<Self> {
        let len = self.len * inner.len;
        if inner.block == inner.len {
            Some(Self { len, block: self.block * inner.len })
        } else if self.len == 1 || (self.block == 1 && inner.len.is_multiple_of(inner.block)) {
            Some(Self { len, block: inner.block })
        } else {
            None
        }
    }
}

impl Grid {
    /// One scale for the whole tensor.
    ///
    /// # Errors
    ///
    /// If the shape has more elements than a `usize` can count.
    pub fn tensor(shape: &[usize]) -> Result<Self, Error> {
        Ok(Self::new([Axis::ONE, Axis::ONE, Axis::whole(product(shape)?)], 1))
    }

    /// One scale for each index along `axis`. For a matrix, axis 0 gives each row a scale.
    ///
    /// # Errors
    ///
    /// If there is no such axis, or the shape is too large.
    pub fn axis(shape: &[usize], axis: isize) -> Result<Self, Error> {
        let [outer, len, inner] = around(shape, axis)?;
        Ok(Self::new([Axis::whole(outer), Axis::each(len), Axis::whole(inner)], len))
    }

    /// One scale for each `len` neighbours along `axis`, which is usually the last. The scales have
    /// the tensor's shape, but for that axis.
    ///
    /// # Errors
    ///
    /// If there is no such axis, `len` is 0, or the shape is too large.
    pub fn groups(shape: &[usize], axis: isize, len: usize) -> Result<Self, Error> {
        let [outer, along, inner] = around(shape, axis)?;
        let along = Axis::blocked(along, len)?;
        Ok(Self::new([Axis::each(outer), along, Axis::each(inner)], outer * along.blocks() * inner))
    }

    /// One scale for each block of `rows` by `cols` in the last two axes. Each matrix of a stack has
    /// its own blocks.
    ///
    /// # Errors
    ///
    /// If the rank is below 2, a side is 0, or the shape is too large.
    pub fn blocks(shape: &[usize], [rows, cols]: [usize; 2]) -> Result<Self, Error> {
        if shape.len() < 2 {
            return Err(Error(Cause::Shape("two-dimensional blocks need a rank of at least 2")));
        }
        let [planes, height, width] = around(shape, -2)?;
        let (rows, cols) = (Axis::blocked(height, rows)?, Axis::blocked(width, cols)?);
        Ok(Self::new([Axis::each(planes), rows, cols], planes * rows.blocks() * cols.blocks()))
    }

    fn new(given: [Axis; 3], scale_count: usize) -> Self {
        if given.iter().any(|axis| axis.len == 0) {
            return Self { axes: [Axis::ONE, Axis::ONE, Axis::each(0)], scale_count };
        }
        let (mut axes, mut slot) = ([Axis::ONE, Axis::ONE, given[2]], 2);
        for outer in [given[1], given[0]] {
            match outer.merge(axes[slot]) {
                Some(merged) => axes[slot] = merged,
                None => {
                    slot -= 1;
                    axes[slot] = outer;
                }
            }
        }
        Self { axes, scale_count }
    }

    /// The number of elements in the tensor.
    pub fn element_count(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// The number of scales.
    pub fn scale_count(&self) -> usize {
        self.scale_count
    }

    /// The index of the first scale of a row, and how many rows from this one on have the same
    /// scales. Rows are counted through all the planes.
    pub(crate) fn row_scales(&self, row: usize) -> (usize, usize) {
        let [planes, rows, cols] = self.axes;
        let (plane, row) = (row / rows.len, row % rows.len);
        let band = plane / planes.block * rows.blocks() + row / rows.block;
        (band * cols.blocks(), (rows.block - row % rows.block).min(rows.len - row))
    }
}

/// The number of elements. The sides that are not 0 must have a product too, since the number of
/// scales may depend on them alone.
fn product(shape: &[usize]) -> Result<usize, Error> {
    match shape.iter().try_fold(1_usize, |product, &len| product.checked_mul(len.max(1))) {
        None => Err(Error(Cause::Shape("the shape has too many elements"))),
        Some(_) if shape.contains(&0) => Ok(0),
        Some(product) => Ok(product),
    }
}

/// The number of elements before `axis`, along it, and after it.
fn around(shape: &[usize], axis: isize) -> Result<[usize; 3], Error> {
    let rank = shape.len();
    let index = if axis < 0 { rank } else { 0 }.checked_add_signed(axis);
    let axis = index.filter(|&index| index < rank).ok_or(Error(Cause::Axis { axis, rank }))?;
    product(shape)?;
    Ok([product(&shape[..axis])?, shape[axis], product(&shape[axis + 1..])?])
}
