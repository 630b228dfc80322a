//! Buffers that are used again, so that a block costs no allocation.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use super::pipeline::lock;

/// The buffers that are not in use.
#[derive(Default)]
pub(crate) struct Pool(Mutex<Vec<Vec<u8>>>);

impl Pool {
    /// A buffer of `len` bytes of no particular value.
    pub(crate) fn take(&self, len: usize) -> Buffer<'_> {
        let mut spare = lock(&self.0);
        let fitting = (0..spare.len()).filter(|&at| spare[at].len() >= len);
        let bytes = match fitting.min_by_key(|&at| spare[at].len()) {
            Some(at) => spare.swap_remove(at),
            None => {
                // The new buffer replaces one that is too small, so their number stays low.
                spare.pop();
                vec![0; len]
            }
        };
        Buffer { bytes, len, pool: self }
    }
}

/// Bytes that go back to their pool when they are dropped.
pub(crate) struct Buffer<'p> {
    bytes: Vec<u8>,
    len: usize,
    pool: &'p Pool,
}

impl Deref for Buffer<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

impl DerefMut for Buffer<'_> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[..self.len]
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        lock(&self.pool.0).push(std::mem::take(&mut self.bytes));
    }
}

/// Bytes that are borrowed from the input, or held in a buffer.
pub(crate) enum Bytes<'p> {
    Borrowed(&'p [u8]),
    Buffered(Buffer<'p>),
}

impl<'p> Bytes<'p> {
    /// The bytes in a buffer, where they can be changed.
    pub(crate) fn into_buffer(self, pool: &'p Pool) -> Buffer<'p> {
        match self {
            Self::Buffered(buffer) => buffer,
            Self::Borrowed(bytes) => {
                let mut buffer = pool.take(bytes.len());
                buffer.copy_from_slice(bytes);
                buffer
            }
        }
    }
}

impl<'p> From<Buffer<'p>> for Bytes<'p> {
    fn from(buffer: Buffer<'p>) -> Self {
        Self::Buffered(buffer)
    }
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Buffered(buffer) => buffer,
        }
    }
}
