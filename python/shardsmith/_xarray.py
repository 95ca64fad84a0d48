"""The engine of `xarray.open_dataset(path, engine="shardsmith")`.

It gives xarray the variables as they are stored, and xarray decodes them as for its own engines.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import (
    AbstractDataStore,
    BackendArray,
    BackendEntrypoint,
    StoreBackendEntrypoint,
)
from xarray.core import indexing

from . import _core
from ._array import OPENED_AT_ONCE, Array
from ._attributes import unpack_attributes
from ._errors import DataError, UsageError
from ._paths import absolute

_NIFTI_SCALING = {"scl_slope": "scale_factor", "scl_inter": "add_offset"}


class Backend(BackendEntrypoint):  # type: ignore[misc]
    description = "Open NetCDF, HDF5, Zarr, NIfTI, Blosc2 and .npy files with shardsmith"
    supports_groups = True

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        mask_and_scale: Any = True,
        decode_times: Any = True,
        concat_characters: Any = True,
        decode_coords: Any = True,
        drop_variables: str | Iterable[str] | None = None,
        use_cftime: Any = None,
        decode_timedelta: Any = None,
        group: str | None = None,
    ) -> xr.Dataset:
        dropped = [drop_variables] if isinstance(drop_variables, str) else drop_variables
        return StoreBackendEntrypoint().open_dataset(
            _Group(_location(filename_or_obj), group or "", set(dropped or ())),
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            concat_characters=concat_characters,
            decode_coords=decode_coords,
            use_cftime=use_cftime,
            decode_timedelta=decode_timedelta,
        )

    def open_groups_as_dict(
        self, filename_or_obj: Any, *, group: str | None = None, **options: Any
    ) -> dict[str, xr.Dataset]:
        """The groups that have arrays in or below them."""
        top = _parts(group or "")
        groups: set[tuple[str, ...]] = {()}
        for name in _core.array_names(_location(filename_or_obj)):
            if (path := _parts(name)[:-1])[: len(top)] == top:
                groups.update(path[len(top) : end + 1] for end in range(len(path)))
        return {
            "/" + "/".join(path): self.open_dataset(
                filename_or_obj, group="/".join(top + path), **options
            )
            for path in sorted(groups)
        }

    def open_datatree(self, filename_or_obj: Any, **options: Any) -> xr.DataTree:
        return xr.DataTree.from_dict(self.open_groups_as_dict(filename_or_obj, **options))


def _location(source: Any) -> bytes:
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"the engine opens a path or a URL, not a {type(source).__name__}")
    return absolute(os.path.expanduser(source))


def _parts(name: str) -> tuple[str, ...]:
    return tuple(filter(None, name.split("/")))


class _Group(AbstractDataStore):  # type: ignore[misc]
    def __init__(self, path: bytes, group: str, dropped: set[str]) -> None:
        self._path = path
        self._group = _parts(group)
        self._dropped = dropped
        self._names = _core.array_names(path)
        if self._group and self._names == [""]:
            raise UsageError(f"{os.fsdecode(path)} is one array, and has no groups")
        self._is_netcdf = _core.is_netcdf_or_hdf5(path)

    def get_attrs(self) -> dict[str, Any]:
        return _unpacked(_core.group_attributes(self._path, "/".join(self._group)), self._is_netcdf)

    def get_variables(self) -> dict[str, xr.Variable]:
        names = {}
        for name in self._names:
            *group, last = _parts(name) or ["data"]
            if tuple(group) == self._group and last not in self._dropped:
                names[last] = name
        with ThreadPoolExecutor(OPENED_AT_ONCE) as pool:
            opened = list(pool.map(self._open, names, names.values()))
        unnamed: list[int] = []
        return {
            last: xr.Variable(_named(dims, data.shape, unnamed, bool(name)), data, attrs, encoding)
            for (last, name), (dims, data, attrs, encoding) in zip(
                names.items(), opened, strict=True
            )
        }

    def _open(self, last: str, name: str) -> tuple[Any, Any, dict[str, Any], dict[str, Any]]:
        array = Array(self._path, name or None)
        encoding: dict[str, Any] = {"source": os.fsdecode(self._path)}
        try:
            encoding |= {"dtype": array.dtype, **_chunk_encoding(array)}
        except DataError as error:
            if not name:
                raise
            if texts := _core.read_text_array(self._path, name):
                shape, values, packed, dims = texts
                return dims, np.array(values, str).reshape(shape), _unpacked(packed, True), encoding
            raise DataError(f"{error} (drop_variables={[last]} leaves it out)") from None
        attrs = _unpacked(array._native.attributes(), self._is_netcdf)
        if "least_significant_digit" in attrs and self._is_netcdf:
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        if array.dtype.kind == "S" and isinstance(attrs.get("_FillValue"), str):
            attrs["_FillValue"] = np.bytes_(attrs["_FillValue"].encode())
        if "sform_code" in attrs:
            attrs = {_NIFTI_SCALING.get(key, key): value for key, value in attrs.items()}
        return array.dims, indexing.LazilyIndexedArray(_Values(array)), attrs, encoding


def _unpacked(packed: dict[str, bytes], is_netcdf: bool) -> dict[str, Any]:
    """NetCDF's library gives NumPy's numbers, and takes a list of one for its value."""
    attributes = unpack_attributes(packed)
    for name, value in attributes.items() if is_netcdf else ():
        if isinstance(value, list | np.ndarray) and np.shape(value) == (1,):
            attributes[name] = value[0]
        elif type(value) in (int, float):
            attributes[name] = np.array(value)[()]
    return attributes


def _chunk_encoding(array: Array) -> dict[str, Any]:
    if not array.chunks or not array.dims:
        return {}
    return {"preferred_chunks": dict(zip(array.dims, array.chunks, strict=True))}


def _named(dims: Any, shape: tuple[int, ...], unnamed: list[int], is_shared: bool) -> list[str]:
    """Among several arrays, axes without names share one by their length, as in NetCDF."""
    names = list(dims or [""] * len(shape))
    for axis, length in enumerate(shape):
        if not is_shared:
            names[axis] = names[axis] or f"dim_{axis}"
        number = 0
        while not names[axis]:
            if number == len(unnamed):
                unnamed.append(length)
            if unnamed[number] == length and f"phony_dim_{number}" not in names:
                names[axis] = f"phony_dim_{number}"
            number += 1
    return names


class _Values(BackendArray):  # type: ignore[misc]
    def __init__(self, array: Array) -> None:
        self.shape = array.shape
        self.dtype = array.dtype
        self._array = array

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        """Beside an index array NumPy moves the axes of integers, so those are read as slices."""
        is_number = [isinstance(part, int | np.integer) for part in key]
        kept = [
            slice(k, k + 1 or None) if one else k for k, one in zip(key, is_number, strict=True)
        ]
        return self._array[(*kept, ...)].squeeze(tuple(np.flatnonzero(is_number)))
