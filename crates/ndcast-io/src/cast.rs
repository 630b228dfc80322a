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

/// One thread's room for a block, before and after its cast.
#[derive(Default)]
pub(crate) struct Buffers {
    pub(crate) source: Vec<u8>,
    target: Vec<u8>,
}

impl Cast {
    pub(crate) fn new(from: DType, to: DType, rules: Rules) -> Result<Self> {
        // A copy still makes each bool 0 or 1, and clears the spare half of a last 4-bit byte.
        let caster = if from == to && from != DType::Bool && from.bits() >= 8 {
            None
        } else {
            let caster = Caster::new(from, to)
                .map_err(Error::casting)?
                .overflow(rules.overflow);
            match rules.rounding.filter(|_| from != to) {
                Some(rounding) => Some(caster.rounding(rounding).map_err(Error::casting)?),
                None => Some(caster),
            }
        };
        let exact = rules.exact;
        Ok(Self {
            from,
            to,
            caster,
            exact,
        })
    }

    /// Loads a claimed block and casts it, to elements in the byte order asked for.
    pub(crate) fn apply<'b>(
        &self,
        block: &Block<'b>,
        order: ByteOrder,
        buffers: &'b mut Buffers,
    ) -> Result<(&'b [u8], Losses)> {
        let Some(caster) = self.caster else {
            return Ok((block.load(order, &mut buffers.source)?, Losses::default()));
        };
        let source = block.load(ByteOrder::NATIVE, &mut buffers.source)?;
        let target = room(&mut buffers.target, block_len(self.to, block.count));
        let losses = if self.exact {
            caster
                .run_exact(source, target, block.count)
                .map(|()| Losses::default())
        } else {
            caster.run_counting(source, target, block.count)
        };
        let losses = losses.map_err(|error| block.place(rebase(error, block.first)))?;
        if order != ByteOrder::NATIVE {
            kernels::swap_bytes(self.to, target).map_err(Error::casting)?;
        }
        Ok((target, losses))
    }
}

/// A kernel's error, with its index counted from the start of the tensor.
fn rebase(error: kernels::Error, first: usize) -> Error {
    Error::casting(match error.index() {
        Some(index) => error.with_index(first as u64 + index),
        None => error,
    })
}
