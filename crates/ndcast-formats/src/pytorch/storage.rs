//! A storage: where its bytes are, and what its elements are.

use std::ops::Range;

use ndcast_dtype::{ByteOrder, DType, System};

use crate::bytes::Data;
use crate::bytes::archive::Member;
use crate::error::{Error, Result};
use crate::pickle::{Id, Values};

/// What holds some bytes.
#[derive(Clone)]
pub(super) enum Place {
    File,
    Member(Member),
}

impl Place {
    pub(super) fn data(&self, range: Range<u64>) -> Data {
        match self {
            Self::File => Data::Range(range),
            Self::Member(member) => member.data(range),
        }
    }

    pub(super) fn is_deflated(&self) -> bool {
        matches!(self, Self::Member(member) if member.is_deflated())
    }
}

/// A flat run of elements, of which tensors are views.
#[derive(Clone)]
pub(super) struct Storage {
    pub(super) element: Element,
    pub(super) byte_order: ByteOrder,
    pub(super) place: Place,
    pub(super) range: Range<u64>,
}

impl Storage {
    /// The `count` elements from `offset` on, as `element`s.
    pub(super) fn part(&self, element: Element, offset: u64, count: u64) -> Result<Self> {
        let (start, len) = (element.len_of(offset), self.range.end - self.range.start);
        let end = start.saturating_add(element.len_of(count));
        if end > len {
            let message = format!("a storage needs {end} bytes of data, but has {len}");
            return Err(Error::malformed(message));
        }
        let range = self.range.start + start..self.range.start + end;
        Ok(Self { element, range, ..self.clone() })
    }
}

/// The type of a storage's or a tensor's elements.
#[derive(Clone, Copy)]
pub(super) struct Element {
    /// PyTorch's name for it.
    pub(super) name: &'static str,
    /// Absent if it is none of ours.
    pub(super) dtype: Option<DType>,
    /// The size in bytes. One of PyTorch's 4-bit floats is a pair of ours.
    pub(super) len: u64,
}

/// The storages of quantised tensors, each with the size of an element.
const QUANTISED: [(&str, u64); 5] =
    [("QInt8", 1), ("QUInt8", 1), ("QInt32", 4), ("QUInt4x2", 1), ("QUInt2x4", 1)];

impl Element {
    pub(super) fn of_dtype(dtype: DType) -> Self {
        let name = System::Torch.name_of(dtype).unwrap_or(dtype.name());
        Self { name, dtype: Some(dtype), len: dtype.bits().div_ceil(8).into() }
    }

    /// That of a class such as `torch.FloatStorage`.
    pub(super) fn of_storage(values: &Values, class: Id) -> Result<Self> {
        let (module, name) = (values.global(class))
            .ok_or_else(|| Error::malformed("the type of a storage is not a class"))?;
        let is_torch = module.split('.').next() == Some("torch");
        let known = |stem| match stem {
            "Untyped" | "_Untyped" => Some(Self::of_dtype(DType::U8)),
            _ => System::Torch.dtype_of_name(stem).map(Self::of_dtype).or_else(|| {
                let &(name, len) = QUANTISED.iter().find(|(name, _)| *name == stem)?;
                Some(Self { name, dtype: None, len })
            }),
        };
        name.strip_suffix("Storage").filter(|_| is_torch).and_then(known).ok_or_else(|| {
            let class = format!("{module}.{name}");
            Error::unsupported(format_args!("the storage class {class:?} is not known"))
        })
    }

    /// The size in bytes of `count` elements, or more than any file has if that overflows.
    pub(super) fn len_of(self, count: u64) -> u64 {
        count.saturating_mul(self.len)
    }
}
