//! An npy file.

use std::io::Write;

use ndcast_dtype::{ByteOrder, DType};

use super::header::{self, Header, MAGIC};
use crate::bytes::{Cursor, Data, Source};
use crate::error::{Error, Result};
use crate::index::Index;
use crate::{Contents, Feed, Item, Names, ReadOptions, Reader, Sink, WriteOptions, Writer};

pub(crate) struct Npy;

impl Reader for Npy {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        head.starts_with(MAGIC)
    }

    fn read(&self, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
        let mut cursor = Cursor::new(source);
        let header = Header::read(&mut cursor)?;
        let mut index = Index { version: Some(format!("{}.0", header.major)), ..Index::default() };
        let mut end = source.len();
        let entry = header.into_entry(&cursor, &options.assumed, |range| {
            end = range.end;
            Data::Range(range)
        });
        index.push(entry.map_err(|error| match source.stem() {
            Some(stem) => error.in_tensor(&stem),
            None => error,
        })?)?;
        index.warn_of_rest(source.len() - end);
        Ok(index)
    }
}

impl Writer for Npy {
    fn names(&self) -> Names {
        Names::Lone
    }

    fn holds(&self, dtype: DType, _: &WriteOptions) -> bool {
        super::descr::descr_of(dtype).is_some()
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        contents.items.iter().try_for_each(|item| write_array(item, sink, feed))
    }
}

pub(super) fn write_array(
    item: &Item,
    out: &mut (dyn Write + Send),
    feed: &mut dyn Feed,
) -> Result<()> {
    out.write_all(&header::encode(item.dtype, &item.shape)?).map_err(Error::writing)?;
    feed.copy(item, ByteOrder::Little, out)
}
