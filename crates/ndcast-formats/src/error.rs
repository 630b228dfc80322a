//! The crate's error type.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use ndcast_dtype::DType;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written, and where.
///
/// The message names the file, the tensor and the byte offset where they are known. Names in it
/// are quoted and escaped.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

/// What sort of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system failed a read or a write.
    Io,
    /// The content, or a format's name, is none that this crate knows.
    UnknownFormat,
    /// The file breaks its format's rules, or is cut short.
    Malformed,
    /// The file or the request is valid, but cannot be handled: an ONNX file, say.
    Unsupported,
    /// The input is past one of the stated limits.
    Limit,
    /// An entry holds text, objects or sparse data, not a dense array of a known dtype.
    Unconvertible,
    /// An entry holds plain bytes whose dtype the file does not state.
    Opaque,
    /// The options or the output's name do not suit the format.
    Options,
    /// The output format lacks a tensor's dtype. See [`Error::suggested_dtype`].
    MissingDType,
    /// The file is only part of a checkpoint.
    Incomplete,
    /// An input file was changed after it was opened.
    Changed,
    /// The caller's [`Poll`](crate::Poll) or [`Feed`](crate::Feed) stopped the work.
    Stopped,
}

#[derive(Debug, thiserror::Error)]
#[error("{place}{message}")]
struct Details {
    kind: ErrorKind,
    message: String,
    place: Place,
    suggested_dtype: Option<DType>,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

#[derive(Debug, Default)]
struct Place {
    path: Option<PathBuf>,
    member: Option<String>,
    tensor: Option<String>,
    offset: Option<u64>,
}

/// A longer name is cut short in a message.
const MAX_NAME_CHARS: usize = 256;

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(f, "{}: ", path.display())?;
        }
        for (what, name) in [("member", &self.member), ("tensor", &self.tensor)] {
            let Some(name) = name else { continue };
            match name.char_indices().nth(MAX_NAME_CHARS) {
                Some((end, _)) => write!(f, "{what} {:?}…: ", &name[..end])?,
                None => write!(f, "{what} {name:?}: ")?,
            }
        }
        match self.offset {
            Some(offset) => write!(f, "at byte {offset}: "),
            None => Ok(()),
        }
    }
}

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.place.path.as_deref()
    }

    /// The tensor at fault.
    pub fn tensor(&self) -> Option<&str> {
        self.0.place.tensor.as_deref()
    }

    /// The byte offset of the fault in the file, or in the zip member that the message names.
    pub fn offset(&self) -> Option<u64> {
        self.0.place.offset
    }

    /// A dtype that the output format has, and that can stand in for the one it lacks.
    pub fn suggested_dtype(&self) -> Option<DType> {
        self.0.suggested_dtype
    }

    /// An error with no place yet.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.to_string(),
            place: Place::default(),
            suggested_dtype: None,
            source: None,
        }))
    }

    pub(crate) fn malformed(message: impl Display) -> Self {
        Self::new(ErrorKind::Malformed, message)
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn options(message: impl Display) -> Self {
        Self::new(ErrorKind::Options, message)
    }

    /// A failed `action`, such as "write". One of our own errors that travelled through a `Read`
    /// or a `Write` comes out unchanged.
    pub fn io(action: &str, error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error: io::Error| {
            Self::new(ErrorKind::Io, format_args!("cannot {action}")).caused_by(error)
        })
    }

    /// A failed read. What does not come from the operating system is a decoder's complaint.
    pub(crate) fn reading(error: io::Error) -> Self {
        match error.downcast() {
            Ok(ours) => ours,
            Err(error) if error.raw_os_error().is_some() => Self::io("read", error),
            Err(error) => Self::malformed("the data is damaged or cut short").caused_by(error),
        }
    }

    pub(crate) fn writing(error: io::Error) -> Self {
        Self::io("write", error)
    }

    /// Sets its [`source`](std::error::Error::source).
    #[must_use]
    #[doc(hidden)]
    pub fn caused_by(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(source.into());
        self
    }

    /// Sets its [suggested dtype](Self::suggested_dtype).
    #[must_use]
    #[doc(hidden)]
    pub fn suggesting(mut self, dtype: Option<DType>) -> Self {
        self.0.suggested_dtype = dtype;
        self
    }

    // Each of these keeps a place that is already set, since the innermost caller is the most precise.

    pub(crate) fn at(mut self, offset: u64) -> Self {
        self.0.place.offset.get_or_insert(offset);
        self
    }

    /// Names the tensor at fault, unless one is named already.
    #[must_use]
    #[doc(hidden)]
    pub fn in_tensor(mut self, name: &str) -> Self {
        self.0.place.tensor.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Names the member of an archive that is at fault, unless one is named already.
    #[must_use]
    #[doc(hidden)]
    pub fn in_member(mut self, name: &str) -> Self {
        self.0.place.member.get_or_insert_with(|| name.to_owned());
        self
    }

    /// Names the file at fault, unless one is named already.
    #[must_use]
    #[doc(hidden)]
    pub fn in_file<'p>(mut self, path: impl Into<Option<&'p Path>>) -> Self {
        if self.0.place.path.is_none() {
            self.0.place.path = path.into().map(Path::to_owned);
        }
        self
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let cause = error.0.source.as_ref();
        let cause = cause.and_then(|source| source.downcast_ref::<io::Error>());
        let kind = match error.kind() {
            ErrorKind::Io => cause.map_or(io::ErrorKind::Other, io::Error::kind),

            ErrorKind::Malformed => io::ErrorKind::InvalidData,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
