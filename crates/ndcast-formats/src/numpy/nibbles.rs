//! Packing the 4-bit elements that ml_dtypes stores one to a byte.

use std::io::{self, Read};

use crate::bytes::{ByteReader, Data, Source, Transform};
use crate::error::{Error, Result};

pub(super) fn packed(unpacked: Data) -> Data {
    Data::Transformed(Box::new(Unpacked(unpacked)))
}

struct Unpacked(Data);

impl Transform for Unpacked {
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>> {
        Ok(Box::new(Packer { unpacked: self.0.open(source)?, buffer: Vec::new() }))
    }
}

struct Packer<'s> {
    unpacked: ByteReader<'s>,
    buffer: Vec<u8>,
}

impl Read for Packer<'_> {
    fn read(&mut self, packed: &mut [u8]) -> io::Result<usize> {
        self.buffer.clear();
        (&mut self.unpacked).take(2 * packed.len() as u64).read_to_end(&mut self.buffer)?;
        if let Some(byte) = self.buffer.iter().find(|&&byte| byte > 0xf) {
            return Err(Error::malformed(format_args!(
                "the byte {byte:#04x} is not a 4-bit element"
            ))
            .into());
        }
        for (byte, pair) in packed.iter_mut().zip(self.buffer.chunks(2)) {
            *byte = pair[0] | pair.get(1).map_or(0, |high| high << 4);
        }
        Ok(self.buffer.len().div_ceil(2))
    }
}
