//! A saved `DataSet`: a byte of flags, then a stream for each array that it has.

use super::array::Place;
use super::stream::{Streams, opens_a_stream};
use crate::bytes::Source;
use crate::error::Result;
use crate::index::Index;
use crate::warning::WarningKind;
use crate::{ReadOptions, Reader};

const FEATURES: u8 = 1;
const LABELS: u8 = 2;
const LABELS_ARE_FEATURES: u8 = 4;
const FEATURES_MASK: u8 = 8;
const LABELS_MASK: u8 = 16;
/// Example metadata and label names, which follow the streams as serialised Java objects.
const OBJECTS: u8 = 32 | 64;

pub(crate) struct DataSet;

impl Reader for DataSet {
    fn recognises(&self, head: &[u8], _: &Source<'_>) -> bool {
        matches!(head, [1..128, rest @ ..] if opens_a_stream(rest))
    }

    fn read(&self, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
        let place = Place { source, member: None, options };
        let mut index = Index::default();
        let mut streams = Streams::new(place, &mut index);
        let [flags] = streams.cursor()?.array()?;
        let has = |flag| flags & flag != 0;
        if has(FEATURES) {
            streams.read(Some("features"))?;
        }
        if has(LABELS) {
            streams.read(Some("labels"))?;
        } else if has(FEATURES) && has(LABELS_ARE_FEATURES) {
            let mut again = Streams::new(place, streams.index);
            again.cursor()?.skip(1)?;
            again.read(Some("labels"))?;
        }
        for (flag, name) in [(FEATURES_MASK, "features_mask"), (LABELS_MASK, "labels_mask")] {
            if has(flag) {
                streams.read(Some(name))?;
            }
        }
        if has(OBJECTS) {
            drop(streams);
            index.warn(
                WarningKind::Unread,
                "the label names or example metadata are Java objects, and are left out",
            );
        } else {
            streams.finish();
        }
        Ok(index)
    }
}
