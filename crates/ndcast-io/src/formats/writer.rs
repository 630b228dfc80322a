//! What a format implements in order to be written.

use std::io::{self, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ndcast_dtype::{ByteOrder, DType};
use ndcast_shape::Shape;

use crate::error::{Error, Result};
use crate::index::Metadata;
use crate::warning::Warning;

pub(crate) trait Writer: Sync {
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

    /// Writes the file, from the sink's current position. It copies each item once, in any order.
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
#[cfg_attr(not(feature = "default"), allow(dead_code, reason = "each format has one of these"))]
pub(crate) enum Names {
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
pub(crate) struct WriteOptions {
    #[cfg(feature = "nd4j")]
    pub(crate) compression: Option<super::Compression>,
    #[cfg(feature = "nd4j")]
    pub(crate) generation: Option<ndcast_shape_info::Generation>,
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
#[cfg_attr(
    not(feature = "default"),
    allow(dead_code, reason = "each format needs only some of these")
)]
pub(crate) struct Contents<'p> {
    pub(crate) items: &'p [Item],
    pub(crate) metadata: &'p Metadata,
    pub(crate) options: &'p WriteOptions,
}

/// One tensor of a file.
#[derive(Debug)]
pub(crate) struct Item {
    /// Always there under [`Names::Unique`], and never under [`Names::Lone`].
    pub(crate) name: Option<Arc<str>>,
    pub(crate) shape: Shape,
    /// The dtype that the file declares.
    pub(crate) dtype: DType,
    /// The dtype that the [`Feed`] gives: see [`Writer::stored_dtype`].
    pub(crate) stored: DType,
    /// What the [`Feed`] knows it by.
    pub(crate) id: usize,
}

impl Item {
    pub(crate) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// How many bytes the [`Feed`] gives.
    pub(crate) fn storage_len(&self) -> u64 {
        let count = self.shape.element_count() as u64;
        self.stored.storage_len_u64(count).unwrap_or(u64::MAX)
    }
}

/// Where a file is written. It is buffered.
pub(crate) trait Sink: Write + Seek + Send {
    fn put(&mut self, bytes: &[u8]) -> Result<()> {
        self.write_all(bytes).map_err(Error::writing)
    }
}

impl<T: Write + Seek + Send> Sink for T {}

/// Where a writer gets its elements.
#[cfg_attr(not(feature = "default"), allow(dead_code, reason = "a build may have no writer"))]
pub(crate) trait Feed {
    /// Writes all of an item's elements to `out`, in C order, as its stored dtype.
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
