//! The crate's error type.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};

use ndcast_dtype::DType;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read, planned or written, and where.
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
    /// The file or the request is valid, but cannot be handled: a GGUF file, say.
    Unsupported,
    /// The input is past one of the stated limits.
    Limit,
    /// An entry holds text, objects or sparse data, not a dense array of a known dtype.
    Unconvertible,
    /// An entry holds plain bytes whose dtype the file does not state. See
    /// [`OpenOptions::assume`](crate::OpenOptions::assume).
    Opaque,
    /// No tensor has the name, or matches the glob.
    NotFound,
    /// The options are invalid, contradict each other or do not apply to the format.
    Options,
    /// The output format lacks a tensor's dtype. See [`Error::suggested_dtype`].
    MissingDType,
    /// The output format holds exactly one tensor, and was given more or none.
    TensorCount,
    /// The conversion would part a quantised weight from its scale, or a weight cannot be
    /// quantised or decoded.
    Scale,
    /// A cast with no scale would ruin a weight: it is to an integer, say, or most of it would become zero.
    Unscaled,
    /// The input holds several networks or checkpoints, and nothing says which is meant.
    Ambiguous,
    /// The input is only part of a model.
    Incomplete,
    /// Another run is putting its files in the folder, or was killed as it did so.
    Unfinished,
    /// A value does not fit in the dtype that it is cast to.
    OutOfRange,
    /// A value would change, and an exact conversion was asked for.
    Inexact,
    /// The caller's buffer is not the size of the tensor.
    Length,
    /// The output exists, and may not be overwritten.
    Exists,
    /// The progress callback asked to stop.
    Cancelled,
    /// An input file was changed after it was opened.
    Changed,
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
    index: Option<u64>,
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

    /// The position, in C order, of the element that a cast refused.
    pub fn index(&self) -> Option<u64> {
        self.0.place.index
    }

    /// A dtype that the output format has, and that can stand in for the one it lacks.
    pub fn suggested_dtype(&self) -> Option<DType> {
        self.0.suggested_dtype
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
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
    pub(crate) fn io(action: &str, error: io::Error) -> Self {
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

    /// A kernel's refusal, whose own message says all that there is to say.
    pub(crate) fn casting(error: ndcast_kernels::Error) -> Self {
        let kind = match error.kind() {
            ndcast_kernels::ErrorKind::OutOfRange => ErrorKind::OutOfRange,
            ndcast_kernels::ErrorKind::Inexact => ErrorKind::Inexact,
            _ => ErrorKind::Unsupported,
        };
        let mut ours = Self::new(kind, &error);
        ours.0.place.index = error.index();
        ours
    }

    /// A scaled cast's refusal.
    pub(crate) fn scaling(error: ndcast_quant::Error) -> Self {
        let is_range = error.kind() == ndcast_quant::ErrorKind::OutOfRange;
        let mut ours =
            Self::new(if is_range { ErrorKind::OutOfRange } else { ErrorKind::Scale }, &error);
        ours.0.place.index = error.index();
        ours
    }

    pub(crate) fn reordering(error: ndcast_tensor::Error) -> Self {
        Self::unsupported("cannot reorder the elements").caused_by(error)
    }

    pub(crate) fn caused_by(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.0.source = Some(source.into());
        self
    }

    pub(crate) fn suggesting(mut self, dtype: Option<DType>) -> Self {
        self.0.suggested_dtype = dtype;
        self
    }

    // Each of these keeps a place that is already set, since the innermost caller is the most precise.

    pub(crate) fn at(mut self, offset: u64) -> Self {
        self.0.place.offset.get_or_insert(offset);
        self
    }

    pub(crate) fn in_tensor(mut self, name: &str) -> Self {
        self.0.place.tensor.get_or_insert_with(|| name.to_owned());
        self
    }

    pub(crate) fn in_member(mut self, name: &str) -> Self {
        self.0.place.member.get_or_insert_with(|| name.to_owned());
        self
    }

    pub(crate) fn in_file<'p>(mut self, path: impl Into<Option<&'p Path>>) -> Self {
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
            ErrorKind::Exists => io::ErrorKind::AlreadyExists,
            ErrorKind::Malformed => io::ErrorKind::InvalidData,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}

impl From<ndcast_kernels::Error> for Error {
    fn from(error: ndcast_kernels::Error) -> Self {
        Self::casting(error)
    }
}

impl From<ndcast_quant::Error> for Error {
    fn from(error: ndcast_quant::Error) -> Self {
        Self::scaling(error)
    }
}

impl From<ndcast_shape::Error> for Error {
    fn from(error: ndcast_shape::Error) -> Self {
        Self::options(error)
    }
}

impl From<ndcast_tensor::Error> for Error {
    fn from(error: ndcast_tensor::Error) -> Self {
        error
            .cast_error()
            .map_or_else(|| Self::unsupported(&error), |cast| Self::casting(cast.clone()))
    }
}
