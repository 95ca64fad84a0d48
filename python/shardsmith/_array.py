"""Reading N-dimensional arrays."""

from __future__ import annotations

import io
import json
import math
import operator
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from . import _core
from ._attributes import parse_dtype, unpack_attributes
from ._cached import cached
from ._errors import DataError, RangeError, UsageError
from ._paths import absolute

# Opening mostly waits, for a disk or a server.
OPENED_AT_ONCE = 16
_PLAIN_INDICES = (int, slice, type(None), type(Ellipsis))


class Array:
    """An N-dimensional array in a file, indexed as in NumPy. `open_array` returns one.

    It pickles, and is safe across threads and `fork`.
    """

    def __init__(self, source: bytes | pa.Buffer, name: str | None = None) -> None:
        """`source` is an absolute path, or the contents. It is opened when it is first used."""
        self._source = source
        self._name = name

    @cached
    def _native(self) -> _core.Array:
        return _core.open_array(self._source, self._name)

    @cached
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""
        return tuple(self._native.shape())

    @cached
    def dtype(self) -> np.dtype[Any]:
        """The NumPy dtype of the values."""
        try:
            return parse_dtype(self._native.dtype())
        except TypeError as error:
            raise DataError(f"{self._title()}: {error}") from None

    @cached
    def dims(self) -> tuple[str, ...] | None:
        """The name of each axis, or `None` if none is named. An unnamed one among them is `""`."""
        return tuple(self._native.dims()) or None

    @property
    def chunks(self) -> tuple[int, ...] | None:
        """The shape of a chunk, or `None` if it is not stored in chunks."""
        return tuple(self._native.chunks()) or None

    @property
    def attrs(self) -> dict[str, Any]:
        """Its attributes, as a dict."""
        return unpack_attributes(self._native.attributes())

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of values."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Their size, uncompressed."""
        return self.size * self.dtype.itemsize

    def decoded(self) -> Array:
        """Return the array with its scale, offset and missing values applied, as xarray does.

        Nothing is read until it is indexed. The attributes that it applies are not in its `attrs`.
        """
        array = _Decoded(self)
        _ = array.dtype
        return array

    def info(self) -> dict[str, Any]:
        """Return what `shardsmith info --json` prints.

        For an attribute over 1 MiB it gives only the size.
        """
        described: dict[str, Any] = json.loads(self._native.info_json())
        return described

    def read(self, key: Any = (), out: npt.NDArray[Any] | None = None) -> Any:
        """Read a slice, as indexing does.

        Args:
            key: Integers, slices, `...`, `None`, and one index array or flat mask. Default:
                everything.
            out: An array of the result's shape and dtype to fill and return. One in C order is
                filled without a copy.
        """
        parts = key_parts(key)
        if out is None:
            result = self._native.read(parts, self.dtype, None)
            return result if result.ndim or Ellipsis in parts else result[()]
        self._check_output(out, tuple(self._native.shape_of(parts)))
        if out.flags.c_contiguous:
            self._native.read(parts, self.dtype, out)
        else:
            out[...] = self._native.read(parts, self.dtype, None)
        return out

    __getitem__ = read

    def _check_output(self, out: Any, shape: tuple[int, ...]) -> None:
        if not isinstance(out, np.ndarray) or not out.flags.writeable:
            raise UsageError("out must be a writable NumPy array")
        if out.shape != shape or out.dtype != self.dtype:
            raise UsageError(f"out is {out.shape} of {out.dtype}, not {shape} of {self.dtype}")

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise UsageError("an array cannot be read without a copy")
        return np.asarray(self.read(...), dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Array, (self._source, self._name)

    def _title(self) -> str:
        file = os.fsdecode(self._source) if isinstance(self._source, bytes) else "a buffer"
        title = f"{file}:{self._name}" if self._name else file
        return _core.for_terminal(title.encode(errors="backslashreplace").decode())

    def __repr__(self) -> str:
        return f"<shardsmith.Array of {self.shape} {self.dtype} in {self._title()}>"


class _Decoded(Array):
    def __init__(self, stored: Array) -> None:
        self._stored = stored

    @cached
    def _native(self) -> _core.Array:
        return self._stored._native.decoded()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Decoded, (self._stored,)

    def _title(self) -> str:
        return f"{self._stored._title()}, decoded"


def key_parts(key: Any) -> list[Any]:
    return [_index(part) for part in (key if isinstance(key, tuple) else (key,))]


def _index(part: Any) -> Any:
    """The part as it is, or an index array as its values, its shape and its mask's length."""
    if type(part) in _PLAIN_INDICES:
        return part
    if isinstance(part, int | np.integer) and not isinstance(part, bool):
        return operator.index(part)
    values = np.asarray(part)
    if values.dtype == bool and values.ndim == 1:
        places = np.flatnonzero(values)
        return places, places.shape, len(values)
    if values.dtype.kind not in "iu" and (values.size or isinstance(part, np.ndarray)):
        raise RangeError(
            "an index is an integer, a slice, ..., None, an array of integers or a flat mask"
        )
    if values.dtype == np.uint64:
        values = np.minimum(values, 2**63 - 1)
    return np.ascontiguousarray(values, np.int64).reshape(-1), values.shape, None


def open_array(source: Any, name: str | None = None, decode: bool = False) -> Array:
    """Open a Zarr, NetCDF, HDF5, NIfTI, Blosc2 or `.npy` array. It must not change while open.

    Args:
        source: A path, a URL, or a file's contents in any buffer, which is not copied.
        name: The array in a file or group that has several. Default: the only one.
        decode: Apply its scale, offset and missing values, as `Array.decoded` does.
    """
    if isinstance(source, str | os.PathLike):
        array = Array(absolute(source), name)
    else:
        try:
            contents = source.getvalue() if isinstance(source, io.BytesIO) else source
            array = Array(pa.py_buffer(contents), name)
        except TypeError:
            raise UsageError(f"a {type(source).__name__} is neither a path nor a buffer") from None
    _ = array.dtype
    return array.decoded() if decode else array
