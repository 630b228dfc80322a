//! The two buffers that every entrant reads and writes.

use std::path::Path;

use anyhow::Result;
use memmap2::MmapMut;
use tempfile::NamedTempFile;

/// Room for 64 Mi of the widest element.
const CAPACITY: usize = 8 << 26;

/// Where the target starts. Like the source, it starts a page. The distance is no multiple of
/// 256 MiB, since a Zen's L1 cache cannot hold two lines that are so far apart.
pub(crate) const TARGET_OFFSET: usize = CAPACITY + (128 << 10);

/// How far past a cache line a large `Vec` starts, with glibc.
pub(crate) const VEC_OFFSET: usize = 16;

pub(crate) struct Arena {
    memory: MmapMut,
    file: Option<NamedTempFile>,
}

impl Arena {
    /// Buffers that are `shared` live in a file, in memory if the system has a place for that, so
    /// that another process can map them.
    pub(crate) fn new(shared: bool) -> Result<Self> {
        let len = TARGET_OFFSET + CAPACITY;
        let mut arena = if shared {
            let file = NamedTempFile::new_in("/dev/shm").or_else(|_| NamedTempFile::new())?;
            file.as_file().set_len(len as u64)?;
            // SAFETY: the only other user is our child process, which writes only while we wait.
            let memory = unsafe { MmapMut::map_mut(file.as_file())? };
            Self { memory, file: Some(file) }
        } else {
            Self { memory: MmapMut::map_anon(len)?, file: None }
        };
        arena.memory.fill(1);
        Ok(arena)
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(NamedTempFile::path)
    }

    /// The source and the target.
    pub(crate) fn buffers(&mut self) -> (&mut [u8], &mut [u8]) {
        self.memory.split_at_mut(TARGET_OFFSET)
    }
}
