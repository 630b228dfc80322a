//! Where a pickle's bytes come from.

use std::io::{self, Read};

/// Bytes that are read from first to last.
pub trait Input {
    /// The position of the next byte.
    fn offset(&self) -> u64;

    /// Reads exactly as many bytes as `buffer` holds.
    ///
    /// # Errors
    /// If fewer are left, or the read fails.
    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<()>;

    /// Passes over `len` bytes.
    ///
    /// # Errors
    /// As for [`fill`](Self::fill).
    fn pass_over(&mut self, len: u64) -> io::Result<()>;
}

impl Input for io::Cursor<&[u8]> {
    fn offset(&self) -> u64 {
        self.position()
    }

    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        self.read_exact(buffer)
    }

    fn pass_over(&mut self, len: u64) -> io::Result<()> {
        let end =
            self.position().checked_add(len).filter(|&end| end <= self.get_ref().len() as u64);
        end.map(|end| self.set_position(end)).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }
}
