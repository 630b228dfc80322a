# Each flag of the command has one line here, which the tests hold to its parser.

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias

from ._arguments import Path
from ._native import _DType, _Overflow, _Rounding

_Progress: TypeAlias = Callable[[int, int], object]
_Strings: TypeAlias = str | Iterable[str]
_Renames: TypeAlias = tuple[str, str] | Iterable[tuple[str, str]] | Mapping[str, str]

def convert(
    input: Path,
    output: Path,
    *,
    progress: _Progress | None = None,
    assume: _DType | Iterable[_DType] | None = None,
    layers: bool = False,
    lora: Path | Iterable[Path] | None = None,
    threads: int | None = None,
    dry_run: bool = False,
    verbose: bool = False,
    force: bool = False,
    to: _DType | None = None,
    all_floats: bool = False,
    overflow: _Overflow | None = None,
    rounding: _Rounding | None = None,
    exact: bool = False,
    cast: _Strings | None = None,
    keep: _Strings | None = None,
    dequantize: bool = False,
    quantize: str | None = None,
    imatrix: Path | None = None,
    plain_scales: bool = False,
    group_size: int | None = None,
    only: _Strings | None = None,
    drop: _Strings | None = None,
    strip_prefix: _Strings | None = None,
    rename: _Renames | None = None,
    transpose: _Strings | None = None,
    whole_model: bool = False,
    max_shard_size: int | str | None = None,
    metadata: Mapping[str, str] | _Strings | None = None,
    format: str | None = None,
    compress: str | None = None,
    generation: Literal["typed", "long", "int32"] | None = None,
) -> dict[str, Any]: ...
def compare(
    a: Path,
    b: Path,
    *,
    progress: _Progress | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    rms: float | None = None,
    exact_cast: bool = False,
    overflow: _Overflow | None = None,
    dequantize: bool = False,
    rename: _Renames | None = None,
    only: _Strings | None = None,
    drop: _Strings | None = None,
    verbose: bool = False,
    assume: _DType | Iterable[_DType] | None = None,
    layers: bool = False,
) -> dict[str, Any]: ...
