//! Tensors that are not copied: a checkpoint made of views, and views of a checkpoint's bytes.

use std::ops::Range;
use std::path::Path;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_formats::{Entry, FileSet, Stored};
use ndcast_shape::{Layout, Order, Shape};
use ndcast_tensor::TensorView;

use super::opened::{Checkpoint, Opened};
use super::options::OpenOptions;
use crate::error::{Error, Result};

/// Where a tensor's elements lie in C order, for a caller that maps or reads the file itself.
#[derive(Clone, Debug)]
pub struct Location<'c> {
    path: Option<&'c Path>,
    range: Range<u64>,
    byte_order: ByteOrder,
}

impl<'c> Location<'c> {
    /// The file or the shard, unless the checkpoint is in memory.
    pub fn path(&self) -> Option<&'c Path> {
        self.path
    }

    /// The offsets of the elements' bytes in it.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// The order of the bytes in an element.
    pub fn byte_order(&self) -> ByteOrder {
        self.byte_order
    }
}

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
        let arrays = tensors.into_iter().map(|(name, view)| {
            (name, view.dtype(), view.layout().clone(), view.byte_order(), view.bytes())
        });
        Ok(Opened::new(FileSet::from_arrays(arrays)?, &OpenOptions::new()).share())
    }

    /// Borrows a tensor from the bytes that the checkpoint was [opened from](Self::from_bytes), such
    /// as a memory map. The view has the stored layout and byte order. A checksum is checked first.
    ///
    /// A tensor in [GGUF's blocks](Entry::block_type) is lent as `u8`, with the bytes of a row as its last axis.
    ///
    /// ```
    /// # #[cfg(feature = "safetensors")] {
    /// let header = br#"{"w":{"dtype":"I8","shape":[2],"data_offsets":[0,2]}}"#;
    /// let file = [&(header.len() as u64).to_le_bytes()[..], header, &[1, 2]].concat();
    ///
    /// let checkpoint = ndcast_io::Checkpoint::from_bytes(&file)?;
    /// assert_eq!(checkpoint.view("w")?.as_slice::<i8>()?, [1, 2]);
    /// assert_eq!(checkpoint.locate("w")?.range(), 61..63);
    /// # }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such tensor; it is compressed or stored in parts; or the checkpoint was opened
    /// by its path.
    pub fn view(&self, key: &str) -> Result<TensorView<'a>> {
        let entry = &self.entries()[self.find(key)?];
        let (bytes, (stored, layout)) = (self.files().borrow(entry)?, stored_layout(entry)?);
        let view = TensorView::new(stored.dtype, layout, bytes)
            .map_err(|error| Error::from(error).in_tensor(key))?;
        Ok(view.with_byte_order(stored.byte_order))
    }

    /// Says where a tensor's elements or blocks are stored. No checksum is checked.
    ///
    /// # Errors
    /// If there is no such tensor, or it is compressed, stored in parts or not in C order.
    pub fn locate(&self, key: &str) -> Result<Location<'_>> {
        let entry = &self.entries()[self.find(key)?];
        let (start, (stored, layout)) =
            (self.files().range_of(entry)?.start, stored_layout(entry)?);
        if !layout.is_contiguous(Order::C) {
            return Err(Error::unsupported("it is not stored in C order").in_tensor(key));
        }
        let offset = |position: usize| {
            start + (position as u64 * u64::from(stored.dtype.bits())).div_ceil(8)
        };
        let range = offset(layout.span().start)..offset(layout.span().end);
        Ok(Location { path: self.files().path_of(entry), range, byte_order: stored.byte_order })
    }
}

/// How an entry is stored, and where each element or byte of a block is.
fn stored_layout(entry: &Entry) -> Result<(Stored, Layout)> {
    let (stored, mut extents) = (entry.stored()?, entry.shape().extents().to_vec());
    if let Some((blocks, row)) = entry.block_type().zip(extents.last_mut()) {
        *row = *row / blocks.block_len() * blocks.block_size();
    } else if stored.dtype == DType::U8 && entry.dtype() != Some(DType::U8) {
        return Err(Error::unsupported("it is strided in pairs of elements, so it must be read")
            .in_tensor(entry.key()));
    }
    let layout =
        stored.layout.clone().unwrap_or(Layout::contiguous(Shape::new(extents)?, Order::C));
    Ok((stored, layout))
}
