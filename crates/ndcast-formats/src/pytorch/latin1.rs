//! Bytes as Python 3 pickles them below protocol 3: as text, with a character for each.

use std::io::{self, BufRead, BufReader, Read};

use crate::bytes::{ByteReader, Data, Source, Transform};
use crate::error::{Error, Result};

/// UTF-8 text, whose characters are the bytes that are wanted.
pub(super) struct Latin1(pub(super) Data);

impl Transform for Latin1 {
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>> {
        Ok(Box::new(Characters { text: BufReader::new(self.0.open(source)?), lead: None }))
    }
}

struct Characters<'s> {
    text: BufReader<ByteReader<'s>>,
    /// The first byte of a character of two, until the second is read.
    lead: Option<u8>,
}

impl Read for Characters<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let invalid = || Error::malformed("the text that stands for the bytes is not Latin-1");
        let mut len = 0;
        while len == 0 && !buffer.is_empty() {
            let text = self.text.fill_buf()?;
            let text = &text[..text.len().min(buffer.len())];
            if text.is_empty() {
                return self.lead.map_or(Ok(0), |_| Err(invalid().into()));
            }
            for &byte in text {
                buffer[len] = match (self.lead.take(), byte) {
                    (None, ..0x80) => byte,
                    (None, 0xc2 | 0xc3) => {
                        self.lead = Some(byte);
                        continue;
                    }
                    (Some(lead), 0x80..0xc0) => (lead << 6) | (byte & 0x3f),
                    _ => return Err(invalid().into()),
                };
                len += 1;
            }
            let used = text.len();
            self.text.consume(used);
        }
        Ok(len)
    }
}
