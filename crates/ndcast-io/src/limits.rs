//! The limits past which input is refused. Each is far above what real checkpoints need.

use crate::error::{Error, ErrorKind, Result};

/// The greatest number of something that is accepted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limit {
    pub(crate) max: u64,
    /// What is counted, as in "65 axes".
    unit: &'static str,
}

/// A header, a shard index, or any other text that is parsed in one piece. The figure is the one
/// that the safetensors format sets.
pub(crate) const HEADER: Limit = Limit::new(100_000_000, "bytes of header");
pub(crate) const NAME: Limit = Limit::new(65_535, "bytes in a name");
/// NumPy's own limit.
pub(crate) const RANK: Limit = Limit::new(64, "axes");
pub(crate) const TENSORS: Limit = Limit::new(1_000_000, "tensors");
pub(crate) const SHARDS: Limit = Limit::new(10_000, "shards");
pub(crate) const NESTING: Limit = Limit::new(32, "levels of nesting");
pub(crate) const MEMBERS: Limit = Limit::new(1_000_000, "members of a JSON object");
pub(crate) const INDEX_METADATA: Limit = Limit::new(2 << 20, "bytes of metadata in a shard index");
/// Type names, and the reasons why entries cannot be converted. A zip can compress them.
pub(crate) const DESCRIPTIONS: Limit = Limit::new(64 << 20, "bytes of type names");
pub(crate) const CONFIG: Limit = Limit::new(16 << 20, "bytes of config");
pub(crate) const CONFIG_OBJECTS: Limit = Limit::new(100_000, "objects in a config");
pub(crate) const FILES: Limit = Limit::new(100_000, "files and folders in a model");

impl Limit {
    pub(crate) const fn new(max: u64, unit: &'static str) -> Self {
        Self { max, unit }
    }

    /// What a file's tensors may add up to once decoded. Deflate expands by 1032 at most.
    pub(crate) fn expansion(file_len: u64) -> Self {
        let max = file_len.saturating_mul(2048).max(16 << 20);
        Self::new(max, "bytes of tensors in a file of this size")
    }

    pub(crate) fn check(self, count: u64) -> Result<()> {
        let Self { max, unit } = self;
        if count > max {
            let message = format!("{count} {unit}, where the limit is {max}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }
}
