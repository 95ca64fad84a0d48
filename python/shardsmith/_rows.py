"""An iterable of dicts as batches. Each value is copied when it is yielded."""

from __future__ import annotations

import datetime
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ._columns import Conflict, Tensor, build_fields
from ._errors import DataError
from ._pil import is_pil_image, pil_file

_BATCH_BYTES = 8 << 20
_DEEPEST = 60
_PLAIN_SCALARS = frozenset([type(None), bool, int, float])


class Rejected(Exception):
    pass


class RowCopier:
    """Copies Python's values into the types that `build_fields` takes, and counts their size."""

    _bytes = 0

    def copy_row(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        return self._copy_mapping(row, 0)

    def _copy_mapping(self, mapping: Mapping[Any, Any], depth: int) -> dict[str, Any]:
        copy = {}
        for key, value in mapping.items():
            try:
                if not isinstance(key, str):
                    raise Conflict(f"the key {key!r} is not a string", text_settles=False)
                plain = type(value) in _PLAIN_SCALARS
                copy[key] = value if plain else self._copy(value, depth + 1)
            except Conflict as conflict:
                conflict.column = str(key)
                raise
        self._bytes += 16 * len(copy)
        return copy

    def _copy(self, value: Any, depth: int) -> Any:
        if isinstance(value, str):
            try:
                self._bytes += len(value) if value.isascii() else len(value.encode())
            except UnicodeEncodeError:
                raise Rejected("a string has a lone surrogate") from None
            return str.__str__(value)
        if depth > _DEEPEST:
            raise Rejected(f"it is nested more than {_DEEPEST} deep")
        if isinstance(value, list | tuple | range):
            self._bytes += 16 * len(value)
            if _PLAIN_SCALARS.issuperset(map(type, value)):
                return list(value)
            return [self._copy(element, depth + 1) for element in value]
        if isinstance(value, np.ndarray):
            return self._copy_array(value, depth, None)
        if isinstance(value, bytes | bytearray | memoryview):
            self._bytes += len(value)
            return bytes(value)
        if isinstance(value, Mapping):
            return self._copy_mapping(value, depth)
        if isinstance(value, os.PathLike):
            return self._copy(os.fsdecode(value), depth)
        if isinstance(value, pa.Scalar):
            return self._copy(value.as_py(), depth)
        if isinstance(value, datetime.datetime) and value != value:  # pandas.NaT
            return None
        if is_pil_image(value):
            try:
                return self._copy(pil_file(value), depth)
            except (OSError, ValueError, SyntaxError) as error:
                if getattr(error, "errno", None):  # The system failed, not the image.
                    raise
                raise Rejected(f"Pillow cannot save its image: {error}") from None
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            return self._copy_torch(value, depth)
        return value

    def _copy_torch(self, tensor: Any, depth: int) -> Any:
        name = str(tensor.dtype).removeprefix("torch.")
        tensor = tensor.detach().to_dense() if tensor.is_sparse else tensor.detach()
        if tensor.is_floating_point() and not hasattr(np, name):
            return self._copy_array(tensor.float().numpy(force=True), depth, name)
        return self._copy_array(tensor.numpy(force=True), depth, None)

    def _copy_array(self, array: Any, depth: int, torch_dtype: str | None) -> Any:
        if array.dtype.kind in "OSUT" or np.ma.is_masked(array):
            return self._copy(array.tolist(), depth + 1)
        self._bytes += array.nbytes
        copy = np.array(array, dtype=array.dtype.newbyteorder("="), order="C")
        return Tensor(copy, torch_dtype) if copy.ndim or torch_dtype else copy[()]


class DictRows(RowCopier):
    infers_types = True

    def __init__(self, rows: Iterator[Any], column_types: Mapping[str, str]) -> None:
        self._rows = rows
        self._column_types = column_types
        self._done = 0

    def __call__(self, max_rows: int) -> tuple[pa.RecordBatch, dict[int, str]] | None:
        rows: list[dict[str, Any]] = []
        rejects: dict[int, str] = {}
        self._bytes = 0
        for row in self._rows:
            try:
                if not isinstance(row, Mapping):
                    raise Rejected(f"it is a {type(row).__name__}, not a dict")
                rows.append(self.copy_row(row))
            except Rejected as error:
                rejects[len(rows)] = str(error)
                rows.append({})
            except Conflict as conflict:
                raise self._error(conflict, len(rows)) from None
            if len(rows) >= max_rows or self._bytes >= _BATCH_BYTES:
                break
        if not rows:
            return None
        try:
            fields, arrays = build_fields(rows, self._column_types)
        except Conflict as conflict:
            raise self._error(conflict, conflict.position) from None
        self._done += len(rows)
        if not fields:
            return pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct([]))), rejects
        return pa.RecordBatch.from_arrays(arrays, schema=pa.schema(fields)), rejects

    def _error(self, conflict: Conflict, position: int) -> DataError:
        message = f"<rows>:{self._done + position + 1}: column {conflict.column!r}: {conflict}."
        if conflict.text_settles:
            message += (
                f" To keep its values as text, pass column_type={{{conflict.column!r}: 'string'}}"
            )
        return DataError(message)
