//! DJL's files. Both are made of the same array record, whose header is big-endian.

mod array;
mod list;
mod params;

pub(crate) use list::NdList;
pub(crate) use params::Params;
