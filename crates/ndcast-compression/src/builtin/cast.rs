//! The codecs whose payload is bare elements: the lossy ones, and NOOP.

use std::io::{self, BufRead, Write};

use ndcast_dtype::DType;
use ndcast_kernels::{Caster, Overflow};

use crate::error::{Error, Fault};
use crate::{Algorithm, Decode, Encode};

/// A lossy algorithm, in one direction.
pub(super) struct Cast {
    caster: Caster,
    /// The elements cast so far.
    done: u64,
    scratch: Vec<u8>,
}

impl Cast {
    pub(super) fn new(from: DType, to: DType, overflow: Overflow) -> Result<Self, Error> {
        let caster = Caster::new(from, to).map_err(Fault::Cast)?.overflow(overflow);
        Ok(Self { caster, done: 0, scratch: Vec::new() })
    }
}

/// Turns all of an array into its payload, in one pass. The lengths have been checked.
pub(crate) fn pack(
    algorithm: Algorithm,
    dtype: DType,
    overflow: Overflow,
    elements: &[u8],
    payload: &mut [u8],
) -> Result<(), Error> {
    match algorithm.stored_dtype() {
        Some(stored) => run(Cast::new(dtype, stored, overflow)?.caster, elements, payload, &mut 0)?,
        None => payload.copy_from_slice(elements),
    }
    Ok(())
}

/// The reverse of [`pack`].
pub(crate) fn unpack(
    algorithm: Algorithm,
    dtype: DType,
    payload: &[u8],
    elements: &mut [u8],
) -> Result<(), Error> {
    match algorithm.stored_dtype() {
        Some(stored) => {
            run(Cast::new(stored, dtype, Overflow::Native)?.caster, payload, elements, &mut 0)?;
        }
        None => elements.copy_from_slice(payload),
    }
    Ok(())
}

/// Casts the next part of an array. `done` counts the elements cast so far, so that an error's
/// index is relative to the whole array.
fn run(caster: Caster, src: &[u8], dst: &mut [u8], done: &mut u64) -> Result<(), Error> {
    let count = src.len() / width(caster.source());
    caster.run(src, dst, count).map_err(|error| {
        Fault::Cast(match (usize::try_from(*done), error.index()) {
            (Ok(start), _) => error.offset_by(start),
            // On a 32-bit target, a stream can have more than `usize::MAX` elements.
            (Err(_), index) => error.with_index(*done + index.unwrap_or(0)),
        })
    })?;
    *done += count as u64;
    Ok(())
}

fn width(dtype: DType) -> usize {
    dtype.bits() as usize / 8
}

impl Encode for Cast {
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
        let count = elements.len() / width(self.caster.source());
        self.scratch.resize(count * width(self.caster.target()), 0);
        run(self.caster, elements, &mut self.scratch, &mut self.done)?;
        payload.write_all(&self.scratch)
    }
}

impl Decode for Cast {
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
        let count = elements.len() / width(self.caster.target());
        self.scratch.resize(count * width(self.caster.source()), 0);
        payload.read_exact(&mut self.scratch)?;
        Ok(run(self.caster, &self.scratch, elements, &mut self.done)?)
    }
}

pub(super) struct Noop;

impl Encode for Noop {
    fn encode(&mut self, elements: &[u8], payload: &mut dyn Write) -> io::Result<()> {
        payload.write_all(elements)
    }
}

impl Decode for Noop {
    fn decode(&mut self, payload: &mut dyn BufRead, elements: &mut [u8]) -> io::Result<()> {
        payload.read_exact(elements)
    }
}
