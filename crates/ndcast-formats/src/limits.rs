//! The limits past which input is refused. Each is far above what real checkpoints need.

use crate::error::{Error, ErrorKind, Result};

/// The greatest number of something that is accepted.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// The number itself.
    pub max: u64,
    /// What is counted, as in "65 axes".
    unit: &'static str,
}

/// A header, a shard index, or any other text that is parsed in one piece. The figure is the one
/// that the safetensors format sets.
pub(crate) const HEADER: Limit = Limit::new(100_000_000, "bytes of header");
/// A tensor's name, or a key of the metadata.
pub const NAME: Limit = Limit::new(65_535, "bytes in a name");
/// NumPy's own limit.
pub(crate) const RANK: Limit = Limit::new(64, "axes");
pub(crate) const TENSORS: Limit = Limit::new(1_000_000, "tensors");
/// The files of one checkpoint.
pub const SHARDS: Limit = Limit::new(10_000, "shards");
/// Lists, objects or folders within each other.
pub const NESTING: Limit = Limit::new(32, "levels of nesting");
pub(crate) const MEMBERS: Limit = Limit::new(1_000_000, "members of a JSON object");
pub(crate) const INDEX_METADATA: Limit = Limit::new(2 << 20, "bytes of metadata in a shard index");
/// Type names, and the reasons why entries cannot be converted. A zip can compress them.
pub(crate) const DESCRIPTIONS: Limit = Limit::new(64 << 20, "bytes of type names");

impl Limit {
    /// `unit` says what is counted.
    pub const fn new(max: u64, unit: &'static str) -> Self {
        Self { max, unit }
    }

    /// What a file's tensors may add up to once decoded. Deflate expands by 1032 at most.
    pub(crate) fn expansion(file_len: u64) -> Self {
        let max = file_len.saturating_mul(2048).max(16 << 20);
        Self::new(max, "bytes of tensors in a file of this size")
    }

    /// Checks a number against the limit.
    ///
    /// # Errors
    /// If `count` is past it.
    pub fn check(self, count: u64) -> Result<()> {
        let Self { max, unit } = self;
        if count > max {
            let message = format!("{count} {unit}, where the limit is {max}");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        Ok(())
    }
}
