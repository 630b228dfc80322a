"""Python's values, as the words of a command line."""

import os
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import NamedTuple, TypeAlias

from . import _native
from ._errors import ArgumentError, ArgumentTypeError

Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]


class Flag(NamedTuple):
    """A flag, as the command's parser defines it."""

    name: str
    value_count: int
    repeats: bool


def keywords(command: str) -> dict[str, Flag]:
    """Each of a command's flags, by its keyword."""
    flags = map(Flag._make, _native.flags(command))
    return {flag.name.replace("-", "_"): flag for flag in flags}


def as_path(name: str, path: object) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise ArgumentTypeError(f"{name} must be a path, not {type(path).__name__}")
    text = os.fsdecode(path)
    try:
        if b"\0" not in os.fsencode(text):
            return text
    except UnicodeError:
        pass
    raise ArgumentError(f"{name} has a character that the system does not allow")


def as_list(value: object) -> list[object]:
    """The items of a collection, or a lone value. None stands for no items."""
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return [] if value is None else [value]


def as_words(command: str, options: Mapping[str, object]) -> list[str]:
    """The flags that these keywords stand for."""
    flags, words = keywords(command), []
    for keyword, value in options.items():
        flag = flags.get(keyword)
        if flag is None:
            raise ArgumentTypeError(f"{command}() has no keyword {keyword!r}")
        if value is not None:
            for use in _uses(keyword, flag, value):
                words += _spell(keyword, flag, use)
    return words


def _uses(keyword: str, flag: Flag, value: object) -> list[object]:
    """The value for each time that the flag is given."""
    if flag.value_count == 0:
        if not isinstance(value, bool):
            raise ArgumentTypeError(f"{keyword} must be True or False")
        return [()] if value else []
    if not flag.repeats:
        return [value]
    if flag.value_count == 1 and isinstance(value, Mapping):
        return [_assignment(keyword, *item) for item in value.items()]
    items = as_list(value)
    is_one_use = flag.value_count > 1 and items and isinstance(items[0], str)
    return [items] if is_one_use else items


def _assignment(keyword: str, key: object, value: object) -> str:
    name = _word(keyword, key)
    if "=" in name:
        raise ArgumentError(f"a key of {keyword} cannot hold '=', as {name!r} does")
    return f"{name}={_word(keyword, value)}"


def _spell(keyword: str, flag: Flag, use: object) -> list[str]:
    if flag.value_count == 1:
        # Joined to its flag, a value may start with a dash.
        return [f"--{flag.name}={_word(keyword, use)}"]
    values = as_list(use)
    if len(values) != flag.value_count:
        raise ArgumentError(f"{keyword} takes {flag.value_count} values at a time")
    return [f"--{flag.name}", *(_word(keyword, value) for value in values)]


def _word(keyword: str, value: object) -> str:
    if isinstance(value, str | bytes | os.PathLike):
        return as_path(keyword, value)
    if isinstance(value, Real) and not isinstance(value, bool):
        return str(value)
    try:
        return _native.dtype_name(value)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{keyword} cannot be {value!r}") from error
