//! The crate's error.

use core::fmt;
#[cfg(feature = "codecs")]
use std::io;

#[cfg(feature = "codecs")]
use ndcast_dtype::DType;

use crate::Algorithm;

/// Why a name did not parse, or an array could not be compressed or restored.
///
/// The streaming calls return it inside an `io::Error`; `Error::from` takes it out again.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Cause);

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text names no algorithm, or no record mode.
    UnknownName,
    /// The text is one of ND4J's misleading aliases.
    AmbiguousName,
    /// A custom codec's name is not registered, or cannot be.
    Codec,
    /// The algorithm or the custom codec does not take this dtype.
    Unsupported,
    /// A buffer's length does not fit the element count.
    Length,
    /// A value does not fit a lossy algorithm's dtype, under `Overflow::Error`.
    OutOfRange,
    /// The output would be larger than the caller's limit, or than its format allows.
    Limit,
    /// The payload is damaged, or disagrees with its descriptor.
    Malformed,
    /// A reader, a writer or a custom codec failed.
    Io,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("unknown compression algorithm {0}; the names are {names}", names = Names)]
    UnknownName(Quote),
    #[error(
        "{alias} is ambiguous: to ND4J it means {in_nd4j}, but it reads as {expected}, which {}; \
         name one of the two",
        if *expected == Algorithm::Noop { "keeps 32-bit floats" } else { "keeps 16 bits" }
    )]
    Alias { alias: &'static str, in_nd4j: Algorithm, expected: Algorithm },
    #[cfg(feature = "codecs")]
    #[error(transparent)]
    Codec(Fault),
}

/// The causes that only the codecs have.
#[cfg(feature = "codecs")]
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("{0} is not the mode of an ND4J record")]
    UnknownMode(Quote),
    #[error("CUSTOM is only a label: a custom codec goes by its own name, in a registry")]
    Unnamed,
    #[error("no codec named {0} is registered")]
    Unregistered(Quote),
    #[error("a codec cannot be named {0}: {1}")]
    BadName(Quote, &'static str),
    #[error("{algorithm} cannot compress {dtype}: it takes {takes}")]
    Dtype { algorithm: Algorithm, dtype: DType, takes: &'static str },
    #[error("the codec {name} does not take this array of {dtype}")]
    Refused { name: Quote, dtype: DType, source: io::Error },
    #[error("the size of {count} elements of {dtype} overflows")]
    TooMany { dtype: DType, count: u64 },
    #[error("a {mode} record holds at most {limit} elements, not {count}")]
    RecordCount { mode: crate::RecordMode, count: u64, limit: u64 },
    #[error("the elements take {expected} bytes, not {actual}")]
    Length { expected: u64, actual: u64 },
    #[error("the payload does not fit a buffer of {0} bytes")]
    NoRoom(usize),
    #[error(transparent)]
    Cast(ndcast_kernels::Error),
    #[error("the array takes {len} bytes, over the limit of {limit}")]
    Limit { len: u64, limit: u64 },
    #[error("{0}")]
    Malformed(String),
    #[error("the stream cannot go on after an error")]
    Failed,
    #[error("cannot read or write the payload")]
    Io(#[source] io::Error),
}

impl Error {
    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        match &self.0 {
            Cause::UnknownName(_) => ErrorKind::UnknownName,
            Cause::Alias { .. } => ErrorKind::AmbiguousName,
            #[cfg(feature = "codecs")]
            Cause::Codec(fault) => match fault {
                Fault::UnknownMode(_) => ErrorKind::UnknownName,
                Fault::Unnamed | Fault::Unregistered(_) | Fault::BadName(..) => ErrorKind::Codec,
                Fault::Dtype { .. } | Fault::Refused { .. } => ErrorKind::Unsupported,
                Fault::TooMany { .. } | Fault::Length { .. } | Fault::NoRoom(_) => {
                    ErrorKind::Length
                }
                Fault::Cast(error) => cast_kind(error),
                Fault::Limit { .. } | Fault::RecordCount { .. } => ErrorKind::Limit,
                Fault::Malformed(_) => ErrorKind::Malformed,
                Fault::Failed | Fault::Io(_) => ErrorKind::Io,
            },
        }
    }

    /// The index of the first element that was out of range.
    #[cfg(feature = "codecs")]
    pub fn index(&self) -> Option<u64> {
        match &self.0 {
            Cause::Codec(Fault::Cast(error)) => error.index(),
            _ => None,
        }
    }

    #[cfg(feature = "codecs")]
    pub(crate) fn malformed(message: impl fmt::Display) -> Self {
        Fault::Malformed(message.to_string()).into()
    }
}

#[cfg(feature = "codecs")]
fn cast_kind(error: &ndcast_kernels::Error) -> ErrorKind {
    use ndcast_kernels::ErrorKind as Cast;
    match error.kind() {
        Cast::OutOfRange | Cast::Inexact => ErrorKind::OutOfRange,
        Cast::Length => ErrorKind::Length,
        Cast::TooLarge => ErrorKind::Limit,
        Cast::UnknownName => ErrorKind::UnknownName,
        _ => ErrorKind::Unsupported,
    }
}

#[cfg(feature = "codecs")]
impl From<ndcast_kernels::Error> for Error {
    fn from(error: ndcast_kernels::Error) -> Self {
        Fault::Cast(error).into()
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        Self(cause)
    }
}

#[cfg(feature = "codecs")]
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Cause::Codec(fault))
    }
}

#[cfg(feature = "codecs")]
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Fault::Io(error).into())
    }
}

#[cfg(feature = "codecs")]
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error.0 {
            Cause::Codec(Fault::Io(error)) => error,
            Cause::Codec(Fault::Malformed(_)) => Self::new(io::ErrorKind::InvalidData, error),
            _ => Self::new(io::ErrorKind::InvalidInput, error),
        }
    }
}

/// The start of some untrusted text, kept without allocating. It displays quoted and escaped.
pub(crate) struct Quote {
    bytes: [u8; Self::CAPACITY],
    len: u8,
    cut: bool,
}

impl Quote {
    const CAPACITY: usize = 46;

    pub(crate) fn new(text: &str) -> Self {
        let mut len = text.len().min(Self::CAPACITY);
        while !text.is_char_boundary(len) {
            len -= 1;
        }
        let mut bytes = [0; Self::CAPACITY];
        bytes[..len].copy_from_slice(&text.as_bytes()[..len]);
        Self { bytes, len: len as u8, cut: len < text.len() }
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = str::from_utf8(&self.bytes[..self.len.into()]).map_err(|_| fmt::Error)?;
        write!(f, "{text:?}{}", if self.cut { "..." } else { "" })
    }
}

impl fmt::Debug for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Displays as the list of the algorithms' names.
struct Names;

impl fmt::Display for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (i, algorithm) in Algorithm::ALL.iter().enumerate() {
            write!(f, "{}{algorithm}", if i == 0 { "" } else { ", " })?;
        }
        Ok(())
    }
}
