"""NumPy's basic indexing, as one slice for each axis."""

import operator
from types import EllipsisType
from typing import SupportsIndex, TypeAlias

from ._errors import ArgumentTypeError

Part: TypeAlias = SupportsIndex | slice | EllipsisType | None
Index: TypeAlias = Part | tuple[Part, ...]
Slice: TypeAlias = tuple[int, int | None, int]


def resolve(index: Index, shape: tuple[int, ...]) -> tuple[list[Slice], list[int]]:
    """The start, stop and step along each axis, and the shape of the result."""
    slices: list[Slice] = []
    result: list[int] = []
    for part in _spell_out(index, len(shape)):
        if part is None:
            result.append(1)
            continue
        axis = range(shape[len(slices)])
        if isinstance(part, slice):
            taken = axis[part]
            result.append(len(taken))
        else:
            position = _position(part, len(slices), len(axis))
            taken = axis[position : position + 1]
        slices.append(_as_slice(taken))
    return slices, result


def _spell_out(index: Index, rank: int) -> list[Part]:
    """The parts of an index, with a whole slice for each axis that it does not name."""
    parts = list(index) if isinstance(index, tuple) else [index]
    ellipses = [at for at, part in enumerate(parts) if part is Ellipsis]
    named = sum(part is not None for part in parts) - len(ellipses)
    if len(ellipses) > 1:
        raise IndexError("an index can have only one ...")
    if named > rank:
        raise IndexError(f"the index names {named} axes, but the tensor has {rank}")
    at = ellipses[0] if ellipses else len(parts)
    parts[at : at + 1] = [slice(None)] * (rank - named)
    return parts


def _position(part: Part, axis: int, extent: int) -> int:
    is_mask = isinstance(part, bool) or "bool" in str(getattr(part, "dtype", ""))
    if is_mask or getattr(part, "ndim", 0) != 0 or not isinstance(part, SupportsIndex):
        raise ArgumentTypeError(
            f"an index holds integers, slices, ... and None, not {type(part).__name__}"
        )
    position = operator.index(part)
    if not -extent <= position < extent:
        raise IndexError(f"axis {axis} has {extent} elements, and no index {position}")
    return position % extent


def _as_slice(taken: range) -> Slice:
    if len(taken) < 2:
        start = taken.start if taken else 0
        return start, start + len(taken), 1
    # A stop below 0 would count from the end.
    return taken.start, taken.stop if taken.stop >= 0 else None, taken.step
