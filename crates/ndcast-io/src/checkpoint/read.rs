//! Reading a tensor, or a part of one, into memory.

use std::io::{self, Write};
use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType, Element, Kind};
use ndcast_formats::Entry;
use ndcast_kernels::{Caster, Losses};
use ndcast_lazy::{Consumer, Expr, Pipeline, Values};
use ndcast_model::quantized::Codes;
use ndcast_shape::{Layout, Order, Shape, Slice};
use ndcast_tensor::Tensor;

use super::opened::{Checkpoint, Slot};
use crate::error::{Error, ErrorKind, Result};

impl<'a> Checkpoint<'a> {
    /// Reads the tensor with this [key](Entry::key), in C order and the host's byte order. It is as it
    /// is stored, so of a quantised weight it is the codes.
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be read.
    pub fn read(&self, key: &str) -> Result<Tensor> {
        let position = self.find(key)?;
        let dtype = self.entries()[position].plain_dtype()?;
        self.to_tensor(&self.values_as(Slot::Stored(position), dtype)?, key)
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
        self.to_tensor(&self.values_as(self.find_as(key, dtype)?, dtype)?, key)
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
        let values = self.find_sized(key, T::DTYPE, size_of_val(elements))?;
        write_all(&values, key, &mut Typed(elements))
    }

    /// Reads a tensor into the caller's bytes, which need no alignment, as `dtype` in the host's
    /// byte order, and says what that cast lost.
    ///
    /// # Errors
    /// As for [`read_into`](Self::read_into).
    pub fn read_bytes_into(&self, key: &str, dtype: DType, mut bytes: &mut [u8]) -> Result<Losses> {
        write_all(&self.find_sized(key, dtype, bytes.len())?, key, &mut bytes)
    }

    /// Reads a tensor as its element type, in one allocation that is never zeroed.
    ///
    /// # Errors
    /// As for [`read_as`](Self::read_as).
    pub fn read_vec<T: Element>(&self, key: &str) -> Result<Vec<T>> {
        self.read_slot(self.find_as(key, T::DTYPE)?)
    }

    /// As [`read_vec`](Self::read_vec), but it never gives a quantised weight's codes, whatever `T` is.
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be decoded, read or cast.
    pub fn read_decoded<T: Element>(&self, name: &str) -> Result<Vec<T>> {
        self.read_slot(self.values_of(self.find_decoded(name)?))
    }

    /// The scale of each of a quantised weight's [blocks](crate::QuantizedWeight::block), with any global
    /// scale applied, as `f64`. The axes are the matrices of a stack, and their rows and columns.
    ///
    /// # Errors
    /// If there is no such weight, or it cannot be decoded or read.
    pub fn read_scales(&self, name: &str) -> Result<Tensor> {
        let message = "no quantised weight of this name has a tensor of scales";
        let absent = || Error::new(ErrorKind::NotFound, message).in_tensor(name);
        let position = self.quantized().named(name).ok_or_else(absent)?;
        let handle = self.handle(Slot::Decoded(position));
        let decoded = handle.decoding(&self.quantized_weights()[position])?;
        let Codes::Scaled(formula) = &decoded.codes else { return Err(absent()) };
        let scales = handle
            .decode_codes(decoded)?
            .scales()
            .map_err(|error| Error::from(error).in_tensor(name))?;
        let grid = Expr::stored(
            bytemuck::cast_slice::<_, u8>(&scales),
            DType::F64,
            Shape::new(formula.grid())?,
            ByteOrder::NATIVE,
        );
        let is_transposed = decoded.is_transposed && formula.codebook.is_none();
        self.to_tensor(&if is_transposed { grid.transpose()? } else { grid }, name)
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
        self.collect(&self.part(self.find_as(key, T::DTYPE)?, &narrow, T::DTYPE)?, key)
    }

    /// Reads part of an entry as `dtype`, with a [`Slice`] for each of its first axes, as in NumPy.
    ///
    /// The entry is one of this checkpoint's [`entries`](Self::entries), or of its
    /// [`decoded_entries`](Self::decoded_entries).
    ///
    /// # Errors
    /// As for [`read_as`](Self::read_as); or if there are more slices than axes, or `dtype` has 4 bits.
    pub fn read_part(&self, entry: &Entry, slices: &[Slice], dtype: DType) -> Result<Tensor> {
        self.to_tensor(&self.sliced(entry, slices, dtype)?, entry.key())
    }

    /// As [`read_part`](Self::read_part), into the caller's bytes, and says what the cast lost.
    ///
    /// # Errors
    /// As for `read_part`, or if `bytes` is not the size of the part.
    pub fn read_part_into(
        &self,
        entry: &Entry,
        slices: &[Slice],
        dtype: DType,
        mut bytes: &mut [u8],
    ) -> Result<Losses> {
        let values = sized(self.sliced(entry, slices, dtype)?, entry.key(), bytes.len())?;
        write_all(&values, entry.key(), &mut bytes)
    }

    fn sliced(&self, entry: &Entry, slices: &[Slice], dtype: DType) -> Result<Expr<'a>> {
        let slice = |layout: Layout| {
            (0..).zip(slices).try_fold(layout, |layout, (axis, &slice)| layout.slice(axis, slice))
        };
        self.part(self.resolve(self.slot_of(entry)?, dtype)?, &slice, dtype)
    }

    /// What a read of `key` as `dtype` means.
    fn find_as(&self, key: &str, dtype: DType) -> Result<Slot> {
        self.resolve(
            self.position(key).map_or_else(|| self.find_decoded(key), |at| Ok(Slot::Stored(at)))?,
            dtype,
        )
    }

    /// What a read of a tensor as `dtype` means: of codes, the values that they stand for.
    fn resolve(&self, slot: Slot, dtype: DType) -> Result<Slot> {
        let (entry, is_float) = (self.entry_at(slot), dtype.kind() == Kind::Float);
        if entry.dtype() == Some(dtype) && !(is_float && dtype.bits() >= 16) {
            return Ok(slot);
        }
        match self.values_of(slot) {
            Slot::Decoded(_) if !is_float => Err(Error::scale(format_args!(
                "it is quantised, so its values cannot be read as {dtype}"
            ))
            .in_tensor(entry.key())),
            values => Ok(values),
        }
    }

    fn find_sized(&self, key: &str, dtype: DType, len: usize) -> Result<Expr<'a>> {
        sized(self.values_as(self.find_as(key, dtype)?, dtype)?, key, len)
    }

    pub(crate) fn values_as(&self, slot: Slot, dtype: DType) -> Result<Expr<'a>> {
        self.handle(slot)
            .values_as(dtype, self.options().rules)
            .map_err(|error| error.in_file(self.path()))
    }

    /// The part of a tensor that `pick` takes out of its layout.
    fn part(
        &self,
        slot: Slot,
        pick: &dyn Fn(Layout) -> Result<Layout, ndcast_shape::Error>,
        dtype: DType,
    ) -> Result<Expr<'a>> {
        let (values, key) = (self.values_as(slot, dtype)?, self.entry_at(slot).key());
        if dtype.bits() < 8 {
            return Err(Error::unsupported("a part cannot be read as a 4-bit dtype").in_tensor(key));
        }
        values.view(pick).map_err(|error| Error::from(error).in_tensor(key))
    }

    pub(super) fn read_slot<T: Element>(&self, slot: Slot) -> Result<Vec<T>> {
        // Stored elements are cast straight into the result.
        let stored = self.entry_at(slot).dtype().filter(|_| matches!(slot, Slot::Stored(_)));
        self.collect(&self.values_as(slot, stored.unwrap_or(T::DTYPE))?, self.entry_at(slot).key())
    }

    /// Casts all the values into one allocation.
    fn collect<T: Element>(&self, expr: &Expr<'_>, key: &str) -> Result<Vec<T>> {
        let placed = |error: Error| error.in_tensor(key);
        let caster = Caster::new(expr.dtype(), T::DTYPE).map_err(|error| placed(error.into()))?;
        let caster = caster.overflow(self.options().rules.overflow);
        let (mut elements, total, len) =
            (Vec::new(), expr.shape().element_count(), storage_len(expr));
        let values = open(expr, key)?;
        // Compressed data may be shorter than its header says, so memory grows as it arrives.
        let is_certain = !values.is_sequential() || self.capacity_for(len) as u64 == len;
        run(&values, key, &mut |bytes, count| {
            let held = elements.len();
            if elements.capacity() - held < count {
                let more = if is_certain { total } else { held.max(count).min(total - held) };
                elements
                    .try_reserve_exact(more)
                    .map_err(|error| Error::io("hold the tensor in memory", error.into()))?;
            }
            Ok(caster
                .append_into(bytes, &mut elements, count)
                .map_err(|error| error.offset_by(held))?)
        })?;
        Ok(elements)
    }

    fn to_tensor(&self, values: &Expr<'_>, key: &str) -> Result<Tensor> {
        let mut bytes = Vec::with_capacity(self.capacity_for(storage_len(values)));
        write_all(values, key, &mut bytes)?;
        Tensor::from_bytes(values.dtype(), values.shape().clone(), Order::C, bytes).map_err(
            |error| Error::unsupported("cannot be held in memory").in_tensor(key).caused_by(error),
        )
    }
}

/// The values, if they take exactly `len` bytes.
fn sized<'e>(values: Expr<'e>, key: &str, len: usize) -> Result<Expr<'e>> {
    let (count, dtype) = (values.shape().element_count(), values.dtype());
    let expected = storage_len(&values);
    if expected != len as u64 {
        let message =
            format!("{count} {dtype} elements take {expected} bytes, but the buffer has {len}");
        return Err(Error::new(ErrorKind::Length, message).in_tensor(key));
    }
    Ok(values)
}

fn storage_len(values: &Expr<'_>) -> u64 {
    values.dtype().storage_len_u64(values.shape().element_count() as u64).unwrap_or(u64::MAX)
}

// A read runs on the caller's thread alone.

fn open<'e>(values: &'e Expr<'_>, key: &str) -> Result<Values<'e>> {
    values
        .open(&Pipeline::new(1), &mut || Ok(()))
        .map_err(|error| Error::from(error).in_tensor(key))
}

fn run(values: &Values<'_>, key: &str, consumer: &mut Consumer<'_>) -> Result<Losses> {
    Pipeline::new(1)
        .run(values, ByteOrder::NATIVE, consumer)
        .map_err(|error| Error::from(error).in_tensor(key))
}

fn write_all(values: &Expr<'_>, key: &str, out: &mut (dyn Write + Send)) -> Result<Losses> {
    run(&open(values, key)?, key, &mut |bytes, _| {
        Ok(out.write_all(bytes).map_err(Error::writing)?)
    })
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
