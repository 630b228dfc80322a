//! Listing a Deeplearning4j model by layer.

use std::marker::PhantomData;

use ndcast_formats::{FileSet, Format, json};
use ndcast_model::dl4j;
use ndcast_shape::Layout;
use serde::de::IgnoredAny;

use super::opened::Opened;
use super::options::OpenOptions;
use crate::error::{Error, ErrorKind, Result};
use crate::warning::{Warning, WarningKind};

const CONFIGURATION: &str = "configuration.json";

/// Opens the files with the one vector of a model, if they are one, cut into its layers' parameters.
pub(super) fn open<'a>(mut files: FileSet<'a>, options: &OpenOptions) -> Result<Opened<'a>> {
    let vector = files.entries().iter().position(|entry| entry.name() == Some("coefficients"));
    let Some(vector) = vector.filter(|_| files.format() == Some(Format::Dl4j)) else {
        return Ok(Opened::new(files, options));
    };
    let text = files.metadata().get(CONFIGURATION).ok_or_else(|| {
        Error::new(
            ErrorKind::Malformed,
            format_args!("there is no {CONFIGURATION} to give the layers"),
        )
    })?;
    let count = files.entries()[vector].shape().element_count();
    let parameters = parameters(text, count).map_err(|error| error.in_member(CONFIGURATION))?;
    files.cut(
        vector,
        parameters
            .iter()
            .map(|it| (it.name.clone(), Layout::contiguous(it.shape.clone(), it.order))),
    )?;

    let mut opened = Opened::new(files, options);
    opened.warnings.extend(parameters.iter().filter_map(|it| {
        Some(
            Warning::new(WarningKind::Irregular, format_args!("{:?} {}", it.name, it.warning?))
                .about(&it.name),
        )
    }));
    Ok(opened)
}

fn parameters(text: &str, count: usize) -> Result<Vec<dl4j::Parameter>> {
    // This gives a syntax error its byte offset.
    json::parse(PhantomData::<IgnoredAny>, text.as_bytes(), 0, "the configuration")?;
    Ok(dl4j::parameters(text, count)?)
}
