//! Tensors that are not copied: a checkpoint made of views, and views of a checkpoint's bytes.

use std::ops::Range;
use std::path::Path;

use ndcast_dtype::ByteOrder;
use ndcast_shape::Order;
use ndcast_tensor::TensorView;

use super::Checkpoint;
use crate::bytes::{Data, Source};
use crate::error::{Error, Result};
use crate::index::{self, Entry, Index};
use crate::limits;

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

    /// Borrows a tensor from the bytes that the checkpoint was [opened from](Self::from_bytes), such
    /// as a memory map. The view has the stored layout and byte order. A checksum is checked first.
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
        let entry = self.find(key)?;
        let (dense, source) = (entry.as_dense()?, &self.sources[entry.source as usize]);
        let &Source::Bytes(bytes) = source else {
            let message = "only a checkpoint that was opened from bytes can lend them; map the file, \
                           or read the tensor";
            return Err(Error::unsupported(message).in_tensor(key).in_file(source.path()));
        };
        let range = stored_range(entry)?;
        let (checksummed, own) = (self.index.checksummed.as_ref(), dense.data.storage());
        for storage in checksummed.into_iter().chain(own) {
            storage.verify(source, &mut || Ok(())).map_err(|error| error.in_tensor(key))?;
        }
        let bytes = &bytes[range.start as usize..range.end as usize];
        let view = TensorView::new(dense.dtype, entry.layout(), bytes)
            .map_err(|error| Error::from(error).in_tensor(key))?;
        Ok(view.with_byte_order(dense.byte_order))
    }

    /// Says where a tensor is stored. No checksum is checked.
    ///
    /// # Errors
    /// If there is no such tensor, or it is compressed, stored in parts or not in C order.
    pub fn locate(&self, key: &str) -> Result<Location<'_>> {
        let entry = self.find(key)?;
        let (dense, stored, layout) = (entry.as_dense()?, stored_range(entry)?, entry.layout());
        if !layout.is_contiguous(Order::C) {
            return Err(Error::unsupported("it is not stored in C order").in_tensor(key));
        }
        let offset =
            |position| index::storage_len(dense.dtype, position).map(|len| stored.start + len);
        let (path, span) = (self.sources[entry.source as usize].path(), layout.span());
        Ok(Location {
            path,
            range: offset(span.start)?..offset(span.end)?,
            byte_order: dense.byte_order,
        })
    }
}

/// The bytes of its source that hold an entry's data as it is.
fn stored_range(entry: &Entry) -> Result<Range<u64>> {
    entry.as_dense()?.data.range().ok_or_else(|| {
        let message = "it is compressed, or stored in parts or in another form, so it must be read";
        Error::unsupported(message).in_tensor(entry.key())
    })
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
