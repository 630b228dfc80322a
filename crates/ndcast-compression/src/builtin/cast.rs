//! The codecs whose payload is bare little-endian elements: the lossy ones, and NOOP.

use std::io::{self, BufRead, Write};

use ndcast_dtype::{ByteOrder, DType};
use ndcast_kernels::{Caster, Overflow, swap_bytes};

use crate::error::{Error, Fault};
use crate::{Algorithm, Decode, Encode};

const SWAP: bool = matches!(ByteOrder::NATIVE, ByteOrder::Big);

pub(crate) struct Cast {
    dtype: DType,
    /// What the payload holds, unless that is the elements themselves.
    stored: Option<DType>,
    overflow: Overflow,
    /// The elements packed so far.
    done: u64,
    scratch: Vec<u8>,
}

impl Cast {
    pub(crate) fn new(algorithm: Algorithm, dtype: DType, overflow: Overflow) -> Self {
        let stored = algorithm.stored_dtype();
        Self {
            dtype,
            stored,
            overflow,
            done: 0,
            scratch: Vec::new(),
        }
    }

    /// Turns the next elements into their payload, in one pass.
    pub(crate) fn pack(&mut self, elements: &[u8], payload: &mut [u8]) -> Result<(), Error> {
        match self.stored {
            Some(stored) => self.cast(self.dtype, stored, elements, payload)?,
            None => payload.copy_from_slice(elements),
        }
        self.reorder(payload)
    }

    /// Turns a payload in native byte order into its elements, in one pass.
    pub(crate) fn unpack(&mut self, payload: &[u8], elements: &mut [u8]) -> Result<(), Error> {
        match self.stored {
            Some(stored) => self.cast(stored, self.dtype, payload, elements)?,
            None => elements.copy_from_slice(payload),
        }
        Ok(())
    }

    fn cast(&mut self, from: DType, to: DType, src: &[u8], dst: &mut [u8]) -> Result<(), Error> {
        let count = src.len() / width(from);
        let caster = Caster::new(from, to).map_err(Fault::Cast)?;
        caster
            .overflow(self.overflow)
            .run(src, dst, count)
            .map_err(|error| {
                let index = self.done + error.index().unwrap_or(0);
                Fault::Cast(error.with_index(index))
            })?;
        self.done += count as u64;
        Ok(())
    }

    /// Changes a payload between native and little-endian order.
    fn reorder(&self, payload: &mut [u8]) -> Result<(), Error> {
        if SWAP {
            swap_bytes(self.stored.unwrap_or(self.dtype), payload).map_err(Fault::Cast)?;
        }
        Ok(())
    }

    /// Lends out the scratch buffer, sized for the payload of `elements`.
    fn scratch_for(&mut self, elements: &[u8]) -> Vec<u8> {
        let len = match self.stored {
            Some(stored) => elements.len() / width(self.dtype) * width(stored),
            None => elements.len(),
        };
        let mut scratch = std::mem::take(&mut self.scratch);
        scratch.resize(len, 0);
        scratch
    }
}

fn width(dtype: DType) -> usize {
    dtype.bits() as usize / 8
}

impl Encode for Cast {
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
        let mut block = self.scratch_for(elements);
        self.pack(elements, &mut block)?;
        self.scratch = block;
        payload.write_all(&self.scratch)
    }
}

impl Decode for Cast {
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
        let mut block = self.scratch_for(elements);
        payload.read_exact(&mut block)?;
        self.reorder(&mut block)?;
        self.unpack(&block, elements)?;
        self.scratch = block;
        Ok(())
    }
}
