"""Fast, exact casts of arrays, and a loader and converter for checkpoints."""

from ._checkpoint import Checkpoint, LazyTensor, open
from ._commands import compare, convert
from ._errors import (
    AccessError,
    ArgumentError,
    ArgumentTypeError,
    CastError,
    CheckpointWarning,
    Error,
    FileError,
    FormatError,
    MissingFileError,
    MissingTensorError,
    OutputExistsError,
    UnsupportedError,
)
from ._native import VERSION as _VERSION
from ._native import cast

__version__: str = _VERSION

__all__ = [
    "AccessError",
    "ArgumentError",
    "ArgumentTypeError",
    "CastError",
    "Checkpoint",
    "CheckpointWarning",
    "Error",
    "FileError",
    "FormatError",
    "LazyTensor",
    "MissingFileError",
    "MissingTensorError",
    "OutputExistsError",
    "UnsupportedError",
    "cast",
    "compare",
    "convert",
    "open",
]
