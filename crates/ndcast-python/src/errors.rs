//! Which of the package's exceptions each error becomes. `_errors.py` defines them.

use std::error::Error as _;
use std::fmt::Display;
use std::io;
use std::path::Path;

use ndcast::io::ErrorKind;
use ndcast_cli::Failure;
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

/// An exception of the class called `class`, with the attributes that `describe` sets.
#[cold]
fn exception(
    class: &str,
    message: impl Display,
    describe: impl FnOnce(&Bound<'_, PyDict>) -> PyResult<()>,
) -> PyErr {
    let made = Python::attach(|py| {
        let facts = PyDict::new(py);
        describe(&facts)?;
        let make = py.import("ndcast._errors")?.getattr("make")?;
        make.call((class, message.to_string()), Some(&facts)).map(PyErr::from_value)
    });
    made.unwrap_or_else(|error| error)
}

/// An argument has a value that cannot be used.
pub(crate) fn bad_value(message: impl Display) -> PyErr {
    exception("ArgumentError", message, |_| Ok(()))
}

/// An argument has a type that cannot be used.
pub(crate) fn bad_type(message: impl Display) -> PyErr {
    exception("ArgumentTypeError", message, |_| Ok(()))
}

/// The argument called `name` is not what was `expected`.
pub(crate) fn wrong_type(name: &str, expected: &str, found: &Bound<'_, PyAny>) -> PyErr {
    match found.get_type().name() {
        Ok(found) => bad_type(format_args!("{name} must be {expected}, not {found}")),
        Err(error) => error,
    }
}

pub(crate) fn from_cast(error: ndcast::tensor::Error) -> PyErr {
    match error.index() {
        Some(index) => exception("CastError", error, |facts| facts.set_item("index", index)),
        None => bad_value(error),
    }
}

pub(crate) fn from_file(error: ndcast::io::Error) -> PyErr {
    from_command(error.into())
}

pub(crate) fn from_command(failure: Failure) -> PyErr {
    match failure {
        Failure::Usage(message) => bad_value(message),
        Failure::Error { message, hint, cause: Some(cause) } => {
            let system = cause.source().and_then(|source| source.downcast_ref::<io::Error>());
            exception(class_of(cause.kind(), system), message, |facts| {
                facts.set_item("hint", hint)?;
                facts.set_item("path", cause.path().map(Path::as_os_str))?;
                facts.set_item("tensor", cause.tensor())?;
                facts.set_item("index", cause.index())?;
                facts.set_item(
                    "errno",
                    system.and_then(io::Error::raw_os_error).filter(|_| cfg!(unix)),
                )
            })
        }
        Failure::Error { message, hint, cause: None } => {
            exception("Error", message, |facts| facts.set_item("hint", hint))
        }
        Failure::Difference => exception("Error", "the tensors differ", |_| Ok(())),
        Failure::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

fn class_of(kind: ErrorKind, system: Option<&io::Error>) -> &'static str {
    match (kind, system.map(io::Error::kind)) {
        (ErrorKind::Io, Some(io::ErrorKind::NotFound)) => "MissingFileError",
        (ErrorKind::Io, Some(io::ErrorKind::PermissionDenied)) => "AccessError",
        (ErrorKind::Exists, _) => "OutputExistsError",
        (ErrorKind::Io | ErrorKind::Changed | ErrorKind::Unfinished, _) => "FileError",
        (
            ErrorKind::UnknownFormat
            | ErrorKind::Malformed
            | ErrorKind::Limit
            | ErrorKind::Incomplete,
            _,
        ) => "FormatError",
        (ErrorKind::Options | ErrorKind::NotFound | ErrorKind::Length, _) => "ArgumentError",
        (ErrorKind::OutOfRange | ErrorKind::Inexact, _) => "CastError",
        _ => "UnsupportedError",
    }
}
