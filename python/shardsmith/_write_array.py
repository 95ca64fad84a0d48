"""Writing N-dimensional arrays."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _core
from ._array import Array
from ._attributes import dtype_text, pack_attributes
from ._errors import UsageError

LAYOUT_OPTIONS = ("chunks", "blocks", "patch", "codec", "level", "filters")
# These attributes of an h5py dataset point at the dimensions in its own file.
_REFERENCES = ("DIMENSION_LIST", "REFERENCE_LIST")


def write_array(
    path: Any,
    data: Any,
    name: str | None = None,
    chunks: Sequence[int] | None = None,
    blocks: Sequence[int] | None = None,
    codec: Any = None,
    level: int | None = None,
    filters: Iterable[Any] | None = None,
    *,
    patch: Sequence[int] | None = None,
    dims: Sequence[str] | None = None,
    attrs: Mapping[str, Any] | None = None,
    threads: int | None = None,
    no_sync: bool = False,
) -> bytes | None:
    """Write a compressed array as Blosc2, Zarr or HDF5. The file is replaced atomically.

    Args:
        path: A path that ends in `.b2nd`, `.zarr`, or `.h5` or `.hdf5`; a binary file object; or
            `None` to have the contents returned.
        data: An `Array`, or anything with `shape`, `dtype` and slicing. It need not fit in memory.
        name: The array's name in a Zarr group or an HDF5 file. With a name, any path but a `.zarr`
            is HDF5. Default: none, or `"data"` in HDF5.
        chunks: The shape of a chunk, or in Zarr of a shard. Default: about 4 MiB, or 32 MB in Zarr.
        blocks: The shape of a block, the least that a read decodes. Default: about 4,096 values, or
            32,768 in Zarr.
        codec: `"lz4"`, `"lz4hc"`, `"zstd"`, `"zlib"` or `"blosclz"`. Default: `"lz4"`, or `"zstd"`
            if that is over 8% smaller on samples.
        level: The compression level, from 0 to 9. Default: 9 for `"lz4"`, 2 for `"zstd"`, otherwise
            5.
        filters: Some of `"shuffle"`, `"bitshuffle"` and `"bytedelta"`, or `[]`. Default:
            `"shuffle"`.
        patch: The shape of the crops that you will read, on the last axes. Blocks get its
            proportions.
        dims: A name for each axis. Default: those of `data`.
        attrs: Attributes to add to those of `data`.
        threads: The most threads to use. Default: one for each core.
        no_sync: Skip fsync. The file is then not safe against a power failure.
    """
    layout = make_layout(
        chunks=chunks, blocks=blocks, patch=patch, codec=codec, level=level, filters=filters
    )
    source = _Source(data, attrs or {}, dims)
    is_path = isinstance(path, str | bytes | os.PathLike)
    if not is_path and path is not None and not hasattr(path, "write"):
        raise UsageError(f"a {type(path).__name__} is neither a path nor a file")
    target = os.fsencode(path) if is_path else None
    contents = source.native.write(target, name, layout, threads or 0, no_sync)
    if path is None:
        return bytes(contents)
    if not is_path:
        path.write(contents)
    return None


def make_layout(**options: Any) -> _core.ArrayLayout:
    layout = _core.ArrayLayout()
    for option, value in options.items():
        if value is None:
            continue
        try:
            setattr(layout, option, _layout_value(option, value))
        except TypeError:
            raise UsageError(f"{option} cannot be {value!r}") from None
    return layout


def _layout_value(option: str, value: Any) -> Any:
    """Codecs and filters may be python-blosc2's, which have the same names."""
    if option == "level":
        return operator.index(value)
    if option == "codec":
        return getattr(value, "name", value)
    if option == "filters":
        return [getattr(one, "name", one) for one in ([value] if isinstance(value, str) else value)]
    return list(map(operator.index, value))


def checked_dims(dims: Sequence[str] | None, shape: Sequence[int]) -> list[str]:
    if dims is None:
        return []
    given = list(dims) if isinstance(dims, Iterable) and not isinstance(dims, str) else [dims]
    names = ["" if name is None else name for name in given]
    if len(names) != len(shape) or not all(isinstance(name, str) for name in names):
        raise UsageError(f"dims is a name for each of the {len(shape)} axes, not {dims!r}")
    return names if any(names) else []


def _own_dims(data: Any, rank: int) -> list[str]:
    """As we and xarray, netCDF4 or zarr-python name them."""
    metadata = getattr(data, "metadata", None)
    for holder, name in ((data, "dims"), (data, "dimensions"), (metadata, "dimension_names")):
        names = getattr(holder, name, None)
        if isinstance(names, tuple) and len(names) == rank and any(names):
            return ["" if name is None else str(name) for name in names]
    return []


def refuse_mask(data: Any) -> None:
    if np.ma.is_masked(data):
        raise UsageError("a masked array would lose its mask; write its filled() values")


def in_memory(values: npt.NDArray[Any], described: _core.ArrayDescription) -> _core.Array:
    """It shares the values, which the caller keeps alive."""
    return _core.Array.from_memory(values.__array_interface__["data"][0], described, values.strides)


class _Source:
    """Data as an array of the engine's, which lasts as long as this does."""

    def __init__(
        self, data: Any, attrs: Mapping[str, Any], dims: Sequence[str] | None = None
    ) -> None:
        if isinstance(data, Array) and not attrs and dims is None:
            self.native = data._native
            return
        if isinstance(data, str | os.PathLike):
            raise UsageError("data is an array, not a path; open_array opens one")
        refuse_mask(data)
        if isinstance(data, Array):
            own = data._native.attributes()
        else:
            given = getattr(data, "attrs", None) or {}
            own = pack_attributes({name: given[name] for name in given if name not in _REFERENCES})
        is_lazy = isinstance(getattr(data, "dtype", None), np.dtype) and hasattr(data, "shape")
        is_held = isinstance(data, np.ndarray | np.generic) or not is_lazy
        self._data = np.asarray(data) if is_held else data
        self._dtype = self._data.dtype.base
        shape = (*self._data.shape, *self._data.dtype.shape)
        names = _own_dims(data, len(shape)) if dims is None else checked_dims(dims, shape)
        described = _core.ArrayDescription(
            shape, dtype_text(self._dtype), own | pack_attributes(attrs), names
        )
        if is_held:
            self.native = in_memory(self._data, described)
        else:
            chunks = getattr(data, "chunksize", None)  # dask's
            chunks = chunks if isinstance(chunks, tuple) else getattr(data, "chunks", None)
            usable = isinstance(chunks, tuple) and all(isinstance(n, int) for n in chunks)
            self.native = _core.Array.from_function(self, described, chunks if usable else ())

    def __call__(self, start: list[int], shape: list[int], out: memoryview) -> None:
        box = tuple(
            slice(first, first + extent) for first, extent in zip(start, shape, strict=True)
        )
        rank = len(self._data.shape)
        within_items: Any = (..., *box[rank:])
        part = self._data[box[:rank]]
        values = np.asarray(part)[within_items]
        if np.ma.is_masked(part):
            raise UsageError("the array's slices are masked; fill them, or turn its masking off")
        if not np.can_cast(values.dtype, self._dtype):
            raise UsageError(f"the array says that it is {self._dtype}, but gives {values.dtype}")
        np.frombuffer(out, np.uint8)[:] = 0  # Copying skips the gaps between fields.
        np.frombuffer(out, self._dtype).reshape(shape)[...] = values
