//! Reading a pickle through a [`Cursor`].

use std::io;

pub(super) use ndcast_pickle::{Id, Object, Span, Value, Values};

use crate::bytes::Cursor;
use crate::error::{Error, ErrorKind};

impl ndcast_pickle::Input for Cursor<'_> {
    fn offset(&self) -> u64 {
        Cursor::offset(self)
    }

    fn fill(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        Ok(Cursor::fill(self, buffer)?)
    }

    fn pass_over(&mut self, len: u64) -> io::Result<()> {
        Ok(self.skip(len).map(drop)?)
    }
}

impl From<ndcast_pickle::Error> for Error {
    fn from(error: ndcast_pickle::Error) -> Self {
        let kind = match error.kind() {
            ndcast_pickle::ErrorKind::Unsupported => ErrorKind::Unsupported,
            ndcast_pickle::ErrorKind::Limit => ErrorKind::Limit,
            _ => ErrorKind::Malformed,
        };
        let (own, offset) = (Self::new(kind, &error), error.offset());
        error.into_input_error().map_or(own, Self::reading).at(offset)
    }
}
