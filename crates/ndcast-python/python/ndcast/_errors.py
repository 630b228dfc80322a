"""The exceptions, and the warning."""


class Error(Exception):
    """The base of ndcast's exceptions. An attribute that does not apply is None."""

    path: str | None = None
    """The file at fault."""
    tensor: str | None = None
    """The tensor at fault."""
    index: int | None = None
    """The position, in C order, of the element that a cast refused."""
    hint: str | None = None
    """The flags of the command, and so the keywords, that would get past the error."""


class ArgumentError(Error, ValueError):
    """An argument has a value that cannot be used."""


class ArgumentTypeError(Error, TypeError):
    """An argument has a type or a dtype that cannot be used, or a keyword is unknown."""


class CastError(Error, ValueError, OverflowError):
    """A value does not fit its new dtype, or would change in an exact conversion."""


class FormatError(Error, ValueError):
    """A file is of no known format, is damaged or incomplete, or is past a limit."""


class UnsupportedError(Error, ValueError):
    """The input is valid, but what was asked cannot be done or would ruin it."""


class MissingTensorError(Error, KeyError):
    """A checkpoint has no tensor of this name."""


class FileError(Error, OSError):
    """A file cannot be read or written, or was changed while it was open."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or a folder does not exist."""


class OutputExistsError(FileError, FileExistsError):
    """The output exists, and may not be replaced."""


class AccessError(FileError, PermissionError):
    """The system denies access to a file."""


class CheckpointWarning(UserWarning):
    """Something to know about a file that was read, or about what a conversion lost."""


def make(name: str, message: str, **facts: object) -> Error:
    """The exception of the class called `name`, for the native module to raise."""
    error: Error = globals()[name](message)
    for attribute, value in facts.items():
        if value is not None:
            setattr(error, attribute, value)
    if error.hint:
        error.add_note(f"hint: {error.hint}")
    return error
