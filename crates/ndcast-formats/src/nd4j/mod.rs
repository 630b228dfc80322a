//! ND4J's two encodings of an array, and the files that hold several of its streams.

mod array;
mod binary_serde;
mod compatibility;
mod dataset;
mod form;
mod model_zip;
mod normalizer;
mod ordinal;
mod stream;
mod write;

pub(crate) use binary_serde::BinarySerde;
pub(crate) use dataset::DataSet;
pub(crate) use model_zip::ModelZip;
pub(crate) use normalizer::Normalizer;
pub(crate) use stream::Stream;

/// The type's name that stands in for the dtype of a compressed array.
const COMPRESSED: &str = "COMPRESSED";
