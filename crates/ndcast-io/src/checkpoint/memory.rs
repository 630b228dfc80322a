//! Tensors in memory: reading one out of a checkpoint, and making a checkpoint of some.

use std::io::{self, Write};

use ndcast_dtype::{ByteOrder, DType, Element};
use ndcast_kernels::Losses;
use ndcast_shape::Order;
use ndcast_tensor::{Tensor, TensorView};

use super::Checkpoint;
use crate::blocks::{Cast, Pipeline, Rules};
use crate::bytes::{Data, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::index::{self, Entry, Index};
use crate::limits;

impl<'a> Checkpoint<'a> {
    /// A checkpoint of named tensors held in memory, to convert or compare like any other.
    ///
    /// The views may have any layout and byte order. Nothing is copied.
    ///
    /// # Errors
    /// If a rank, a name or the number of tensors is past its limit.
    pub fn from_tensors<N: AsRef<str>>(
        tensors: impl IntoIterator<Item = (N, TensorView<'a>)>,
    ) -> Result<Self> {
        let (mut sources, mut index) = (Vec::new(), Index::default());
        for (name, view) in tensors {
            let name = name.as_ref();
            let mut entry = describe(&view).map_err(|error| error.in_tensor(name))?.named(name);
            entry.source = sources.len() as u32;
            index.push(entry)?;
            sources.push(Source::Bytes(view.bytes()));
        }
        Ok(Self::new(None, sources, index))
    }

    /// Reads the tensor with this [key](Entry::key), in C order and the host's byte order.
    ///
    /// # Errors
    /// If there is no such tensor, or it cannot be read.
    pub fn read(&self, key: &str) -> Result<Tensor> {
        self.read_as(key, self.find(key)?.as_dense()?.dtype)
    }

    /// Reads a tensor as `dtype`, by the default cast rules. No scale is applied.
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
        let entry = self.find(key)?;
        let len = index::storage_len(dtype, entry.shape().element_count())?;
        let mut bytes = Vec::with_capacity(self.capacity_for(len));
        self.read_to(entry, dtype, &mut bytes)?;
        Tensor::from_bytes(dtype, entry.shape().clone(), Order::C, bytes).map_err(|error| {
            Error::unsupported("cannot be held in memory").in_tensor(key).caused_by(error)
        })
    }

    /// Reads a tensor into the caller's slice, as its element type, and says what that cast lost.
    ///
    /// ```
    /// use ndcast_dtype::f16;
    /// use ndcast_io::Checkpoint;
    /// use ndcast_shape::Shape;
    /// use ndcast_tensor::TensorView;
    ///
    /// let checkpoint = Checkpoint::from_tensors([("w", TensorView::from_slice(Shape::new([2])?, &[1.5_f32, 1e9])?)])?;
    /// let mut halves = [f16::ZERO; 2];
    /// let losses = checkpoint.read_into("w", &mut halves)?;
    /// assert_eq!(halves, [f16::from_f32(1.5), f16::INFINITY]);
    /// assert_eq!(losses.overflowed(), 1);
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

    fn find_sized(&self, key: &str, dtype: DType, len: usize) -> Result<&Entry> {
        let entry = self.find(key)?;
        entry.as_dense()?;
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
        let from = entry.as_dense().map_err(|error| error.in_file(self.path()))?.dtype;
        let cast = Cast::new(from, dtype, Rules::default())
            .map_err(|error| error.in_tensor(entry.key()))?;
        let elements = self.elements(entry, None, cast, &mut || Ok(()))?;
        let mut write = |bytes: &[u8], _| out.write_all(bytes).map_err(Error::writing);
        Pipeline::new(1).run(&elements, ByteOrder::NATIVE, &mut write)
    }
}

/// The entry whose source is the view's bytes.
fn describe(view: &TensorView<'_>) -> Result<Entry> {
    let (dtype, layout) = (view.dtype(), view.layout());
    limits::RANK.check(layout.shape().rank() as u64)?;
    let entry = |range| {
        Entry::dense(dtype, dtype.name(), layout.shape().clone(), Data::Range(range))
            .byte_order(view.byte_order())
    };
    let span = layout.span();
    let end = index::storage_len(dtype, span.end)?;
    if layout.is_contiguous(Order::C) {
        Ok(entry(index::storage_len(dtype, span.start)?..end))
    } else {
        entry(0..end).strided(layout.clone(), span.end)
    }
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
