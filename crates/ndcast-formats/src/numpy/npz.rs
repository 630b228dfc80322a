//! An npz archive.

use std::io::{self, Seek, SeekFrom, Write};

use ndcast_dtype::DType;
use ndcast_shape::Shape;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use super::header::{Header, MAGIC};
use super::npy::{self, Npy};
use crate::bytes::Source;
use crate::bytes::archive::{self, Member};
use crate::error::{Error, Result};
use crate::index::{Entry, Index};
use crate::limits;
use crate::warning::Warning;
use crate::{Contents, Feed, Names, ReadOptions, Reader, Sink, WriteOptions, Writer};

const SUFFIX: &str = ".npy";

pub(crate) struct Npz;

impl Reader for Npz {
    fn recognises(&self, head: &[u8], source: &Source<'_>) -> bool {
        // A damaged archive is claimed, so that reading it can say what is wrong.
        let is_array = |member: &Member| is_array(member, source).unwrap_or(true);
        let arrays = |members: Vec<Member>| members.is_empty() || members.iter().any(is_array);
        archive::is_zip(head) && archive::members(source).map_or(true, arrays)
    }

    fn read(&self, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
        let (mut index, mut damage) = (Index::default(), None);
        for member in archive::members(source)? {
            let name = member.name().strip_suffix(SUFFIX).unwrap_or(member.name());
            let placed = |error: Error| error.in_member(member.name()).in_tensor(name);
            let entry = match read_member(&member, source, options) {
                Ok(entry) => entry,
                Err(error) => {
                    let entry = Entry::damaged(&error);
                    let Some(entry) = entry else { return Err(placed(error)) };
                    damage.get_or_insert(placed(error));
                    entry
                }
            };
            index.push(entry.named(name))?;
        }
        // A damaged member does not keep anyone from the others, if there are any.
        match damage {
            Some(error) if index.entries.iter().all(|entry| entry.dtype().is_none()) => Err(error),
            _ => Ok(index),
        }
    }
}

/// NumPy goes by a member's content, not its name.
fn is_array(member: &Member, source: &Source<'_>) -> Result<bool> {
    Ok(member.len() >= MAGIC.len() as u64 && member.cursor(source).array()? == *MAGIC)
}

fn read_member(member: &Member, source: &Source<'_>, options: &ReadOptions) -> Result<Entry> {
    if !is_array(member, source)? {
        return Ok(Entry::other("file", Shape::scalar(), "it is a member that holds no npy array"));
    }
    let mut cursor = member.cursor(source);
    let entry = Header::read(&mut cursor)?
        .into_entry(&cursor, &options.assumed, |range| member.data(range))?;
    Ok(if member.is_deflated() { entry.compressed("deflate") } else { entry })
}

impl Writer for Npz {
    fn names(&self) -> Names {
        Names::Unique
    }

    fn holds(&self, dtype: DType, options: &WriteOptions) -> bool {
        Npy.holds(dtype, options)
    }

    fn check(&self, contents: &Contents<'_>, _: &mut Vec<Warning>) -> Result<()> {
        for item in contents.items {
            let name = item.name();
            let len = (name.len() + SUFFIX.len()) as u64;
            limits::NAME.check(len).map_err(|error| error.in_tensor(name))?;
            if name.contains('\0') {
                return Err(
                    Error::unsupported("NumPy would cut the name short at its NUL").in_tensor(name)
                );
            }
        }
        Ok(())
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        // As NumPy does, every member is marked Zip64. The date and system are fixed, so that the
        // bytes are too.
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::STORE)
            .large_file(true)
            .system(zip::System::Unix)
            .last_modified_time(DateTime::DEFAULT);
        let failed = |error: zip::result::ZipError| Error::writing(error.into());
        let mut archive = ZipWriter::new(Fused { sink, position: None });
        for item in contents.items {
            archive.start_file(format_args!("{}{SUFFIX}", item.name()), options).map_err(failed)?;
            npy::write_array(item, &mut archive, feed)?;
        }
        archive.finish().map(drop).map_err(failed)
    }
}

/// A sink that, having failed once, accepts and discards all else.
///
/// A `ZipWriter` that is dropped early finishes its archive, and prints to standard error if that
/// fails.
struct Fused<'s> {
    sink: &'s mut dyn Sink,
    /// The pretended position, once the sink has failed.
    position: Option<u64>,
}

impl Fused<'_> {
    fn watch<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        if result.is_err() {
            // Past any real offset, so that the writer finds every length to be positive.
            self.position = Some(1 << 62);
        }
        result
    }
}

impl Write for Fused<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(position) = &mut self.position {
            *position += bytes.len() as u64;
            return Ok(bytes.len());
        }
        // A sink that is full may say so by accepting nothing.
        let written = self.sink.write_all(bytes);
        self.watch(written).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Seek for Fused<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let Some(position) = &mut self.position else {
            let sought = self.sink.seek(to);
            return self.watch(sought);
        };
        if let SeekFrom::Start(start) = to {
            *position = start;
        }
        Ok(*position)
    }
}
