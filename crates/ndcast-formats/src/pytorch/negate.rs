//! Tensors whose value is the negation or the conjugate of what is stored.

use std::io::{self, Read};

use ndcast_dtype::{ByteOrder, DType};

use crate::bytes::{ByteReader, Data, Source, Transform};
use crate::error::Result;

/// How many bytes are changed at a time. The size of every element divides it.
const CHUNK_LEN: u64 = 64 << 10;

/// A tensor's `neg` and `conj` flags.
#[derive(Clone, Copy, Default)]
pub(super) struct Negation {
    pub(super) neg: bool,
    pub(super) conj: bool,
}

impl Negation {
    /// The values that the `stored` elements stand for, unless their dtype cannot be negated.
    pub(super) fn apply(self, stored: Data, dtype: DType, byte_order: ByteOrder) -> Option<Data> {
        use DType::*;
        let len = dtype.bits() as usize / 8;
        let (len, negated, is_integer) = match dtype {
            C64 | C128 => (len / 2, [self.neg, self.neg != self.conj], false),
            _ if !self.neg => return Some(stored),
            F16 | BF16 | F32 | F64 => (len, [true; 2], false),
            U8 | I8 | I16 | I32 | I64 => (len, [true; 2], true),
            _ => return None,
        };
        if negated == [false; 2] {
            return Some(stored);
        }
        Some(Data::Transformed(Box::new(Negated { stored, len, negated, is_integer, byte_order })))
    }
}

/// A run of numbers, of which a complex element is two.
struct Negated {
    stored: Data,
    /// The size of a number in bytes.
    len: usize,
    /// Whether those at even positions are negated, and those at odd ones.
    negated: [bool; 2],
    is_integer: bool,
    byte_order: ByteOrder,
}

impl Negated {
    fn negate(&self, number: &mut [u8]) {
        if self.byte_order == ByteOrder::Big {
            number.reverse();
        }
        if self.is_integer {
            let mut carry = true;
            for byte in &mut *number {
                (*byte, carry) = (!*byte).overflowing_add(carry.into());
            }
        } else {
            number[self.len - 1] ^= 0x80;
        }
        if self.byte_order == ByteOrder::Big {
            number.reverse();
        }
    }
}

impl Transform for Negated {
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>> {
        let stored = self.stored.open(source)?;
        Ok(Box::new(Negating { numbers: self, stored, chunk: io::Cursor::default() }))
    }
}

struct Negating<'s> {
    numbers: &'s Negated,
    stored: ByteReader<'s>,
    chunk: io::Cursor<Vec<u8>>,
}

impl Read for Negating<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            self.chunk.set_position(0);
            let chunk = self.chunk.get_mut();
            chunk.clear();
            self.stored.by_ref().take(CHUNK_LEN).read_to_end(chunk)?;
            for (position, number) in chunk.chunks_exact_mut(self.numbers.len).enumerate() {
                if self.numbers.negated[position % 2] {
                    self.numbers.negate(number);
                }
            }
        }
        self.chunk.read(buffer)
    }
}
