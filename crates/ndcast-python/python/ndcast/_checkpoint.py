"""`ndcast.open`, and the mapping that it gives."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

from . import _indexing, _native
from ._arguments import Path, as_list, as_path
from ._errors import ArgumentError, CheckpointWarning, MissingTensorError


class Checkpoint(Mapping[str, Any]):
    """A read-only mapping from names to decoded tensors.

    Each look-up reads its tensor into a new array. Several threads may read at once.
    """

    def __init__(self, reader: _native.Reader) -> None:
        self._open: _native.Reader | None = reader
        self._names = dict.fromkeys(reader.names())

    @property
    def _reader(self) -> _native.Reader:
        if self._open is None:
            raise ArgumentError("the checkpoint is closed")
        return self._open

    @property
    def format(self) -> str | None:
        """The name of the file's format, or of the main checkpoint's in a folder."""
        return self._reader.format()

    @property
    def metadata(self) -> dict[str, Any]:
        """A copy of its metadata: strings, or a GGUF file's numbers, strings and lists."""
        return self._reader.metadata()

    def lazy(self, name: str) -> "LazyTensor":
        """A tensor that has not been read: it has a shape and a dtype, and can be sliced."""
        if name not in self:
            error = MissingTensorError(name)
            error.tensor = name
            raise error
        return LazyTensor(self, name)

    def close(self) -> None:
        """Closes the files. The arrays that were read stay valid."""
        self._open = None

    def __getitem__(self, name: str) -> Any:
        shape = self.lazy(name).shape
        return self._reader.read(name, [], shape)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    # Mapping's own comparison would read every tensor.
    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = self.format if self._open else "closed"
        return f"<ndcast.Checkpoint: {state}, {len(self)} tensors>"


class LazyTensor:
    """One tensor of a checkpoint. Indexing it as in NumPy reads only that part."""

    def __init__(self, checkpoint: Checkpoint, name: str) -> None:
        self._checkpoint = checkpoint
        self._name = name

    @property
    def shape(self) -> tuple[int, ...]:
        """Its shape, once decoded."""
        return tuple(self._checkpoint._reader.shape(self._name))

    @property
    def dtype(self) -> Any:
        """The dtype that it is read as: NumPy's, or torch's."""
        return self._checkpoint._reader.dtype(self._name)

    def __getitem__(self, index: _indexing.Index) -> Any:
        slices, shape = _indexing.resolve(index, self.shape)
        return self._checkpoint._reader.read(self._name, slices, shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        # NumPy does the cast to `dtype`. Before version 2, passing None on would mean f64.
        return self[...].__array__()

    def __repr__(self) -> str:
        return f"<ndcast.LazyTensor {self._name!r}>"


def open(
    path: Path,
    framework: Literal["np", "numpy", "pt", "torch"] = "np",
    *,
    assume: object = None,
    layers: bool = False,
) -> Checkpoint:
    """Opens a file of any format, a shard index or a model's folder, by its headers.

    Quantised weights are decoded, and nothing in a pickle is run. `assume` is the dtype
    of an npy's opaque elements, or a list of one for each width. `layers` lists a
    Deeplearning4j model layer by layer.
    """
    path = as_path("path", path)
    reader = _native.Reader(path, framework, as_list(assume), bool(layers))
    for message in reader.warnings():
        warnings.warn(f"{path}: {message}", CheckpointWarning, stacklevel=2)
    return Checkpoint(reader)
