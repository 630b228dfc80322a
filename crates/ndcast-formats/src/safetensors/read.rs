//! Reading a safetensors header.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;

use ndcast_dtype::System;
use serde::Deserialize;
use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{METADATA_KEY, Safetensors};
use crate::bytes::{Cursor, Data, Source};
use crate::error::{Error, Result};
use crate::index::{Entry, Index};
use crate::json::{self, Members};
use crate::limits;
use crate::reader::checked_shape;
use crate::warning::WarningKind;
use crate::{ReadOptions, Reader};

impl Reader for Safetensors {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        // A length of far less than 2^48, then the start of an object or of its first key.
        let [_, _, _, _, _, _, 0, 0, header @ ..] = head else {
            return false;
        };
        match header.trim_ascii_start() {
            [b'{', rest @ ..] => matches!(rest.trim_ascii_start(), [] | [b'"' | b'}', ..]),
            _ => false,
        }
    }

    fn read(&self, source: &Source<'_>, _: &ReadOptions) -> Result<Index> {
        let mut cursor = Cursor::new(source);
        let len = u64::from_le_bytes(cursor.array()?);
        let text = cursor.bytes(len, limits::HEADER)?;
        let mut header = Header {
            data: cursor.offset()..source.len(),
            index: Index::default(),
            ranges: Vec::new(),
            refusal: None,
        };
        let padding = text.iter().rev().take_while(|byte| b"\0 \t\r\n".contains(byte)).count();
        let (text, padding) = text.split_at(text.len() - padding);
        if padding.contains(&0) {
            header.index.warn(
                WarningKind::Irregular,
                "the header is padded with NUL bytes, which other readers refuse",
            );
        }
        let parsed = json::parse(&mut header, text, 8, "the JSON header");
        header.refusal.take().map_or(parsed, Err)?;
        header.check_names()?;
        header.check_tiling()?;
        Ok(header.index)
    }
}

/// Builds the index while the JSON is parsed, so that no tree of it is held.
struct Header {
    data: Range<u64>,
    index: Index,
    /// Each entry's bytes in the file, and its position.
    ranges: Vec<(u64, u64, usize)>,
    /// Why parsing was stopped, if the JSON itself was sound.
    refusal: Option<Error>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with dtype, shape and data_offsets")]
struct Record<'j> {
    #[serde(borrow)]
    dtype: Cow<'j, str>,
    shape: Vec<u64>,
    data_offsets: (u64, u64),
}

impl Header {
    fn add(&mut self, name: &str, record: Record<'_>) -> Result<()> {
        let (begin, end) = record.data_offsets;
        let available = self.data.end - self.data.start;
        if begin > end {
            return Err(Error::malformed(format_args!(
                "its data_offsets [{begin}, {end}] run backwards"
            )));
        }
        if end > available {
            let (expected, actual) = (end - begin, available.saturating_sub(begin));
            let message = format!(
                "the file is cut short: expected {expected} bytes of data, but {actual} are left"
            );
            return Err(Error::malformed(message).at(self.data.start.saturating_add(begin)));
        }
        let range = self.data.start + begin..self.data.start + end;
        self.ranges.push((range.start, range.end, self.index.entries.len()));

        let shape = checked_shape(&record.shape)?;
        let entry = match System::Safetensors.dtype_of_name(&record.dtype) {
            Some(dtype) if dtype.bits() == 4 && shape.element_count() % 2 == 1 => {
                return Err(Error::malformed("an odd number of 4-bit elements ends within a byte"));
            }
            Some(dtype) => {
                let type_name = System::Safetensors.name_of(dtype).unwrap_or_default();
                Entry::dense(dtype, type_name, shape, Data::Range(range))
            }
            None => {
                let reason = format!("the type {:?} is not supported", record.dtype);
                Entry::other(record.dtype.into_owned(), shape, reason)
            }
        };
        self.index.push(entry.named(name))
    }

    fn check_names(&self) -> Result<()> {
        let mut seen = HashSet::new();
        let mut names = self.index.entries.iter().map(Entry::key);
        match names.find(|&name| !seen.insert(name)) {
            Some(name) => Err(Error::malformed("the header lists it twice").in_tensor(name)),
            None => Ok(()),
        }
    }

    /// The format allows only strings. Any other value is kept as its JSON.
    fn add_metadata(&mut self, pairs: Vec<(String, &RawValue)>) -> serde_json::Result<()> {
        if let Some((key, _)) = pairs.iter().find(|(_, value)| !value.get().starts_with('"')) {
            self.index.warn(
                WarningKind::Irregular,
                format_args!(
                    "the value of the metadata key {key:?} is not a string, and is read as one"
                ),
            );
        }
        for (key, value) in pairs {
            let json = value.get();
            let text =
                if json.starts_with('"') { serde_json::from_str(json)? } else { json.to_owned() };
            self.index.metadata.insert(key, text);
        }
        Ok(())
    }

    /// The tensors must follow one another, with no gap and no overlap.
    fn check_tiling(&mut self) -> Result<()> {
        self.ranges.sort_unstable();
        let mut covered = self.data.start;
        for &(start, end, position) in &self.ranges {
            if start != covered {
                let fault = if start < covered { "overlaps another's" } else { "follows a gap" };
                let error = Error::malformed(format_args!("its data {fault}")).at(start);
                return Err(error.in_tensor(self.index.entries[position].key()));
            }
            covered = end;
        }
        self.index.warn_of_rest(self.data.end - covered);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Header {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for &mut Header {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of tensors")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(name) = map.next_key::<String>()? {
            if name == METADATA_KEY {
                if let Some(Members(pairs)) = map.next_value()? {
                    self.add_metadata(pairs).map_err(de::Error::custom)?;
                }
            } else if let Err(error) = self.add(&name, map.next_value()?) {
                self.refusal = Some(error.in_tensor(&name));
                return Err(de::Error::custom("refused"));
            }
        }
        Ok(())
    }
}
