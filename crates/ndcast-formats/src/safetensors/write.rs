//! Writing a safetensors file.

use std::cmp::Reverse;

use ndcast_dtype::{ByteOrder, DType, System};
use serde::{Serialize, Serializer, ser::SerializeMap};

use super::{METADATA_KEY, Safetensors};
use crate::error::{Error, Result};
use crate::limits;
use crate::warning::Warning;
use crate::{Contents, Feed, Names, Sink, WriteOptions, Writer};

impl Writer for Safetensors {
    fn names(&self) -> Names {
        Names::Unique
    }

    fn holds_metadata(&self) -> bool {
        true
    }

    fn holds(&self, dtype: DType, _: &WriteOptions) -> bool {
        System::Safetensors.name_of(dtype).is_ok()
    }

    fn check(&self, contents: &Contents<'_>, _: &mut Vec<Warning>) -> Result<()> {
        for item in contents.items {
            let count = item.shape.element_count();
            let fault = if item.name() == METADATA_KEY {
                "safetensors keeps this name for its metadata".to_owned()
            } else if item.dtype.bits() == 4 && count % 2 == 1 {
                format!("safetensors needs an even number of 4-bit elements, not {count}")
            } else {
                continue;
            };
            return Err(Error::unsupported(fault).in_tensor(item.name()));
        }
        Ok(())
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        // With the widest elements first, a padded header leaves every tensor aligned.
        let mut order: Vec<usize> = (0..contents.items.len()).collect();
        order.sort_by_key(|&position| Reverse(contents.items[position].dtype.bits()));
        let mut starts = vec![0; order.len()];
        let mut end = 0_u64;
        for &position in &order {
            starts[position] = end;
            end = end.saturating_add(contents.items[position].storage_len());
        }

        let mut header = serde_json::to_vec(&Header { contents, starts: &starts })
            .map_err(|error| Error::writing(error.into()))?;
        header.resize(header.len().next_multiple_of(8), b' ');
        limits::HEADER.check(header.len() as u64)?;
        sink.put(&(header.len() as u64).to_le_bytes())?;
        sink.put(&header)?;
        drop(header);

        // A weight's parts are made together, and their places may be far apart.
        let (items, mut at) = (contents.items, 0_u64);
        let mut go = |sink: &mut dyn Sink, to: u64, len: u64| {
            let by =
                to.wrapping_sub(std::mem::replace(&mut at, to.saturating_add(len))).cast_signed();
            if by == 0 { Ok(()) } else { sink.seek_relative(by).map_err(Error::writing) }
        };
        for first in order.into_iter().filter(|&position| items[position].part == 0) {
            let later = items[first + 1..].iter().take_while(|item| item.part > 0).count();
            for (item, &start) in items[first..=first + later].iter().zip(&starts[first..]) {
                go(sink, start, item.storage_len())?;
                feed.copy(item, ByteOrder::Little, sink)?;
            }
        }
        go(sink, end, 0)
    }
}

/// Lists the tensors in the plan's order, whatever the order of their data.
struct Header<'o> {
    contents: &'o Contents<'o>,
    starts: &'o [u64],
}

#[derive(Serialize)]
struct Record<'o> {
    dtype: &'static str,
    shape: &'o [usize],
    data_offsets: [u64; 2],
}

impl Serialize for Header<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        if !self.contents.metadata.is_empty() {
            map.serialize_entry(METADATA_KEY, self.contents.metadata)?;
        }
        for (item, &start) in self.contents.items.iter().zip(self.starts) {
            let record = Record {
                dtype: System::Safetensors
                    .name_of(item.dtype)
                    .map_err(serde::ser::Error::custom)?,
                shape: item.shape.extents(),
                data_offsets: [start, start.saturating_add(item.storage_len())],
            };
            map.serialize_entry(item.name(), &record)?;
        }
        map.end()
    }
}
