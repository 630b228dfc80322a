//! What a format implements in order to be read.

use std::fmt::Display;

use ndcast_dtype::DType;
use ndcast_shape::Shape;

use crate::bytes::Source;
use crate::error::{Error, Result};
use crate::index::Index;
use crate::limits;

/// How many of a file's first bytes [`Reader::recognises`] is given.
pub(super) const HEAD_LEN: usize = 512;

pub(crate) trait Reader: Sync {
    /// Whether the file is meant to be in this format, even if it turns out to be damaged.
    ///
    /// `head` is what [`read_head`] gives. Formats are asked in the order of their table, and the
    /// first to say yes reads the file.
    fn recognises(&self, head: &[u8], source: &Source<'_>) -> bool;

    /// Lists the file from its headers, without reading the elements.
    fn read(&self, source: &Source<'_>, options: &ReadOptions) -> Result<Index>;
}

/// What some formats need to be told.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// What NumPy's opaque elements hold. Of two dtypes of one width, the later counts.
    pub assumed: Vec<DType>,
    /// Where to find the custom codecs that ND4J streams name.
    #[cfg(feature = "nd4j")]
    pub registry: ndcast_compression::Registry,
}

/// The first [`HEAD_LEN`] bytes, or the whole of a shorter file.
pub(crate) fn read_head(source: &Source<'_>) -> Result<Vec<u8>> {
    let mut head = vec![0; source.len().min(HEAD_LEN as u64) as usize];
    source.read_at(0, &mut head)?;
    Ok(head)
}

/// The shape with a header's extents, within the limit on rank.
#[cfg_attr(not(feature = "default"), allow(dead_code, reason = "a build may have no reader"))]
pub(super) fn checked_shape<T>(extents: &[T]) -> Result<Shape>
where
    T: Copy + Display + TryInto<usize>,
{
    limits::RANK.check(extents.len() as u64)?;
    let extent = |&extent: &T| {
        let invalid = |_| Error::malformed(format_args!("the extent {extent} is out of range"));
        extent.try_into().map_err(invalid)
    };
    let extents = extents.iter().map(extent).collect::<Result<Vec<usize>>>()?;
    Shape::new(&extents).map_err(|error| {
        Error::malformed(format_args!("the shape {extents:?} is invalid")).caused_by(error)
    })
}
