//! What a format implements in order to be written.

use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndcast_dtype::{ByteOrder, DType};
use ndcast_quant::gguf::TensorType;
use ndcast_shape::Shape;

use crate::error::{Error, Result};
use crate::index::{Metadata, Value};
use crate::warning::Warning;

/// One format's writer. It says which dtypes it holds, and never casts.
#[expect(clippy::missing_errors_doc, reason = "each method says what it refuses")]
pub trait Writer: Sync {
    /// What the format can say of its tensors' names. The planner fits the names to it.
    fn names(&self) -> Names;

    /// Whether the format has room for metadata. If not, the planner drops it with a warning.
    fn holds_metadata(&self) -> bool {
        false
    }

    /// Whether the format has `dtype`. If not, the planner refuses and suggests another.
    fn holds(&self, dtype: DType, options: &WriteOptions) -> bool;

    /// Refuses options that the format has no use for.
    fn check_options(&self, options: &WriteOptions) -> Result<()> {
        options.refuse_any()
    }

    /// The dtype that elements of `dtype` are stored as. Only a lossy codec makes it another.
    fn stored_dtype(&self, dtype: DType, _: &WriteOptions) -> DType {
        dtype
    }

    /// Sees the whole file before anything is written, and may refuse it or warn of it.
    fn check(&self, _: &Contents<'_>, _: &mut Vec<Warning>) -> Result<()> {
        Ok(())
    }

    /// Writes the file, from the sink's current position. It copies each item once, in any order,
    /// except that a tensor's later [parts](Item::part) directly follow its first.
    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()>;

    /// The size of the file, unless it depends on the elements' values.
    ///
    /// The default suits a writer that passes the elements to the sink as they are.
    fn len(&self, contents: &Contents<'_>) -> Result<Option<u64>> {
        let counter = Counter::default();
        self.write(contents, &mut &counter, &mut &counter)?;
        Ok(Some(counter.end.into_inner()))
    }
}

/// How a format names its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    /// It holds exactly one array, with no name.
    Lone,
    /// A name may be absent, and may repeat.
    Free,
    /// Either no tensor has a name, or each has one of its own.
    NoneOrUnique,
    /// Each tensor has a name of its own.
    Unique,
}

/// The options that only some formats take.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The codec of an ND4J array.
    #[cfg(feature = "nd4j")]
    pub compression: Option<Compression>,
    /// The versions of ND4J to write for.
    #[cfg(feature = "nd4j")]
    pub generation: Option<ndcast_shape_info::Generation>,
}

/// The codec that an ND4J array is to be written with.
#[cfg(feature = "nd4j")]
#[derive(Clone, Debug)]
pub enum Compression {
    /// One of ND4J's own.
    BuiltIn(ndcast_compression::Algorithm),
    /// The one that a registry has under a name.
    Custom(ndcast_compression::Registry, String),
}

impl WriteOptions {
    fn refuse_any(&self) -> Result<()> {
        #[cfg(feature = "nd4j")]
        if self.compression.is_some() || self.generation.is_some() {
            let message = "only the nd4j and nd4j-serde formats take a compression or a generation";
            return Err(Error::options(message));
        }
        Ok(())
    }
}

/// What one file is to hold.
#[derive(Debug)]
pub struct Contents<'p> {
    /// The tensors, in the order in which the file lists them.
    pub items: &'p [Item],
    /// It is empty unless the format [holds metadata](Writer::holds_metadata).
    pub metadata: &'p Metadata,
    /// GGUF's, which takes no other.
    pub typed_metadata: &'p [(String, Value)],
    /// The format's own options.
    pub options: &'p WriteOptions,
}

/// One tensor of a file.
#[derive(Debug)]
pub struct Item {
    /// Always there under [`Names::Unique`], and never under [`Names::Lone`].
    pub name: Option<Arc<str>>,
    /// The extents.
    pub shape: Shape,
    /// The dtype that the file declares.
    pub dtype: DType,
    /// The dtype that the [`Feed`] gives: see [`Writer::stored_dtype`].
    pub stored: DType,
    /// The type of GGUF's blocks that the [`Feed`] gives instead. Both dtypes are then `u8`.
    pub blocks: Option<TensorType>,
    /// What the [`Feed`] knows it by.
    pub id: usize,
    /// Its number among the neighbouring items that are made together, such as a weight's codes and
    /// then its scales. It is 0 for most.
    pub part: usize,
}

impl Item {
    /// The name, or nothing.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// How many bytes the [`Feed`] gives.
    pub fn storage_len(&self) -> u64 {
        let count = self.shape.element_count() as u64;
        match self.blocks {
            Some(blocks) => {
                (count / blocks.block_len() as u64).saturating_mul(blocks.block_size() as u64)
            }
            None => self.stored.storage_len_u64(count).unwrap_or(u64::MAX),
        }
    }
}

/// Where a file is written. It is buffered.
pub trait Sink: Write + Seek + Send {
    /// Writes all of `bytes`.
    ///
    /// # Errors
    /// If the write fails.
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(Error::writing)
    }
}

impl<T: Write + Seek + Send> Sink for T {}

/// Where a writer gets its elements.
pub trait Feed {
    /// Writes all of an item's elements to `out`, in C order, as its stored dtype.
    ///
    /// # Errors
    /// If they cannot be made or written.
    fn copy(&mut self, item: &Item, order: ByteOrder, out: &mut (dyn Write + Send)) -> Result<()>;
}

/// Stands in for both the sink and the feed, to count the bytes of a file without writing it.
#[derive(Default)]
struct Counter {
    position: AtomicU64,
    end: AtomicU64,
}

impl Counter {
    fn go_to(&self, position: u64) -> u64 {
        self.position.store(position, Relaxed);
        self.end.fetch_max(position, Relaxed);
        position
    }

    fn advance(&self, len: u64) {
        self.go_to(self.position.load(Relaxed).saturating_add(len));
    }
}

impl Write for &Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.advance(bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for &Counter {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        Ok(self.go_to(match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(offset) => self.end.load(Relaxed).saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.position.load(Relaxed).saturating_add_signed(offset),
        }))
    }
}

impl Feed for &Counter {
    fn copy(&mut self, item: &Item, _: ByteOrder, _: &mut (dyn Write + Send)) -> Result<()> {
        self.advance(item.storage_len());
        Ok(())
    }
}
