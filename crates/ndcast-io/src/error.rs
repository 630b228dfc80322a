//! The crate's error type.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use ndcast_dtype::DType;
use ndcast_formats as formats;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read, planned or written, and where.
///
/// The message names the file, the tensor and the byte offset where they are known. Names in it
/// are quoted and escaped.
#[derive(Debug)]
pub struct Error(Box<Inner>);

#[derive(Debug)]
struct Inner {
    kind: ErrorKind,
    index: Option<u64>,
    /// It has the message, the place and the cause. Its own kind may be coarser.
    details: formats::Error,
}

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

impl Error {
    /// What sort of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The file at fault.
    pub fn path(&self) -> Option<&Path> {
        self.0.details.path()
    }

    /// The tensor at fault.
    pub fn tensor(&self) -> Option<&str> {
        self.0.details.tensor()
    }

    /// The byte offset of the fault in the file, or in the zip member that the message names.
    pub fn offset(&self) -> Option<u64> {
        self.0.details.offset()
    }

    /// The position, in C order, of the element that a cast refused.
    pub fn index(&self) -> Option<u64> {
        self.0.index
    }

    /// A dtype that the output format has, and that can stand in for the one it lacks.
    pub fn suggested_dtype(&self) -> Option<DType> {
        self.0.details.suggested_dtype()
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        let details = formats::Error::new(formats::ErrorKind::Stopped, message);
        Self(Box::new(Inner { kind, index: None, details }))
    }

    fn at_index(mut self, index: Option<u64>) -> Self {
        self.0.index = index;
        self
    }

    fn edit(mut self, edit: impl FnOnce(formats::Error) -> formats::Error) -> Self {
        self.0.details = edit(self.0.details);
        self
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn options(message: impl Display) -> Self {
        Self::new(ErrorKind::Options, message)
    }

    pub(crate) fn scale(message: impl Display) -> Self {
        Self::new(ErrorKind::Scale, message)
    }

    /// A failed `action`, such as "write".
    pub(crate) fn io(action: &str, error: io::Error) -> Self {
        formats::Error::io(action, error).into()
    }

    pub(crate) fn writing(error: io::Error) -> Self {
        Self::io("write", error)
    }

    pub(crate) fn caused_by(
        self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        self.edit(|details| details.caused_by(source))
    }

    pub(crate) fn suggesting(self, dtype: Option<DType>) -> Self {
        self.edit(|details| details.suggesting(dtype))
    }

    // Each of these keeps a place that is already set, since the innermost caller is the most precise.

    pub(crate) fn in_tensor(self, name: &str) -> Self {
        self.edit(|details| details.in_tensor(name))
    }

    #[cfg(feature = "dl4j-layers")]
    pub(crate) fn in_member(self, name: &str) -> Self {
        self.edit(|details| details.in_member(name))
    }

    pub(crate) fn in_file<'p>(self, path: impl Into<Option<&'p Path>>) -> Self {
        self.edit(|details| details.in_file(path))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.details.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.details.source()
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let cause = std::error::Error::source(&error);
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

impl From<formats::Error> for Error {
    fn from(details: formats::Error) -> Self {
        let kind = match details.kind() {
            formats::ErrorKind::Io => ErrorKind::Io,
            formats::ErrorKind::UnknownFormat => ErrorKind::UnknownFormat,
            formats::ErrorKind::Malformed => ErrorKind::Malformed,
            formats::ErrorKind::Limit => ErrorKind::Limit,
            formats::ErrorKind::Unconvertible => ErrorKind::Unconvertible,
            formats::ErrorKind::Opaque => ErrorKind::Opaque,
            formats::ErrorKind::Options => ErrorKind::Options,
            formats::ErrorKind::MissingDType => ErrorKind::MissingDType,
            formats::ErrorKind::Incomplete => ErrorKind::Incomplete,
            formats::ErrorKind::Changed => ErrorKind::Changed,
            formats::ErrorKind::Stopped => ErrorKind::Cancelled,
            _ => ErrorKind::Unsupported,
        };
        Self(Box::new(Inner { kind, index: None, details }))
    }
}

impl From<ndcast_model::Error> for Error {
    fn from(error: ndcast_model::Error) -> Self {
        let kind = match error.kind() {
            ndcast_model::ErrorKind::Malformed => ErrorKind::Malformed,
            ndcast_model::ErrorKind::Limit => ErrorKind::Limit,
            ndcast_model::ErrorKind::Options => ErrorKind::Options,
            _ => ErrorKind::Unsupported,
        };
        error.tensor().into_iter().fold(Self::new(kind, &error), Self::in_tensor)
    }
}

impl From<ndcast_lazy::Error> for Error {
    fn from(error: ndcast_lazy::Error) -> Self {
        match error {
            ndcast_lazy::Error::Cast(error) => error.into(),
            ndcast_lazy::Error::Scale(error) => error.into(),
            ndcast_lazy::Error::Shape(error) => error.into(),
            ndcast_lazy::Error::Contradiction(fault) => Self::scale(fault),
            ndcast_lazy::Error::Caller(error) => {
                error.downcast().map_or_else(Self::unsupported, |ours| *ours)
            }
            other => Self::unsupported(other),
        }
    }
}

impl From<Error> for ndcast_lazy::Error {
    fn from(error: Error) -> Self {
        Self::Caller(Box::new(error))
    }
}

impl From<ndcast_kernels::Error> for Error {
    fn from(error: ndcast_kernels::Error) -> Self {
        let kind = match error.kind() {
            ndcast_kernels::ErrorKind::OutOfRange => ErrorKind::OutOfRange,
            ndcast_kernels::ErrorKind::Inexact => ErrorKind::Inexact,
            _ => ErrorKind::Unsupported,
        };
        Self::new(kind, &error).at_index(error.index())
    }
}

impl From<ndcast_quant::Error> for Error {
    fn from(error: ndcast_quant::Error) -> Self {
        let is_range = error.kind() == ndcast_quant::ErrorKind::OutOfRange;
        let kind = if is_range { ErrorKind::OutOfRange } else { ErrorKind::Scale };
        Self::new(kind, &error).at_index(error.index())
    }
}

impl From<ndcast_shape::Error> for Error {
    fn from(error: ndcast_shape::Error) -> Self {
        Self::options(error)
    }
}

impl From<ndcast_tensor::Error> for Error {
    fn from(error: ndcast_tensor::Error) -> Self {
        ndcast_lazy::Error::from(error).into()
    }
}

/// Runs `work`, which may hand an error of the caller's to the function that it is given. A format's
/// reader or writer is then stopped, and that error is the result.
pub(crate) fn relaying<T, E: Into<Error>>(
    work: impl FnOnce(&mut dyn FnMut(E) -> formats::Error) -> Result<T, formats::Error>,
) -> Result<T> {
    let mut own = None;
    let result = work(&mut |error| {
        own = Some(error);
        formats::Error::new(formats::ErrorKind::Stopped, "the work was stopped")
    });
    result.map_err(|error| own.map_or_else(|| error.into(), Into::into))
}
