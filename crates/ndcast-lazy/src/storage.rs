//! Where an expression's bytes come from.

use crate::error::Result;

/// Called now and then during long work, which stops if it returns an error.
pub type Poll<'p> = dyn FnMut() -> Result<()> + 'p;

/// How stored bytes will be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// All of them, from first to last.
    InOrder,
    /// In any order.
    Random {
        /// How many of the elements are wanted.
        count: usize,
    },
}

/// The bytes of a stored tensor, before they are opened.
pub trait Storage: Send + Sync {
    /// Prepares to read them. `poll` is to be called if that takes long.
    ///
    /// # Errors
    /// If they cannot be read, or `poll` fails.
    fn open(&self, access: Access, poll: &mut Poll<'_>) -> Result<Box<dyn ReadAt + '_>>;
}

/// Bytes that are read by offset, on several threads.
pub trait ReadAt: Sync {
    /// Fills `buffer` from `offset`.
    ///
    /// # Errors
    /// If the read fails.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()>;

    /// All the bytes, if they are in memory.
    fn as_slice(&self) -> Option<&[u8]>;

    /// Whether reads must come one at a time and in order, as only [`Access::InOrder`] allows.
    fn is_sequential(&self) -> bool {
        false
    }

    /// Called after the last read.
    ///
    /// # Errors
    /// If the bytes changed while they were read.
    fn check_unchanged(&self) -> Result<()> {
        Ok(())
    }
}

impl Storage for &[u8] {
    fn open(&self, _: Access, _: &mut Poll<'_>) -> Result<Box<dyn ReadAt + '_>> {
        Ok(Box::new(*self))
    }
}

impl ReadAt for &[u8] {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        buffer.copy_from_slice(&self[offset as usize..][..buffer.len()]);
        Ok(())
    }

    fn as_slice(&self) -> Option<&[u8]> {
        Some(self)
    }
}

impl Storage for Vec<u8> {
    fn open(&self, _: Access, _: &mut Poll<'_>) -> Result<Box<dyn ReadAt + '_>> {
        Ok(Box::new(&self[..]))
    }
}
