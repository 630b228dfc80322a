//! One tensor of a file, as its header describes it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::Arc;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_quant::gguf::{BlockDecoder, TensorType};
use ndcast_shape::{Layout, Shape};

use crate::bytes::Data;
use crate::error::{Error, ErrorKind, Result};

/// One tensor of a [`Checkpoint`](crate::Checkpoint), or something else that is stored among them.
pub struct Entry {
    pub(crate) name: Option<Arc<str>>,
    /// Set only where it differs from the name.
    pub(crate) key: Option<Arc<str>>,
    /// Which of its checkpoint's sources holds it.
    pub(crate) source: u32,
    shape: Shape,
    type_name: Cow<'static, str>,
    compression: Option<Box<str>>,
    content: Content,
}

enum Content {
    Dense(Dense),
    /// It stands for a quantised weight's values, which have this dtype unless another is asked for.
    Decoded(DType),
    Other {
        kind: ErrorKind,
        reason: Box<str>,
        packed: Option<Box<Packed>>,
    },
}

/// The blocks of a tensor that a GGUF file holds quantised.
pub(crate) struct Packed {
    pub(crate) block: TensorType,
    /// That of the blocks' scales.
    pub(crate) byte_order: ByteOrder,
    /// Where the blocks lie in the entry's source, end to end and in C order.
    pub(crate) range: Range<u64>,
}

impl Packed {
    /// A decoder to `f32`, in which libggml's values are exact.
    pub(crate) fn decoder(&self) -> Result<BlockDecoder, ndcast_quant::Error> {
        BlockDecoder::new(self.block, DType::F32)?.byte_order(self.byte_order)
    }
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
            Content::Decoded(dtype) => Some(*dtype),
            Content::Other { .. } => None,
        }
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
        self.packed().map(|packed| packed.range.end - packed.range.start)
    }

    /// The name of the compression that the elements are stored under.
    pub fn compression(&self) -> Option<&str> {
        self.compression.as_deref()
    }

    /// Why the entry cannot be read or converted, if that is so.
    pub fn unconvertible(&self) -> Option<&str> {
        match &self.content {
            Content::Dense(_) | Content::Decoded(_) => None,
            Content::Other { reason, .. } => Some(reason),
        }
    }

    /// The entry that stands for a quantised weight's values, or says why it cannot be decoded.
    pub(super) fn decoded(scheme: String, shape: Shape, dtype: Result<DType, String>) -> Self {
        let content = dtype.map_or_else(
            |reason| Content::Other { kind: ErrorKind::Scale, reason: reason.into(), packed: None },
            Content::Decoded,
        );
        Self::new(scheme.into(), shape, content)
    }

    pub(crate) fn is_decoded(&self) -> bool {
        matches!(self.content, Content::Decoded(_))
    }

    /// The dtype that a cast of it starts from. A decoded value is exact as an `f64`.
    pub(crate) fn source_dtype(&self) -> Result<DType> {
        if self.is_decoded() { Ok(DType::F64) } else { self.as_dense().map(|dense| dense.dtype) }
    }

    /// The key, and the name if that is another.
    pub(crate) fn spellings(&self) -> impl Iterator<Item = &str> + Clone {
        std::iter::once(self.key()).chain(self.name().filter(|_| self.key.is_some()))
    }

    /// Where each element is among those that the data holds.
    pub(crate) fn layout(&self) -> Layout {
        match &self.content {
            Content::Dense(Dense { strided: Some(strided), .. }) => strided.layout.clone(),
            _ => Layout::contiguous(self.shape.clone(), ndcast_shape::Order::C),
        }
    }

    pub(crate) fn packed(&self) -> Option<&Packed> {
        match &self.content {
            Content::Dense(_) | Content::Decoded(_) => None,
            Content::Other { packed, .. } => packed.as_deref(),
        }
    }

    /// How many elements the data holds.
    pub(crate) fn stored_count(&self) -> usize {
        match &self.content {
            Content::Dense(Dense { strided: Some(strided), .. }) => strided.stored_count,
            _ => self.shape.element_count(),
        }
    }

    /// The array, or the error that names this entry as unconvertible.
    pub(crate) fn as_dense(&self) -> Result<&Dense> {
        match &self.content {
            Content::Dense(dense) => Ok(dense),
            Content::Decoded(_) => {
                Err(Error::new(ErrorKind::Scale, "it is quantised").in_tensor(self.key()))
            }
            Content::Other { kind, reason, .. } => {
                let error = Error::new(*kind, format_args!("cannot be converted: {reason}"));
                Err(error.in_tensor(self.key()))
            }
        }
    }
}

/// How readers make entries.
#[cfg_attr(
    not(feature = "default"),
    allow(dead_code, reason = "each format needs only some of these")
)]
impl Entry {
    /// A nameless array of little-endian elements in C order.
    pub(crate) fn dense(
        dtype: DType,
        type_name: impl Into<Cow<'static, str>>,
        shape: Shape,
        data: Data,
    ) -> Self {
        let dense = Dense { dtype, byte_order: ByteOrder::Little, data, strided: None };
        Self::new(type_name.into(), shape, Content::Dense(dense))
    }

    /// Something that is not a dense array of a known dtype. The `reason` follows "cannot be
    /// converted: ", as in "it holds text".
    pub(crate) fn other(
        type_name: impl Into<Cow<'static, str>>,
        shape: Shape,
        reason: impl Display,
    ) -> Self {
        let (kind, reason) = (ErrorKind::Unconvertible, reason.to_string().into());
        Self::new(type_name.into(), shape, Content::Other { kind, reason, packed: None })
    }

    /// Stands for a part of a file that could not be read, if the fault is in that part alone.
    pub(crate) fn damaged(error: &Error) -> Option<Self> {
        let is_local = matches!(error.kind(), ErrorKind::Malformed | ErrorKind::Unsupported);
        is_local.then(|| Self::other("object", Shape::scalar(), error))
    }

    /// Plain bytes whose dtype the user could supply.
    pub(crate) fn opaque(type_name: String, shape: Shape, reason: impl Display) -> Self {
        let (kind, reason) = (ErrorKind::Opaque, reason.to_string().into());
        Self::new(type_name.into(), shape, Content::Other { kind, reason, packed: None })
    }

    fn new(type_name: Cow<'static, str>, shape: Shape, content: Content) -> Self {
        Self { name: None, key: None, source: 0, shape, type_name, compression: None, content }
    }

    pub(crate) fn named<'n>(mut self, name: impl Into<Option<&'n str>>) -> Self {
        self.name = name.into().map(Arc::from);
        self
    }

    /// Says where the blocks are, of an entry that was made as [something other](Self::other).
    pub(crate) fn with_packed(mut self, blocks: Packed) -> Self {
        if let Content::Other { packed, .. } = &mut self.content {
            *packed = Some(Box::new(blocks));
        }
        self
    }

    pub(crate) fn compressed(mut self, compression: &str) -> Self {
        self.compression = Some(compression.into());
        self
    }

    pub(crate) fn byte_order(mut self, byte_order: ByteOrder) -> Self {
        if let Content::Dense(dense) = &mut self.content {
            dense.byte_order = byte_order;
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
