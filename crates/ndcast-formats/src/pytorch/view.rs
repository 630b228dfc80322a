//! From a view of a storage to its entry.

use ndcast_dtype::DType;
use ndcast_shape::{Layout, Order, Shape};

use super::negate::Negation;
use super::storage::Storage;
use crate::error::{Error, Result};
use crate::index::Entry;
use crate::limits;
use crate::pickle::{Id, Values};
use crate::reader::checked_shape;

/// A dense tensor. Its offset and strides count the storage's elements.
#[derive(Clone)]
pub(super) struct View {
    storage: Storage,
    offset: u64,
    extents: Vec<u64>,
    strides: Vec<u64>,
    pub(super) negation: Negation,
}

impl View {
    pub(super) fn new(storage: Storage, offset: u64, extents: Vec<u64>, strides: Vec<u64>) -> Self {
        Self { storage, offset, extents, strides, negation: Negation::default() }
    }

    /// All of a storage, as a vector.
    pub(super) fn whole(storage: &Storage) -> Self {
        let count = (storage.range.end - storage.range.start) / storage.element.len;
        Self::new(storage.clone(), 0, vec![count], vec![1])
    }

    pub(super) fn entry(&self) -> Result<Entry> {
        let (element, shape) = (self.storage.element, checked_shape(&self.extents)?);
        let other = |reason: &str| Ok(Entry::other(element.name, shape.clone(), reason));
        let Some(dtype) = element.dtype else {
            return other("it is quantised; save what its `dequantize()` gives");
        };
        if shape.rank() == 0 && self.storage.range.is_empty() {
            return other("it has rank 0 and no element");
        }
        let layout = self.layout(shape.clone())?;
        let count = layout.span().len();
        // An empty tensor's offset may be anywhere.
        let offset = if count == 0 { 0 } else { self.offset };
        let Storage { place, range, byte_order, .. } =
            self.storage.part(element, offset, count as u64).map_err(|error| {
                Error::malformed("the tensor reaches outside its storage").caused_by(error)
            })?;

        let Some(data) = self.negation.apply(place.data(range), dtype, byte_order) else {
            return other("it is flagged as negated, and its dtype has no negation");
        };
        let entry = Entry::dense(dtype, element.name, shape, data);
        let mut entry = entry.byte_order(byte_order).strided(layout, count)?;
        if dtype == DType::F4E2M1 {
            entry = entry.in_pairs(dtype, unpaired(&self.extents)?);
        }
        Ok(if place.is_deflated() { entry.compressed("deflate") } else { entry })
    }

    /// The layout from the first element on. No stride is negative, so that has the lowest position.
    fn layout(&self, shape: Shape) -> Result<Layout> {
        let invalid =
            || Error::malformed(format_args!("the strides {:?} are invalid", self.strides));
        if shape.is_empty() {
            return Ok(Layout::contiguous(shape, Order::C));
        }
        let strides = self.strides.iter().map(|&stride| stride.try_into().map_err(|_| invalid()));
        let strides = strides.collect::<Result<Vec<isize>>>()?;
        Layout::new(shape, &strides, 0).map_err(|error| invalid().caused_by(error))
    }
}

/// The shape in 4-bit values, of a tensor whose elements are pairs of them.
fn unpaired(extents: &[u64]) -> Result<Shape> {
    let (last, outer) = extents.split_last().unwrap_or((&1, &[]));
    checked_shape(&[outer, &[last.saturating_mul(2)]].concat())
}

/// The extents or strides in a tuple or a `torch.Size`.
pub(super) fn numbers(values: &Values, id: Id) -> Result<Vec<u64>> {
    let invalid = || Error::malformed("a size or a stride is not a tuple of whole numbers");
    let tuple = match values.call(id) {
        Some(("torch", "Size", &[tuple])) => tuple,
        _ => id,
    };
    let items = values.sequence(tuple).ok_or_else(invalid)?;
    limits::RANK.check(items.len() as u64)?;
    items.iter().map(|&item| values.unsigned(item).ok_or_else(invalid)).collect()
}
