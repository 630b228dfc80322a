from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, Self, TypeAlias, TypeVar, final, overload

import numpy as np
from numpy.typing import NDArray

__all__ = ["VERSION", "Reader", "call", "cast", "dtype_name", "flags", "run"]

# torch is optional, so its types are described and not imported.
class _TorchDType(Protocol):
    @property
    def is_floating_point(self) -> bool: ...

class _TorchTensor(Protocol):
    def untyped_storage(self) -> Any: ...

_DType: TypeAlias = str | np.dtype[Any] | type[np.generic] | _TorchDType
_Overflow: TypeAlias = Literal["native", "saturate", "error"]
_Rounding: TypeAlias = Literal["toward-zero", "nearest-even"]
_Tensor = TypeVar("_Tensor", bound=_TorchTensor)
_Out = TypeVar("_Out", bound=NDArray[Any] | _TorchTensor)

VERSION: str

@overload
def cast(
    x: NDArray[Any],
    dtype: _DType,
    *,
    out: None = None,
    overflow: _Overflow | None = None,
    rounding: _Rounding | None = None,
    threads: int | None = None,
) -> NDArray[Any]: ...
@overload
def cast(
    x: _Tensor,
    dtype: _DType,
    *,
    out: None = None,
    overflow: _Overflow | None = None,
    rounding: _Rounding | None = None,
    threads: int | None = None,
) -> _Tensor: ...
@overload
def cast(
    x: NDArray[Any] | _TorchTensor,
    dtype: _DType | None = None,
    *,
    out: _Out,
    overflow: _Overflow | None = None,
    rounding: _Rounding | None = None,
    threads: int | None = None,
) -> _Out: ...
def dtype_name(dtype: object) -> str: ...
def flags(command: str) -> list[tuple[str, int, bool]]: ...
def run(words: Sequence[str]) -> int: ...
def call(
    words: Sequence[str],
    warn: Callable[[str], object],
    progress: Callable[[int, int], object],
) -> str: ...

@final
class Reader:
    def __new__(
        cls, path: str, framework: str, assume: Sequence[object], layers: bool
    ) -> Self: ...
    def names(self) -> list[str]: ...
    def warnings(self) -> list[str]: ...
    def format(self) -> str | None: ...
    def metadata(self) -> dict[str, Any]: ...
    def shape(self, name: str) -> list[int]: ...
    def dtype(self, name: str) -> Any: ...
    def read(
        self,
        name: str,
        slices: Sequence[tuple[int, int | None, int]],
        shape: Sequence[int],
    ) -> Any: ...
