//! Reading a tensor, or a part of one, into memory.

use std::io::{self, Write};
use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType, Element, Kind};
use ndcast_kernels::{Caster, Losses};
use ndcast_shape::{Layout, Order, Shape, Slice};
use ndcast_tensor::Tensor;

use super::Checkpoint;
use crate::blocks::{Cast, Picked, Pipeline, Producer};
use crate::error::{Error, ErrorKind, Result};
use crate::index::{self, Entry};

impl Checkpoint<'_> {
    /// Reads the tensor with this [key](Entry::key), in C order and the host's byte order. It is as it
    /// is stored, so of a quantised weight it is the codes.
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be read.
    pub fn read(&self, key: &str) -> Result<Tensor> {
        let entry = self.find(key)?;
        self.read_entry_as(entry, entry.as_dense()?.dtype)
    }

    /// Reads a tensor as `dtype`.
    ///
    /// Here and in the other typed reads, a [quantised weight](Self::quantized_weights) is decoded,
    /// unless it is read as the very dtype that its codes are stored as. A value that does not fit is
    /// an error, unless [`OpenOptions::overflow`](crate::OpenOptions::overflow) says otherwise.
    ///
    /// ```
    /// use ndcast_dtype::DType;
    /// use ndcast_io::Checkpoint;
    /// use ndcast_shape::Shape;
    /// use ndcast_tensor::TensorView;
    ///
    /// let checkpoint = Checkpoint::from_tensors([("w", TensorView::from_slice(Shape::new([2])?, &[1.5_f32, 2.0])?)])?;
    /// let w = checkpoint.read_as("w", DType::U8)?;
    /// assert_eq!(w.bytes(), [1, 2]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be read or cast to `dtype`.
    pub fn read_as(&self, key: &str, dtype: DType) -> Result<Tensor> {
        self.read_entry_as(self.find_as(key, dtype)?, dtype)
    }

    pub(super) fn read_entry_as(&self, entry: &Entry, dtype: DType) -> Result<Tensor> {
        self.to_tensor(&*self.values_as(entry, Some(dtype))?, entry.shape().clone(), entry.key())
    }

    /// What a read of `key` as `dtype` means.
    fn find_as(&self, key: &str, dtype: DType) -> Result<&Entry> {
        let entry = self.entry(key).map_or_else(|| self.find_decoded(key), Ok)?;
        self.resolve(entry, dtype)
    }

    /// What a read of an entry as `dtype` means: of codes, the values that they stand for.
    fn resolve<'s>(&'s self, entry: &'s Entry, dtype: DType) -> Result<&'s Entry> {
        let is_wide_float = dtype.kind() == Kind::Float && dtype.bits() >= 16;
        if entry.dtype() == Some(dtype) && !is_wide_float {
            return Ok(entry);
        }
        let values = self.values_of(entry);
        values.source_dtype().map_err(|error| error.in_file(self.path()))?;
        if values.is_decoded() && dtype.kind() != Kind::Float {
            let message = format!("it is quantised, so its values cannot be read as {dtype}");
            return Err(Error::new(ErrorKind::Scale, message).in_tensor(entry.key()));
        }
        Ok(values)
    }

    /// Reads a tensor into the caller's slice, as its element type, and says what that cast lost.
    ///
    /// ```
    /// use ndcast_dtype::f16;
    /// use ndcast_io::Checkpoint;
    /// use ndcast_shape::Shape;
    /// use ndcast_tensor::TensorView;
    ///
    /// let checkpoint = Checkpoint::from_tensors([("w", TensorView::from_slice(Shape::new([2])?, &[1.5_f32, 1e-9])?)])?;
    /// let mut halves = [f16::ZERO; 2];
    /// let losses = checkpoint.read_into("w", &mut halves)?;
    /// assert_eq!(halves, [f16::from_f32(1.5), f16::ZERO]);
    /// assert_eq!(losses.vanished(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`read_as`](Self::read_as), or if the slice is not the tensor's size.
    pub fn read_into<T: Element>(&self, key: &str, elements: &mut [T]) -> Result<Losses> {
        let entry = self.find_sized(key, T::DTYPE, size_of_val(elements))?;
        self.read_to(entry, T::DTYPE, &mut Typed(elements))
    }

    /// Reads a tensor into the caller's bytes, which need no alignment, as `dtype` in the host's
    /// byte order, and says what that cast lost.
    ///
    /// # Errors
    /// As for [`read_into`](Self::read_into).
    pub fn read_bytes_into(&self, key: &str, dtype: DType, mut bytes: &mut [u8]) -> Result<Losses> {
        self.read_to(self.find_sized(key, dtype, bytes.len())?, dtype, &mut bytes)
    }

    /// Reads a tensor as its element type, in one allocation that is never zeroed.
    ///
    /// # Errors
    /// As for [`read_as`](Self::read_as).
    pub fn read_vec<T: Element>(&self, key: &str) -> Result<Vec<T>> {
        self.read_entry(self.find_as(key, T::DTYPE)?)
    }

    pub(super) fn read_entry<T: Element>(&self, entry: &Entry) -> Result<Vec<T>> {
        self.collect(&*self.values_as(entry, entry.is_decoded().then_some(T::DTYPE))?, entry.key())
    }

    /// Reads the rows or columns of one tensor-parallel rank: a `range` of one axis, and all of the
    /// others. It reads little more of the file than that, unless a checksum covers the tensor.
    ///
    /// ```
    /// use ndcast_io::{Checkpoint, Shape, TensorView};
    ///
    /// let w = TensorView::from_slice(Shape::new([2, 3])?, &[1_u8, 2, 3, 4, 5, 6])?;
    /// assert_eq!(Checkpoint::from_tensors([("w", w)])?.read_slice::<f32>("w", 1, 1..3)?, [2.0, 3.0, 5.0, 6.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`read_as`](Self::read_as), or if the tensor lacks the axis or the range.
    pub fn read_slice<T: Element>(
        &self,
        key: &str,
        axis: isize,
        range: Range<usize>,
    ) -> Result<Vec<T>> {
        let narrow = |layout: Layout| layout.narrow(axis, range.clone());
        self.collect(&*self.part(self.find_as(key, T::DTYPE)?, &narrow, T::DTYPE)?.0, key)
    }

    /// Reads part of an entry as `dtype`, with a [`Slice`] for each of its first axes, as in NumPy.
    ///
    /// The entry is one of this checkpoint's [`entries`](Self::entries), or of its
    /// [`decoded_entries`](Self::decoded_entries).
    ///
    /// # Errors
    /// As for [`read_as`](Self::read_as); or if there are more slices than axes, or `dtype` has 4 bits.
    pub fn read_part(&self, entry: &Entry, slices: &[Slice], dtype: DType) -> Result<Tensor> {
        let slice = |layout: Layout| {
            (0..).zip(slices).try_fold(layout, |layout, (axis, &slice)| layout.slice(axis, slice))
        };
        let (values, shape) = self.part(self.resolve(self.own(entry)?, dtype)?, &slice, dtype)?;
        self.to_tensor(&*values, shape, entry.key())
    }

    /// Prepares to read the part of an entry that `pick` takes out of its layout.
    fn part<'s>(
        &'s self,
        entry: &'s Entry,
        pick: &dyn Fn(Layout) -> Result<Layout, ndcast_shape::Error>,
        dtype: DType,
    ) -> Result<(Box<dyn Producer + 's>, Shape)> {
        let placed = |error: Error| error.in_tensor(entry.key());
        let from = entry.source_dtype()?;
        let cast = Cast::new(from, dtype, self.rules()).map_err(placed)?;
        if dtype.bits() < 8 {
            return Err(placed(Error::unsupported("a part cannot be read as a 4-bit dtype")));
        }
        let layout = pick(entry.layout()).map_err(|error| placed(error.into()))?;
        let shape = layout.shape().clone();
        if from.bits() >= 8 && !entry.is_decoded() {
            return Ok((self.values(entry, Some(&layout), cast, &mut || Ok(()))?, shape));
        }
        let mut whole = self.values(entry, None, cast, &mut || Ok(()))?;
        if whole.is_sequential() {
            whole = self.values(entry, Some(&entry.layout()), cast, &mut || Ok(()))?;
        }
        Ok((Box::new(Picked::new(whole, &layout)), shape))
    }

    /// Casts all of a producer's elements into one allocation.
    fn collect<T: Element>(&self, values: &dyn Producer, key: &str) -> Result<Vec<T>> {
        let mut elements = Vec::new();
        let caster = Caster::new(values.dtype(), T::DTYPE)
            .map_err(|error| Error::casting(error).in_tensor(key))?
            .overflow(self.rules().overflow);
        let total = values.element_count();
        // Compressed data may be shorter than its header says, so memory grows as it arrives.
        let len = index::storage_len(values.dtype(), total)?;
        let is_certain = !values.is_sequential() || self.capacity_for(len) as u64 == len;
        Pipeline::new(1).run(values, ByteOrder::NATIVE, &mut |bytes, count| {
            let held = elements.len();
            if elements.capacity() - held < count {
                let more = if is_certain { total } else { held.max(count).min(total - held) };
                (elements.try_reserve_exact(more)).map_err(|error| {
                    Error::io("hold the tensor in memory", error.into()).in_tensor(key)
                })?;
            }
            (caster.append_into(bytes, &mut elements, count))
                .map_err(|error| Error::casting(error.offset_by(held)).in_tensor(key))
        })?;
        Ok(elements)
    }

    fn to_tensor(&self, values: &dyn Producer, shape: Shape, key: &str) -> Result<Tensor> {
        let len = index::storage_len(values.dtype(), values.element_count())?;
        let mut bytes = Vec::with_capacity(self.capacity_for(len));
        write_all(values, &mut bytes)?;
        Tensor::from_bytes(values.dtype(), shape, Order::C, bytes).map_err(|error| {
            Error::unsupported("cannot be held in memory").in_tensor(key).caused_by(error)
        })
    }

    fn find_sized(&self, key: &str, dtype: DType, len: usize) -> Result<&Entry> {
        let entry = self.find_as(key, dtype)?;
        let count = entry.shape().element_count();
        let expected = index::storage_len(dtype, count)?;
        if expected != len as u64 {
            let message =
                format!("{count} {dtype} elements take {expected} bytes, but the buffer has {len}");
            return Err(Error::new(ErrorKind::Length, message).in_tensor(key));
        }
        Ok(entry)
    }

    fn read_to(&self, entry: &Entry, dtype: DType, out: &mut (dyn Write + Send)) -> Result<Losses> {
        write_all(&*self.values_as(entry, Some(dtype))?, out)
    }
}

fn write_all(values: &dyn Producer, out: &mut (dyn Write + Send)) -> Result<Losses> {
    let mut write = |bytes: &[u8], _| out.write_all(bytes).map_err(Error::writing);
    Pipeline::new(1).run(values, ByteOrder::NATIVE, &mut write)
}

/// Fills a typed slice from whole elements. `bool` has invalid values, so not every element type
/// can be viewed as bytes to write to.
struct Typed<'e, T>(&'e mut [T]);

impl<T: Element> Write for Typed<'_, T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.len().min(bytes.len() / size_of::<T>());
        let (now, later) = std::mem::take(&mut self.0).split_at_mut(count);
        for (element, bytes) in now.iter_mut().zip(bytes.chunks_exact(size_of::<T>())) {
            *element = bytemuck::checked::pod_read_unaligned(bytes);
        }
        self.0 = later;
        Ok(count * size_of::<T>())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
