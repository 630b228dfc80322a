//! Joining the slices that a large tensor is stored in.

use std::io::{self, Read};
use std::ops::Range;

use crate::bytes::{ByteReader, Data, Source, Transform};
use crate::error::Result;

/// The bytes of `ranges`, one after another.
pub(super) fn joined(ranges: Vec<Range<u64>>) -> Data {
    match &ranges[..] {
        [only] => Data::Range(only.clone()),
        _ => Data::Transformed(Box::new(Slices(ranges))),
    }
}

struct Slices(Vec<Range<u64>>);

impl Transform for Slices {
    fn open<'s>(&'s self, source: &'s Source<'s>) -> Result<ByteReader<'s>> {
        Ok(Box::new(Joined { source, current: Box::new(io::empty()), later: self.0.iter() }))
    }
}

struct Joined<'s> {
    source: &'s Source<'s>,
    current: ByteReader<'s>,
    later: std::slice::Iter<'s, Range<u64>>,
}

impl Read for Joined<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let len = self.current.read(buffer)?;
            if len > 0 || buffer.is_empty() {
                return Ok(len);
            }
            match self.later.next() {
                Some(range) => self.current = Box::new(self.source.window(range.clone())),
                None => return Ok(0),
            }
        }
    }
}
