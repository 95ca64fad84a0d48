"""Arrays that a program holds, as rows for `pack_arrays`."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from . import _core
from ._array import Array
from ._errors import UsageError
from ._inputs import by_split, is_input, to_inputs
from ._write_array import write_array

_LARGEST_PLAIN = 256 << 20
_LARGEST_VALUE = 2**31 - 1


def to_array_inputs(
    given: Any, column_types: Mapping[str, str], columns: Sequence[str]
) -> list[Any]:
    def convert(inputs: Any, types: Mapping[str, str]) -> list[Any]:
        return to_inputs(_as_rows(inputs, columns), types)

    if isinstance(given, Mapping) and given and not _is_xarray(given, "Dataset"):
        if not any(map(_is_one_array, given.values())):
            return by_split(given, column_types, convert)
        if len(given) > 1 and given.keys() <= {"train", "validation", "test"}:
            return by_split(
                {name: {name: one} for name, one in given.items()}, column_types, convert
            )
    return convert(given, column_types)


def _is_one_array(value: Any) -> bool:
    """Whether a mapping's value is one array, or its file, rather than a split's inputs."""
    if isinstance(value, str | os.PathLike):
        path = os.fspath(value)
        if _is_zarr_array(path):
            return True
        is_table = re.search(r"\.(csv|tsv|jsonl?|parquet|arrow|tar)(\.\w+)?$", path, re.IGNORECASE)
        return not (is_table or os.path.isdir(path) or "*" in path or path.endswith("/"))
    if isinstance(value, Mapping):
        return (
            not _is_xarray(value, "Dataset") and bool(value) and value.keys() <= {"bytes", "path"}
        )
    return _is_array(value) or isinstance(value, bytes) or value is None


def _is_zarr_array(path: str) -> bool:
    """Rather than a group, or any other folder."""
    is_store = any(os.path.isfile(os.path.join(path, name)) for name in (".zarray", "zarr.json"))
    return is_store and _core.array_names(os.fsencode(path)) == [""]


def _as_rows(given: Any, columns: Sequence[str]) -> Any:
    """The inputs, with each array in them turned into a file's path or bytes."""
    if _is_array(given):
        given = [given]
    elif _is_xarray(given, "Dataset"):
        variables = given.variables.items()
        given = [given] if columns else ({"id": str(k), "array": v} for k, v in variables)
    elif isinstance(given, Mapping):
        given = ({"id": name, "array": array} for name, array in given.items())
    elif is_input(given) or not isinstance(given, Iterable):
        return given
    items = iter(given)
    first = next(items, None)
    if not _is_array(first) and not isinstance(first, Mapping):
        return [] if first is None else chain([first], items)
    return _rows(chain([first], items), columns or ["array"])


def _is_array(value: Any) -> bool:
    if _is_xarray(value, "DataArray"):
        return True
    return hasattr(value, "shape") and hasattr(value, "dtype") and not is_input(value)


def _is_xarray(value: Any, kind: str) -> bool:
    xarray = sys.modules.get("xarray")
    return xarray is not None and isinstance(value, getattr(xarray, kind))


def _rows(items: Iterable[Any], columns: Sequence[str]) -> Iterator[Any]:
    for item in items:
        row = {columns[0]: item} if _is_array(item) else item
        if _is_xarray(row, "Dataset"):
            row = _row_of_dataset(row, columns)
        if isinstance(row, Mapping):
            row = {k: _place(v) if k in columns and _is_array(v) else v for k, v in row.items()}
        yield row


def _row_of_dataset(dataset: Any, columns: Sequence[str]) -> dict[str, Any]:
    """The variables that are named, and as plain values those without axes."""
    if lacking := [name for name in columns if name not in dataset.variables]:
        raise UsageError(
            f"an xarray Dataset has no variable {lacking[0]!r}. Name those of "
            f"{list(dataset.variables)} to pack with array_column."
        )
    plain = {str(k): v.values[()] for k, v in dataset.variables.items() if not v.ndim}
    return plain | {name: dataset.variables[name] for name in columns}


def _place(array: Any) -> dict[str, Any]:
    if type(array) is Array and isinstance(array._source, bytes):
        suffix = "" if array._name is None else ":/" + array._name.lstrip("/")
        return {"bytes": None, "path": os.fsdecode(array._source) + suffix}
    if type(array) is np.ndarray and array.nbytes <= _LARGEST_PLAIN and not array.dtype.names:
        if array.dtype.hasobject:
            raise UsageError("an array of Python objects cannot be packed")
        file = io.BytesIO()
        np.save(file, array)
        return {"bytes": file.getvalue(), "path": None}
    if _is_xarray(array, "Variable") and array.dtype.hasobject:
        array = array.astype(str)  # Labels, or dates of a calendar that NumPy lacks.
    frame = write_array(None, array, codec="lz4") or b""
    if len(frame) > _LARGEST_VALUE:
        raise UsageError("an array of over 2 GiB is packed from a file; write_array makes one")
    return {"bytes": frame, "path": None}
