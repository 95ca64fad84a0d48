"""Filling an array file a part at a time."""

from __future__ import annotations

import operator
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core
from ._array import key_parts
from ._attributes import dtype_text, pack_attributes
from ._errors import UsageError
from ._write_array import checked_dims, in_memory, make_layout, refuse_mask


def create_array(
    path: str | bytes | os.PathLike[Any],
    shape: int | Sequence[int],
    dtype: npt.DTypeLike,
    *,
    name: str | None = None,
    chunks: Sequence[int] | None = None,
    blocks: Sequence[int] | None = None,
    codec: Any = None,
    level: int | None = None,
    filters: Iterable[Any] | None = None,
    patch: Sequence[int] | None = None,
    dims: Sequence[str] | None = None,
    attrs: Mapping[str, Any] | None = None,
    threads: int | None = None,
    no_sync: bool = False,
) -> ArrayWriter:
    """Start an array of zeros, to be filled in any order with `out[key] = values`.

    Use it in a `with` statement, or call `out.close()`. The file appears then, unless an exception
    ends the statement. The array need not fit in memory.

    Args:
        path: The file to write. Its extension chooses the format, as for `write_array`.
        shape: The length of each axis.
        dtype: A NumPy dtype.
        name, chunks, blocks, codec, level, filters, patch, dims, attrs, threads, no_sync: As for
            `write_array`.
    """
    if not isinstance(path, str | bytes | os.PathLike):
        raise UsageError(f"a {type(path).__name__} is not a path")
    try:
        # As in NumPy, the extents of a subarray dtype become further axes.
        item = np.empty((), dtype)
        extents = (*map(operator.index, shape if np.iterable(shape) else [shape]), *item.shape)
        described = _core.ArrayDescription(
            extents,
            dtype_text(item.dtype),
            pack_attributes(attrs or {}),
            checked_dims(dims, extents),
        )
    except TypeError:
        raise UsageError(f"an array cannot have the shape {shape} and the dtype {dtype}") from None
    layout = make_layout(
        chunks=chunks, blocks=blocks, patch=patch, codec=codec, level=level, filters=filters
    )
    native = _core.create_array(os.fsencode(path), described, name, layout, threads or 0, no_sync)
    return ArrayWriter(native, os.fsdecode(path), extents, item.dtype)


class ArrayWriter:
    """What `create_array` returns. Threads may share it, and processes may not."""

    def __init__(
        self, native: _core.ArrayWriter, path: str, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> None:
        self.shape = shape
        self.dtype = dtype
        self._native: _core.ArrayWriter | None = native
        self._path = path
        self._dtype_text = dtype_text(dtype)
        # The process that would lose values by forgetting to close it.
        self._owner: int | None = os.getpid()

    def __setitem__(self, key: Any, values: Any) -> None:
        parts, cast = key_parts(key), self._cast(values)
        described = _core.ArrayDescription(cast.shape, self._dtype_text, {}, ())
        self._open().write(parts, in_memory(cast, described))

    def _cast(self, values: Any) -> npt.NDArray[Any]:
        refuse_mask(values)
        if isinstance(values, np.ndarray) and values.dtype == self.dtype and not self.dtype.names:
            return values
        # Only the dtype tells the tuple of a record from an axis.
        is_records = self.dtype.names and isinstance(values, list | tuple)
        shape = np.shape(np.array(values, self.dtype) if is_records else values)
        if isinstance(values, np.ndarray):
            # What is already broadcast is cast only once.
            values = values[(*(slice(None if stride else 1) for stride in values.strides), ...)]
        # Assignment has NumPy's rules for casting, and leaves the gaps between fields zero.
        cast = np.zeros(values.shape if isinstance(values, np.ndarray) else shape, self.dtype)
        cast[...] = values
        return np.broadcast_to(cast, shape)

    def _open(self) -> _core.ArrayWriter:
        native = self._native
        if native is None:
            raise UsageError(f"{self._path}: it was discarded after an exception")
        return native

    def close(self) -> None:
        """Write the file. If that fails, the values are kept and it can be called again."""
        self._owner = None
        self._open().close()

    def __enter__(self) -> ArrayWriter:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self.close()
        else:
            self._native = self._owner = None

    def __del__(self) -> None:
        if self._owner == os.getpid():
            warnings.warn(f"{self._path} was never closed, so it was not written", stacklevel=2)

    def __reduce__(self) -> tuple[Any, ...]:
        raise UsageError(f"{self._path}: it can be filled only by the process that created it")

    def __repr__(self) -> str:
        return f"<shardsmith array of {self.shape} {self.dtype} being written to {self._path!r}>"
