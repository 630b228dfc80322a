//! Buffers that are used again, so that a block costs no allocation.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The buffers that are not in use.
#[derive(Debug, Default)]
pub struct Pool(Mutex<Vec<Vec<u8>>>);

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
#[derive(Debug)]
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
#[derive(Debug)]
pub struct Bytes<'p>(Held<'p>);

#[derive(Debug)]
enum Held<'p> {
    Borrowed(&'p [u8]),
    Buffered(Buffer<'p>),
}

impl<'p> Bytes<'p> {
    pub(crate) fn borrowed(bytes: &'p [u8]) -> Self {
        Self(Held::Borrowed(bytes))
    }

    /// The bytes in a buffer, where they can be changed.
    pub(crate) fn into_buffer(self, pool: &'p Pool) -> Buffer<'p> {
        match self.0 {
            Held::Buffered(buffer) => buffer,
            Held::Borrowed(bytes) => {
                let mut buffer = pool.take(bytes.len());
                buffer.copy_from_slice(bytes);
                buffer
            }
        }
    }

    /// Only the `len` bytes from `start` on.
    pub(crate) fn part(self, start: usize, len: usize, pool: &'p Pool) -> Self {
        if len == self.len() {
            return self;
        }
        let mut part = pool.take(len);
        part.copy_from_slice(&self[start..][..len]);
        part.into()
    }
}

impl<'p> From<Buffer<'p>> for Bytes<'p> {
    fn from(buffer: Buffer<'p>) -> Self {
        Self(Held::Buffered(buffer))
    }
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.0 {
            Held::Borrowed(bytes) => bytes,
            Held::Buffered(buffer) => buffer,
        }
    }
}

/// A panic is passed on when the threads are joined, so a poisoned lock needs no second one.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The size in bytes of a number of elements that is known to fit in memory.
pub(crate) fn byte_len(dtype: ndcast_dtype::DType, count: usize) -> usize {
    dtype.storage_len(count).expect("the elements fit in memory")
}
