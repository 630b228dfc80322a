//! One tensor of a file, as its header describes it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_quant::gguf::TensorType;
use ndcast_shape::{Layout, Shape};

use crate::bytes::Data;
use crate::error::{Error, ErrorKind, Result};

/// One tensor of a file, or something else that is stored among them.
pub struct Entry {
    pub(crate) name: Option<Arc<str>>,
    /// Set only where it differs from the name.
    pub(crate) key: Option<Arc<str>>,
    /// Which of its set's files holds it.
    pub(crate) source: u32,
    shape: Shape,
    type_name: Cow<'static, str>,
    compression: Option<Box<str>>,
    content: Content,
}

enum Content {
    Dense(Dense),
    /// GGUF's blocks, which lie end to end and in C order.
    Blocks {
        tensor_type: TensorType,
        byte_order: ByteOrder,
        data: Data,
        reason: Box<str>,
    },
    /// Two or more, which fill it.
    Chunks(DType, Vec<Chunk>),
    /// It has no data of its own.
    StandIn(DType),
    Other {
        kind: ErrorKind,
        reason: Box<str>,
    },
}

/// A box within a tensor, which is stored by itself.
#[derive(Debug)]
#[non_exhaustive]
pub struct Chunk {
    /// The index in the tensor of its first element.
    pub start: Vec<usize>,
    /// Its elements.
    pub entry: Entry,
}

/// How an entry's elements lie in its bytes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stored {
    /// What the layout counts. It is `u8` for GGUF's blocks, and for 4-bit elements that are strided
    /// in pairs.
    pub dtype: DType,
    /// That of the elements, or of the scales in GGUF's blocks.
    pub byte_order: ByteOrder,
    /// How many elements the bytes hold. Gaps can make it more than the tensor has.
    pub count: usize,
    /// Where the tensor's own are among them, unless they are all of them in C order.
    pub layout: Option<Layout>,
}

/// An array that can be read.
pub(crate) struct Dense {
    pub(crate) dtype: DType,
    pub(crate) byte_order: ByteOrder,
    pub(crate) data: Data,
    /// Absent where the stored elements are the tensor's own, in C order.
    pub(crate) strided: Option<Box<Strided>>,
}

pub(crate) struct Strided {
    pub(crate) layout: Layout,
    /// How many elements are stored. Gaps can make it more than the tensor has.
    pub(crate) stored_count: usize,
}

impl Entry {
    /// The name that the file gives. Names can be absent, and can repeat.
    ///
    /// The lone nameless array of a file, such as an npy's, takes the file's stem.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// A name that no other entry of the checkpoint has, by which this one is read and selected.
    ///
    /// It is the [name](Self::name), except that repeats of `w` are `w_1`, `w_2` and so on, and
    /// nameless entries are `arr_0`, `arr_1` and so on.
    pub fn key(&self) -> &str {
        self.key.as_deref().or(self.name()).unwrap_or_default()
    }

    /// The extents. An entry that cannot be converted may state none, and then has rank 0.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// The dtype, unless the entry [cannot be converted](Self::unconvertible).
    pub fn dtype(&self) -> Option<DType> {
        match &self.content {
            Content::Dense(dense) => Some(dense.dtype),
            Content::Chunks(dtype, _) | Content::StandIn(dtype) => Some(*dtype),
            Content::Blocks { .. } | Content::Other { .. } => None,
        }
    }

    /// The [dtype](Self::dtype) of an entry that is a plain array.
    ///
    /// # Errors
    /// If it is anything else. The error says why it cannot be converted.
    #[doc(hidden)]
    pub fn plain_dtype(&self) -> Result<DType> {
        if let Content::Chunks(dtype, _) = self.content {
            return Ok(dtype);
        }
        self.as_dense().map(|dense| dense.dtype)
    }

    /// The parts that it is read from, if it is not [stored](Self::stored) in one piece.
    pub fn chunks(&self) -> &[Chunk] {
        if let Content::Chunks(_, chunks) = &self.content { chunks } else { &[] }
    }

    /// What the format itself calls the type: `F32`, `<f4` or `FLOAT`, say.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The size of the elements in bytes, once decoded.
    pub fn storage_len(&self) -> Option<u64> {
        self.dtype()?.storage_len_u64(self.shape.element_count() as u64)
    }

    /// The size in bytes of the blocks, if the entry is quantised in blocks, as GGUF's `Q4_K` is.
    pub fn packed_len(&self) -> Option<u64> {
        let range = self.data().ok().filter(|_| self.block_type().is_some())?.range()?;
        Some(range.end - range.start)
    }

    /// The type of the blocks, if the entry is quantised in blocks.
    pub fn block_type(&self) -> Option<TensorType> {
        if let Content::Blocks { tensor_type, .. } = self.content {
            Some(tensor_type)
        } else {
            None
        }
    }

    /// The name of the compression that the elements are stored under.
    pub fn compression(&self) -> Option<&str> {
        self.compression.as_deref()
    }

    /// Why the entry cannot be read or converted, if that is so.
    pub fn unconvertible(&self) -> Option<&str> {
        match &self.content {
            Content::Dense(_) | Content::Chunks(..) | Content::StandIn(_) => None,
            Content::Blocks { reason, .. } | Content::Other { reason, .. } => Some(reason),
        }
    }

    /// An entry with no data, which stands for values that are worked out from this entry and
    /// others. If `dtype` is an error, it says why they cannot be.
    #[doc(hidden)]
    pub fn stand_in(
        &self,
        name: &str,
        type_name: &str,
        shape: Shape,
        dtype: Result<DType, &str>,
    ) -> Self {
        let other =
            |reason: &str| Content::Other { kind: ErrorKind::Unconvertible, reason: reason.into() };
        let entry = Self::new(
            type_name.to_owned().into(),
            shape,
            dtype.map_or_else(other, Content::StandIn),
        );
        Self { source: self.source, ..entry.named(name) }
    }

    /// How the elements, or the blocks, lie in the entry's bytes.
    ///
    /// # Errors
    /// If it has none that can be read.
    pub fn stored(&self) -> Result<Stored> {
        if let Content::Blocks { byte_order, .. } = self.content {
            let count = self.packed_len().unwrap_or(0) as usize;
            return Ok(Stored { dtype: DType::U8, byte_order, count, layout: None });
        }
        let Dense { dtype, byte_order, ref strided, .. } = *self.as_dense()?;
        Ok(match strided.as_deref() {
            Some(Strided { layout, stored_count }) => {
                let dtype = if layout.shape() == self.shape() { dtype } else { DType::U8 };
                Stored { dtype, byte_order, count: *stored_count, layout: Some(layout.clone()) }
            }
            None => Stored { dtype, byte_order, count: self.shape.element_count(), layout: None },
        })
    }

    /// The array, or the error that names this entry as unconvertible.
    pub(crate) fn as_dense(&self) -> Result<&Dense> {
        let (kind, reason) = match &self.content {
            Content::Dense(dense) => return Ok(dense),
            Content::Chunks(..) => {
                let message = "it is stored in chunks, so it must be read";
                return Err(Error::unsupported(message).in_tensor(self.key()));
            }
            Content::StandIn(_) => (ErrorKind::Unconvertible, "it has no data of its own"),
            Content::Blocks { reason, .. } => (ErrorKind::Unconvertible, &**reason),
            Content::Other { kind, reason } => (*kind, &**reason),
        };
        Err(Error::new(kind, format_args!("cannot be converted: {reason}")).in_tensor(self.key()))
    }

    pub(crate) fn data(&self) -> Result<&Data> {
        match &self.content {
            Content::Blocks { data, .. } => Ok(data),
            _ => self.as_dense().map(|dense| &dense.data),
        }
    }
}

/// How readers make entries.
#[cfg_attr(
    not(feature = "default"),
    allow(dead_code, reason = "each format needs only some of these")
)]
impl Entry {
    /// A nameless array of little-endian elements in C order. `type_name` is the format's own for the dtype.
    pub(crate) fn dense(
        dtype: DType,
        type_name: impl Into<Cow<'static, str>>,
        shape: Shape,
        data: Data,
    ) -> Self {
        let dense = Dense { dtype, byte_order: ByteOrder::Little, data, strided: None };
        Self::new(type_name.into(), shape, Content::Dense(dense))
    }

    /// The tensor that some chunks fill. It has the first one's name, and counts as in its file.
    pub(crate) fn in_chunks(dtype: DType, chunks: Vec<Chunk>, shape: Shape) -> Self {
        let Self { name, source, type_name, .. } = &chunks[0].entry;
        let (name, source, type_name) = (name.clone(), *source, type_name.clone());
        Self { name, source, ..Self::new(type_name, shape, Content::Chunks(dtype, chunks)) }
    }

    /// Something that is not a dense array of a known dtype. The `reason` follows "cannot be
    /// converted: ", as in "it holds text".
    pub(crate) fn other(
        type_name: impl Into<Cow<'static, str>>,
        shape: Shape,
        reason: impl Display,
    ) -> Self {
        let (kind, reason) = (ErrorKind::Unconvertible, reason.to_string().into());
        Self::new(type_name.into(), shape, Content::Other { kind, reason })
    }

    /// Stands for a part of a file that could not be read, if the fault is in that part alone.
    pub(crate) fn damaged(error: &Error) -> Option<Self> {
        let is_local = matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Unsupported);
        is_local.then(|| Self::other("object", Shape::scalar(), error))
    }

    /// Plain bytes whose dtype the user could supply.
    pub(crate) fn opaque(type_name: String, shape: Shape, reason: impl Display) -> Self {
        let (kind, reason) = (ErrorKind::Opaque, reason.to_string().into());
        Self::new(type_name.into(), shape, Content::Other { kind, reason })
    }

    fn new(type_name: Cow<'static, str>, shape: Shape, content: Content) -> Self {
        Self { name: None, key: None, source: 0, shape, type_name, compression: None, content }
    }

    pub(crate) fn named<'n>(mut self, name: impl Into<Option<&'n str>>) -> Self {
        self.name = name.into().map(Arc::from);
        self
    }

    /// GGUF's blocks, in a `range` of the file. They are not an array, for this `reason`.
    pub(crate) fn blocks(
        tensor_type: TensorType,
        shape: Shape,
        range: Range<u64>,
        reason: String,
    ) -> Self {
        let (byte_order, data, reason) = (ByteOrder::Little, Data::Range(range), reason.into());
        Self::new(
            tensor_type.name().into(),
            shape,
            Content::Blocks { tensor_type, byte_order, data, reason },
        )
    }

    /// Takes an array of bytes for pairs of `dtype`, which makes its shape `unpaired`.
    pub(crate) fn in_pairs(mut self, dtype: DType, unpaired: Shape) -> Self {
        if let Content::Dense(dense) = &mut self.content {
            (dense.dtype, self.shape) = (dtype, unpaired);
        }
        self
    }

    /// The entry for this vector's elements from `start` on, in `layout`.
    pub(crate) fn part(&self, start: usize, layout: Layout) -> Result<Self> {
        let (dense, count) = (self.as_dense()?, layout.shape().element_count());
        let len = |count| storage_len(dense.dtype, count);
        let data = dense.data.part(len(start)?..len(start + count)?);
        let data =
            data.filter(|_| dense.strided.is_none() && start + count <= self.shape.element_count());
        let data = data.ok_or_else(|| {
            Error::unsupported("a vector that is compressed or strided cannot be cut into layers")
                .in_tensor(self.key())
        })?;
        let entry = Self::dense(dense.dtype, self.type_name.clone(), layout.shape().clone(), data);
        entry.byte_order(dense.byte_order).strided(layout, count)
    }

    pub(crate) fn compressed(mut self, compression: &str) -> Self {
        self.compression = Some(compression.into());
        self
    }

    pub(crate) fn byte_order(mut self, byte_order: ByteOrder) -> Self {
        if let Content::Dense(Dense { byte_order: own, .. })
        | Content::Blocks { byte_order: own, .. } = &mut self.content
        {
            *own = byte_order;
        }
        self
    }

    /// The data holds `stored_count` elements, from which `layout` picks the tensor's own.
    pub(crate) fn strided(mut self, layout: Layout, stored_count: usize) -> Result<Self> {
        layout.check_bounds(stored_count).map_err(|error| {
            Error::malformed("the strides reach outside the data").caused_by(error)
        })?;
        let plain = layout.is_contiguous(ndcast_shape::Order::C)
            && layout.shape().element_count() == stored_count;
        self.shape = layout.shape().clone();
        if let Content::Dense(dense) = &mut self.content {
            dense.strided = (!plain).then(|| Box::new(Strided { layout, stored_count }));
        }
        Ok(self)
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("key", &self.key())
            .field("shape", &self.shape)
            .field("dtype", &self.dtype())
            .field("type_name", &self.type_name)
            .finish_non_exhaustive()
    }
}

/// The size in bytes of `count` elements.
pub(crate) fn storage_len(dtype: DType, count: usize) -> Result<u64> {
    dtype.storage_len_u64(count as u64).ok_or_else(|| {
        Error::malformed(format_args!("the size of {count} {dtype} elements overflows"))
    })
}
