//! DJL's NDList: a count and that many arrays, or one array alone.

use ndcast_dtype::{ByteOrder, DType, System};

use super::array::{self, MAGIC};
use crate::bytes::{Cursor, Source};
use crate::error::{Error, Result};
use crate::index::Index;
use crate::java::read_count;
use crate::limits;
use crate::warning::Warning;
use crate::{Contents, Feed, Names, ReadOptions, Reader, Sink, WriteOptions, Writer};

pub(crate) struct NdList;

impl Reader for NdList {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        let array_at =
            |offset| head.get(offset..).is_some_and(|rest: &[u8]| rest.starts_with(&MAGIC));
        array_at(0) || array_at(4) || head == [0; 4]
    }

    fn read(&self, source: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        let cursor = &mut Cursor::new(source);
        let lone = Cursor::new(source).array().is_ok_and(|start| start == MAGIC);
        let count = if lone { 1 } else { read_count(cursor)? };
        limits::TENSORS.check(count).map_err(|error| error.at(0))?;

        let mut index = Index::default();
        let mut newest = None;
        for _ in 0..count {
            let (version, entry) = array::read(cursor)?;
            newest = newest.max(Some(version));
            index.push(entry)?;
        }
        index.version = newest.map(|version| version.to_string());
        index.warn_of_rest(cursor.remaining());
        Ok(index)
    }
}

impl Writer for NdList {
    fn names(&self) -> Names {
        Names::Free
    }

    fn holds(&self, dtype: DType, _: &WriteOptions) -> bool {
        // DJL has a name for `c64`, but keeps only half of such an array when it reads one.
        System::Djl.name_of(dtype).is_ok() && dtype != DType::C64
    }

    fn check(&self, contents: &Contents<'_>, _: &mut Vec<Warning>) -> Result<()> {
        if contents.items.is_empty() {
            return Err(Error::unsupported("DJL cannot load a list of no arrays"));
        }
        for item in contents.items {
            array::header(item).map_err(|error| match &item.name {
                Some(name) => error.in_tensor(name),
                None => error,
            })?;
        }
        Ok(())
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        sink.put(&(contents.items.len() as u32).to_be_bytes())?;
        for item in contents.items {
            sink.put(&array::header(item)?)?;
            feed.copy(item, ByteOrder::Little, sink)?;
        }
        Ok(())
    }
}
