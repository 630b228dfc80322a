"""`ndcast.convert` and `ndcast.compare`. Their keywords are the command's own flags."""

import inspect
import json
import warnings
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

from . import _native
from ._arguments import Path, as_path, as_words, keywords
from ._errors import ArgumentTypeError, CheckpointWarning

_Progress: TypeAlias = Callable[[int, int], object]
_Function = TypeVar("_Function", bound=Callable[..., object])


class _Comparison(dict[str, Any]):
    """A report that is true only if all is equal, so that it can be asserted."""

    def __bool__(self) -> bool:
        return bool(self["equal"])


def _with_flags(function: _Function) -> _Function:
    """Shows the command's flags in place of `**options`, for `help` and completion."""
    signature = inspect.signature(function)
    *parameters, _ = signature.parameters.values()
    for keyword, flag in keywords(function.__name__).items():
        default = None if flag.value_count else False
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(keyword, kind, default=default))
    function.__dict__["__signature__"] = signature.replace(parameters=parameters)
    return function


@_with_flags
def convert(
    input: Path, output: Path, *, progress: _Progress | None = None, **options: object
) -> dict[str, Any]:
    """Writes a checkpoint in another format or precision, as `ndcast convert` does.

    The keywords are the command's flags, with `_` for `-`, and the result is the report
    that `--json` prints. `progress` is called with the bytes done and their total. If it
    raises, or on Ctrl-C, the work stops and the output is left as it was.
    """
    paths = [as_path("input", input), as_path("output", output)]
    return _call("convert", paths, progress, options)


@_with_flags
def compare(
    a: Path, b: Path, *, progress: _Progress | None = None, **options: object
) -> dict[str, Any]:
    """Compares the values in two files or folders, as `ndcast compare` does.

    The keywords, `progress` and the report are as for `convert`. A difference is no
    error: the report is true only if its "equal" is.
    """
    paths = [as_path("a", a), as_path("b", b)]
    return _Comparison(_call("compare", paths, progress, options))


def _call(
    command: str,
    paths: list[str],
    progress: _Progress | None,
    options: dict[str, object],
) -> dict[str, Any]:
    if progress is not None and not callable(progress):
        raise ArgumentTypeError("progress must be a function of two numbers")
    last = (0, 0)

    def advance(done: int, total: int) -> None:
        nonlocal last
        last = (done, total)
        if progress is not None:
            progress(done, total)

    def warn(message: str) -> None:
        warnings.warn(message, CheckpointWarning, stacklevel=4)

    words = ["ndcast", command, *as_words(command, options), "--", *paths]
    text = _native.call(words, warn, advance)
    if last[0] < last[1]:
        advance(last[1], last[1])
    report: dict[str, Any] = json.loads(text, object_hook=_with_floats)
    return report


def _with_floats(fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has no infinity, so the command spells an infinite error as a string."""
    for key, value in fields.items():
        if key.endswith("_error") and isinstance(value, str):
            fields[key] = float(value)
    return fields
