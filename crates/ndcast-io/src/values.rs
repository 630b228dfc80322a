//! A tensor's elements as numbers, for arithmetic on them.

use ndcast_dtype::{ByteOrder, DType, Kind};
use ndcast_kernels::Caster;

use crate::elements::Elements;
use crate::error::{Error, Result};

/// How many elements are taken at a time. As `f64`, they stay in a core's own cache.
const BLOCK_COUNT: usize = 16 << 10;

/// Reads blocks of a tensor, in the host's byte order.
pub(crate) struct Blocks<'s> {
    elements: Elements<'s>,
    buffer: Vec<u8>,
}

/// Some consecutive real numbers. A complex element is two of them.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Reals<'b> {
    pub(crate) dtype: DType,
    pub(crate) bytes: &'b [u8],
    pub(crate) count: usize,
}

impl<'s> Blocks<'s> {
    pub(crate) fn new(elements: Elements<'s>) -> Self {
        Self { elements, buffer: Vec::new() }
    }

    pub(crate) fn next(&mut self) -> Result<Option<Reals<'_>>> {
        let Some(block) = self.elements.claim(BLOCK_COUNT, &mut self.buffer)? else {
            return Ok(None);
        };
        let dtype = self.elements.dtype();
        Ok(Some(Reals {
            dtype: dtype.component(),
            bytes: block.load(ByteOrder::NATIVE, &mut self.buffer)?,
            count: block.count * if dtype.kind() == Kind::Complex { 2 } else { 1 },
        }))
    }
}

impl Reals<'_> {
    /// The nearest `f64` to each, which is the number itself unless it is a 64-bit integer.
    pub(crate) fn widen(self, wide: &mut Vec<f64>) -> Result<&[f64]> {
        wide.resize(self.count, 0.0);
        Caster::new(self.dtype, DType::F64)
            .and_then(|caster| caster.run(self.bytes, bytemuck::cast_slice_mut(wide), self.count))
            .map_err(Error::casting)?;
        Ok(wide)
    }

    /// The numbers themselves if they are 64-bit integers, and otherwise none.
    pub(crate) fn long_integers(self) -> impl Iterator<Item = i128> {
        let long = matches!(self.dtype, DType::I64 | DType::U64);
        let (words, _) = if long { self.bytes } else { &[] }.as_chunks();
        words.iter().map(move |&word| match self.dtype {
            DType::I64 => i64::from_ne_bytes(word).into(),
            _ => u64::from_ne_bytes(word).into(),
        })
    }
}
