//! A saved normalizer: its kind, then the streams of its statistics.

use super::array::Place;
use super::stream::Streams;
use crate::bytes::Source;
use crate::error::{Error, Result};
use crate::index::Index;
use crate::java::{read_i32, read_utf};
use crate::{ReadOptions, Reader};

/// `NORMALIZER`, as Java writes text.
const MAGIC: [u8; 12] = *b"\0\x0aNORMALIZER";

pub(crate) struct Normalizer;

impl Reader for Normalizer {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        head.starts_with(&MAGIC)
    }

    fn read(&self, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
        let mut index = Index::default();
        read(Place { source, member: None, options }, "", &mut index)?;
        Ok(index)
    }
}

/// Adds a normalizer's arrays and metadata to `index`, under names that start with `prefix`.
///
/// One of a kind that cannot be read is an `Unsupported` error, and adds nothing.
pub(super) fn read(place: Place<'_>, prefix: &str, index: &mut Index) -> Result<()> {
    let mut streams = Streams::new(place, index);
    let cursor = streams.cursor()?;
    if cursor.array()? != MAGIC || read_i32(cursor)? != 1 {
        return Err(Error::unsupported("the normalizer is not in version 1 of ND4J's format"));
    }
    let kind = read_utf(cursor)?;
    let (statistics, settings) = match &*kind {
        "STANDARDIZE" => (["mean", "std"], &[][..]),
        "MIN_MAX" => (["min", "max"], &["target_min", "target_max"][..]),
        _ => {
            return Err(Error::unsupported(format_args!(
                "the normalizer is of the kind {kind:?}; STANDARDIZE and MIN_MAX can be read"
            )));
        }
    };
    let subjects = if cursor.array()? == [0] { &["features"][..] } else { &["features", "labels"] };
    for setting in settings {
        let value = f64::from_be_bytes(streams.cursor()?.array()?);
        streams.index.metadata.insert(format!("{prefix}{setting}"), value.to_string());
    }
    for subject in subjects {
        for statistic in statistics {
            streams.read(Some(&format!("{prefix}{subject}_{statistic}")))?;
        }
    }
    streams.finish();
    Ok(())
}
