//! What is done to each block of one tensor.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::{self as kernels, Caster, Losses, Overflow, Rounding};

use crate::elements::{Block, block_len, room};
use crate::error::{Error, Result};

/// The rules that a conversion casts by.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rules {
    pub(crate) overflow: Overflow,
    pub(crate) rounding: Option<Rounding>,
    pub(crate) exact: bool,
}

/// One pair of dtypes, under some [`Rules`].
#[derive(Clone, Copy)]
pub(crate) struct Cast {
    pub(crate) from: DType,
    pub(crate) to: DType,
    /// Absent where the bytes can pass through untouched.
    caster: Option<Caster>,
    exact: bool,
}

/// Room for one block, before and after its cast.
#[derive(Default)]
pub(crate) struct Buffers {
    pub(crate) source: Vec<u8>,
    target: Vec<u8>,
}

/// A block that is ready to be written.
pub(crate) struct Finished<'s> {
    bytes: Bytes<'s>,
    pub(crate) count: usize,
    pub(crate) losses: Losses,
}

/// Where a finished block is: in the input, or at the start of one of its [`Buffers`].
enum Bytes<'s> {
    Input(&'s [u8]),
    Source { len: usize },
    Target { len: usize },
}

impl Finished<'_> {
    pub(crate) fn bytes<'b>(&'b self, buffers: &'b Buffers) -> &'b [u8] {
        match self.bytes {
            Bytes::Input(bytes) => bytes,
            Bytes::Source { len } => &buffers.source[..len],
            Bytes::Target { len } => &buffers.target[..len],
        }
    }
}

impl Cast {
    pub(crate) fn new(from: DType, to: DType, rules: Rules) -> Result<Self> {
        // A copy still makes each bool 0 or 1, and clears the spare half of a last 4-bit byte.
        let caster = if from == to && from != DType::Bool && from.bits() >= 8 {
            None
        } else {
            let caster = Caster::new(from, to).map_err(Error::casting)?.overflow(rules.overflow);
            match rules.rounding.filter(|_| from != to) {
                Some(rounding) => Some(caster.rounding(rounding).map_err(Error::casting)?),
                None => Some(caster),
            }
        };
        let exact = rules.exact;
        Ok(Self { from, to, caster, exact })
    }

    /// Loads a claimed block and casts it, to elements in the byte order asked for.
    pub(crate) fn apply<'s>(
        &self,
        block: &Block<'s>,
        order: ByteOrder,
        buffers: &mut Buffers,
    ) -> Result<Finished<'s>> {
        let (count, len) = (block.count, block_len(self.to, block.count));
        let Some(caster) = self.caster else {
            block.load(order, &mut buffers.source)?;
            let bytes = block.borrow(order).map_or(Bytes::Source { len }, Bytes::Input);
            return Ok(Finished { bytes, count, losses: Losses::default() });
        };
        let source = block.load(ByteOrder::NATIVE, &mut buffers.source)?;
        let target = room(&mut buffers.target, len);
        let losses = if self.exact {
            caster.run_exact(source, target, count).map(|()| Losses::default())
        } else {
            caster.run_counting(source, target, count)
        };
        let losses = losses.map_err(|error| block.place(rebase(error, block.first)))?;
        if order != ByteOrder::NATIVE {
            kernels::swap_bytes(self.to, target).map_err(Error::casting)?;
        }
        Ok(Finished { bytes: Bytes::Target { len }, count, losses })
    }
}

/// A kernel's error, with its index counted from the start of the tensor.
fn rebase(error: kernels::Error, first: usize) -> Error {
    Error::casting(match error.index() {
        Some(index) => error.with_index(first as u64 + index),
        None => error,
    })
}
