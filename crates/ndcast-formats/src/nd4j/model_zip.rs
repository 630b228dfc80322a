//! A Deeplearning4j model: a zip of its configuration, and of streams that hold all of its
//! parameters and its updater's state as one flat array each.

use ndcast_shape::Shape;

use super::array::Place;
use super::normalizer;
use super::stream::Streams;
use crate::bytes::Source;
use crate::bytes::archive::{self, Member};
use crate::error::{Error, Result};
use crate::index::{Entry, Index};
use crate::limits;
use crate::warning::WarningKind;
use crate::{ReadOptions, Reader};

const CONFIGURATION: &str = "configuration.json";
const COEFFICIENTS: &str = "coefficients.bin";
const NO_PARAMETERS: &str = "noParams.marker";

pub(crate) struct ModelZip;

impl Reader for ModelZip {
    fn recognises(&self, head: &[u8], source: &Source<'_>) -> bool {
        let is_ours = |member: &Member| matches!(member.name(), COEFFICIENTS | NO_PARAMETERS);
        archive::is_zip(head) && archive::members(source).is_ok_and(|all| all.iter().any(is_ours))
    }

    fn read(&self, source: &Source<'_>, options: &ReadOptions) -> Result<Index> {
        let members = archive::members(source)?;
        let has_parameters = members.iter().all(|member| member.name() != NO_PARAMETERS);
        let mut index = Index::default();
        for member in &members {
            let place = Place { source, member: Some(member), options };
            match member.name() {
                CONFIGURATION => read_configuration(source, member, &mut index),
                NO_PARAMETERS => Ok(()),
                COEFFICIENTS if member.len() == 0 && !has_parameters => Ok(()),
                COEFFICIENTS => read_array(place, "coefficients", &mut index),
                "updaterState.bin" => read_extra("updater_state", &mut index, |index| {
                    read_array(place, "updater_state", index)
                }),
                "normalizer.bin" => read_extra("normalizer", &mut index, |index| {
                    normalizer::read(place, "normalizer.", index)
                }),
                name => index.push(unreadable(name, "it is a member that holds no array")),
            }
            .map_err(|error| error.in_member(member.name()))?;
        }
        Ok(index)
    }
}

fn read_configuration(source: &Source<'_>, member: &Member, index: &mut Index) -> Result<()> {
    limits::HEADER.check(member.len())?;
    let (data, mut bytes) = (member.data(0..member.len()), Vec::new());
    data.open(source)?.read_to_end(&mut bytes).map_err(Error::reading)?;
    // Java wrote it in the platform's encoding.
    let text = String::from_utf8(bytes).unwrap_or_else(|error| {
        index.warn(
            WarningKind::Irregular,
            format_args!("{CONFIGURATION} is not UTF-8, and was read as Latin-1"),
        );
        error.as_bytes().iter().copied().map(char::from).collect()
    });
    index.metadata.insert(CONFIGURATION.to_owned(), text);
    Ok(())
}

fn read_array(place: Place<'_>, name: &str, index: &mut Index) -> Result<()> {
    let mut streams = Streams::new(place, index);
    streams.read(Some(name))?;
    streams.finish();
    Ok(())
}

/// Reads a member that, if it is damaged, must not keep anyone from the model's parameters.
fn read_extra(
    name: &str,
    index: &mut Index,
    read: impl FnOnce(&mut Index) -> Result<()>,
) -> Result<()> {
    let count = index.entries.len();
    read(index).or_else(|error| {
        index.entries.truncate(count);
        index.push(Entry::damaged(&error).ok_or(error)?.named(name))
    })
}

fn unreadable(name: &str, reason: &str) -> Entry {
    Entry::other("object", Shape::scalar(), reason).named(name)
}
