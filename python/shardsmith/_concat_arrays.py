"""Joining arrays without a copy."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import _core
from ._array import OPENED_AT_ONCE, Array, _Decoded
from ._cached import cached
from ._errors import UsageError
from ._paths import absolute


def concat_arrays(
    arrays: Iterable[Array | str | os.PathLike[Any]],
    axis: int | str = 0,
    *,
    name: str | None = None,
    decode: bool = False,
) -> Array:
    """Join arrays along an axis, without a copy. A slice reads only the files that it touches.

    Args:
        arrays: `Array`s or paths, in order. Their coordinates are not compared.
        axis: The axis to join along, by number or name.
        name: The array to open in each path. Default: the only one.
        decode: Decode each array with its own attributes, which lets their scales differ.
    """
    if isinstance(arrays, str | os.PathLike | Array) or not isinstance(arrays, Iterable):
        raise UsageError("arrays is a list of arrays or paths, such as sorted(glob.glob(...))")
    try:
        axis = axis if isinstance(axis, str) else operator.index(axis)
    except TypeError:
        raise UsageError(f"an axis is a number or a name, not {axis!r}") from None
    parts = [_part(given, name) for given in arrays]
    joined = _Joined([_Decoded(part) for part in parts] if decode else parts, axis)
    _ = joined.dtype
    return joined


def _part(given: Any, name: str | None) -> Array:
    if isinstance(given, Array):
        return given
    if isinstance(given, str | os.PathLike):
        return Array(absolute(given), name)
    raise UsageError(f"a {type(given).__name__} is neither a path nor an array from open_array")


class _Joined(Array):
    def __init__(self, parts: list[Array], axis: int | str) -> None:
        self._parts = parts
        self._axis = axis

    @cached
    def _native(self) -> _core.Array:
        with ThreadPoolExecutor(OPENED_AT_ONCE) as pool:
            natives = list(pool.map(operator.attrgetter("_native"), self._parts))
        return _core.concat_arrays(natives, self._axis)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Joined, (self._parts, self._axis)

    def _title(self) -> str:
        more = len(self._parts) - 1
        return self._parts[0]._title() + (f" (and {more} more)" if more else "")
