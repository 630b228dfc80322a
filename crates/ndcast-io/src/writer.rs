//! What a format implements in order to be written.

use std::fmt::Display;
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

    /// Sees the whole file before anything is written. It may refuse, warn, and choose what each
    /// item is [stored](Item::stored) as.
    fn prepare(&self, _output: &mut Output) -> Result<()> {
        Ok(())
    }

    /// Writes the file, from the sink's current position. It copies each item once, in any order.
    fn write(&self, output: &Output, sink: &mut dyn Sink, feed: &mut dyn Feed) -> Result<()>;

    /// The size of the file, unless it depends on the elements' values.
    ///
    /// The default suits a writer that passes the elements to the sink as they are.
    fn len(&self, output: &Output) -> Result<Option<u64>> {
        let ruler = Ruler::default();
        self.write(output, &mut &ruler, &mut &ruler)?;
        Ok(Some(ruler.end.into_inner()))
    }
}

/// How a format names its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub(crate) compression: Option<crate::formats::Compression>,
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

/// One file that is to be written.
#[derive(Debug, Default)]
pub(crate) struct Output {
    pub(crate) items: Vec<Item>,
    pub(crate) metadata: Metadata,
    pub(crate) options: WriteOptions,
    pub(crate) warnings: Vec<Warning>,
}

impl Output {
    pub(crate) fn warn(&mut self, message: impl Display) {
        self.warnings.push(Warning::new(message));
    }
}

/// One tensor of an [`Output`].
#[derive(Debug)]
pub(crate) struct Item {
    /// Always there under [`Names::Unique`], and never under [`Names::Lone`].
    pub(crate) name: Option<Arc<str>>,
    pub(crate) shape: Shape,
    /// The dtype that the file declares.
    pub(crate) dtype: DType,
    /// The dtype that the [`Feed`] casts to: `dtype`, unless a lossy codec asks for another.
    pub(crate) stored: DType,
    /// The position of the entry that the elements come from.
    pub(crate) entry: usize,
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
pub(crate) trait Feed {
    /// Writes all of an item's elements to `out`, in C order, as its stored dtype.
    fn copy(&mut self, item: &Item, order: ByteOrder, out: &mut (dyn Write + Send)) -> Result<()>;
}

/// A sink and a feed in one, which move no bytes and only keep count.
#[derive(Default)]
struct Ruler {
    position: AtomicU64,
    end: AtomicU64,
}

impl Ruler {
    fn go_to(&self, position: u64) -> u64 {
        self.position.store(position, Relaxed);
        self.end.fetch_max(position, Relaxed);
        position
    }

    fn advance(&self, len: u64) {
        self.go_to(self.position.load(Relaxed).saturating_add(len));
    }
}

impl Write for &Ruler {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.advance(bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for &Ruler {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        Ok(self.go_to(match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(offset) => self.end.load(Relaxed).saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.position.load(Relaxed).saturating_add_signed(offset),
        }))
    }
}

impl Feed for &Ruler {
    fn copy(&mut self, item: &Item, _: ByteOrder, _: &mut (dyn Write + Send)) -> Result<()> {
        self.advance(item.storage_len());
        Ok(())
    }
}
