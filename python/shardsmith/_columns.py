"""Python values as Arrow arrays of the narrowest types that lose nothing.

pyarrow's own inference is not used for mixed values, since it turns some into others silently:
booleans into numbers, strings into bytes, dates into times.
"""

from __future__ import annotations

import bisect
import datetime
import decimal
import json
import numbers
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pyarrow as pa

from . import _core
from ._formats import TORCH_DTYPE_KEY


class Conflict(Exception):
    """The value at `position` has no place in its column."""

    def __init__(self, reason: str, position: int = 0, text_settles: bool = True) -> None:
        super().__init__(reason)
        self.position = position
        self.text_settles = text_settles
        self.column = ""


@dataclass(slots=True)
class Tensor:
    array: Any
    torch_dtype: str | None


Built = tuple[pa.Array, dict[bytes, bytes] | None]
"""An array, and the metadata of the field that holds it."""

_KINDS: list[tuple[str, Any]] = [
    ("a boolean", bool | np.bool_),
    ("a NumPy date", np.datetime64),
    ("a NumPy duration", np.timedelta64),
    ("a number", int | float | np.integer | np.float16 | np.float32),
    ("a string", str),
    ("bytes", bytes),
    ("a list", list | Tensor),
    ("a dict", dict),
    ("a datetime", datetime.datetime),
    ("a date", datetime.date),
    ("a time", datetime.time),
    ("a duration", datetime.timedelta),
    ("a decimal", decimal.Decimal),
    ("a UUID", uuid.UUID),
]


def _kind_of(value_type: type) -> str | None:
    return next((kind for kind, types in _KINDS if issubclass(value_type, types)), None)


def build_fields(
    rows: Sequence[dict[str, Any] | None], column_types: Mapping[str, str]
) -> tuple[list[pa.Field], list[pa.Array]]:
    fields, arrays = [], []
    declared = {name.lower(): kind for name, kind in column_types.items()}
    for name in dict.fromkeys(chain.from_iterable(filter(None, rows))):
        values = [row.get(name) if row else None for row in rows]
        try:
            array, metadata = _build_declared(values, declared.get(name.lower()))
        except Conflict as conflict:
            conflict.column = name
            raise
        fields.append(pa.field(name, array.type, metadata=metadata))
        arrays.append(array)
    return fields, arrays


def _build_declared(values: list[Any], declared: str | None) -> Built:
    """The engine parses a declared column from text, so mixed values go to it as that."""
    if declared not in ("string", "str", "text", "large_string") or bytes in map(type, values):
        try:
            return _build(values)
        except Conflict:
            if declared is None:
                raise
    return pa.array([_as_text(value, row) for row, value in enumerate(values)], pa.string()), None


def _as_text(value: Any, row: int) -> str | None:
    def plain(other: Any) -> Any:
        if isinstance(other, bytes | bytearray | memoryview):
            raise Conflict("it has bytes among values of other kinds, which text cannot hold", row)
        other = other.array if isinstance(other, Tensor) else other
        return (
            other.tolist() if isinstance(other, np.ndarray | np.number | np.bool_) else str(other)
        )

    if value is None or isinstance(value, str):
        return value
    if isinstance(value, numbers.Real | np.bool_ | list | dict | Tensor):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=plain)
    return str(plain(value))


def _first_where(values: Sequence[Any], test: Any) -> int:
    return next(i for i, value in enumerate(values) if value is not None and test(value))


def _build(values: list[Any]) -> Built:
    types = set(map(type, values)) - {type(None)}
    if not types:
        return pa.nulls(len(values)), None
    kind = _kind_of(type(values[_first_where(values, lambda _: True)]))
    if kind is None or any(_kind_of(other) != kind for other in types):
        at = _first_where(values, lambda v: kind is None or _kind_of(type(v)) != kind)
        found = _kind_of(type(values[at]))
        if found is None:
            raise Conflict(f"Arrow has no type for a {type(values[at]).__name__}", at)
        raise Conflict(f"it has {found} where it had {kind} before", at)
    if kind == "a number":
        return _numbers(values, types), None
    if kind == "a list":
        return _tensors(values) if types == {Tensor} else _lists(values)
    if kind == "a dict":
        fields, arrays = build_fields(values, {})
        if not fields:
            return pa.array(values, pa.struct([])), None
        return pa.StructArray.from_arrays(arrays, fields=fields, mask=_null_mask(values)), None
    try:
        if kind == "a duration" and any(getattr(value, "nanoseconds", 0) for value in values):
            return pa.array(values, pa.duration("ns")), None
        return (_times(values) if kind in ("a datetime", "a time") else pa.array(values)), None
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise Conflict(str(error), _first_where(values, lambda _: True)) from None


def _null_mask(values: Sequence[Any]) -> pa.Array | None:
    nulls = [value is None for value in values]
    return pa.array(nulls) if any(nulls) else None


def _times(values: list[Any]) -> pa.Array:
    first = values[_first_where(values, lambda _: True)]
    aware = isinstance(first, datetime.datetime) and first.tzinfo is not None
    if any(value is not None and (value.tzinfo is not None) != aware for value in values):
        at = _first_where(values, lambda value: (value.tzinfo is not None) != aware)
        raise Conflict("a column can have a time zone only in all of its datetimes", at)
    if isinstance(first, datetime.time):
        return pa.array(values)
    unit = "ns" if any(getattr(value, "nanosecond", 0) for value in values) else "us"
    return pa.array(values, pa.timestamp(unit, "UTC" if aware else None))


def _common_dtype(dtypes: set[Any]) -> Any:
    if len(dtypes) > 1 and all(dtype.kind in "iuf" and dtype.itemsize <= 8 for dtype in dtypes):
        widest = reduce(_core.widen_numbers, map(pa.from_numpy_dtype, dtypes))
        return np.dtype(widest.to_pandas_dtype())
    return np.result_type(*dtypes) if len({dtype.kind for dtype in dtypes}) == 1 else None


def _numbers(values: list[Any], types: set[type]) -> pa.Array:
    dtypes = {
        np.dtype(t if issubclass(t, np.generic) else float if issubclass(t, float) else int)
        for t in types
    }
    dtype = _common_dtype(dtypes)
    if len(types) > 1:
        values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if dtype == np.int64 and max(filter(None, values), default=0) >= 2**63:
        dtype = np.dtype(np.uint64)
    try:
        return pa.array(values, pa.from_numpy_dtype(dtype))
    except (pa.ArrowInvalid, OverflowError):
        low, high = {"f": (-(2**53), 2**53), "u": (0, 2**64 - 1), "i": (-(2**63), 2**63 - 1)}[
            dtype.kind
        ]
        at = _first_where(values, lambda value: isinstance(value, int) and not low <= value <= high)
        raise Conflict(f"no number type holds {values[at]} and the others exactly", at) from None


def _list_array(lengths: list[int], elements: Built, mask: pa.Array | None) -> pa.Array:
    array, metadata = elements
    kind = pa.list_(pa.field("item", array.type, metadata=metadata))
    offsets = pa.array(accumulate(lengths, initial=0), pa.int32())
    return pa.ListArray.from_arrays(offsets, array, type=kind, mask=mask)


def _lists(values: list[Any]) -> Built:
    def as_list(value: Any) -> list[Any]:
        if not isinstance(value, Tensor):
            return value or []
        return [Tensor(part, value.torch_dtype) if part.ndim else part for part in value.array]

    lists = [as_list(value) for value in values]
    lengths = list(map(len, lists))
    try:
        elements = _build(list(chain.from_iterable(lists)))
    except Conflict as conflict:
        conflict.position = bisect.bisect_right(list(accumulate(lengths)), conflict.position)
        raise
    return _list_array(lengths, elements, _null_mask(values)), None


def _tensor_elements(values: list[Tensor | None], filler: int) -> Built:
    """All elements in one array, with `filler` zeros for each missing tensor."""
    tensors = [tensor for tensor in values if tensor is not None]
    dtype = _common_dtype({tensor.array.dtype for tensor in tensors})
    parts = []
    for at, tensor in enumerate(values):
        if tensor is not None and (dtype is None or dtype.kind in "cV" or dtype.itemsize > 8):
            if dtype is None and tensor.array.dtype.kind == tensors[0].array.dtype.kind:
                continue
            raise Conflict(f"an array of {tensor.array.dtype} has no Arrow type here", at, False)
        flat = np.zeros(filler, dtype) if tensor is None else tensor.array.reshape(-1)
        parts.append(flat.astype(dtype, copy=False))
        if flat.dtype != dtype and flat.dtype.kind in "iu" and flat.tolist() != parts[-1].tolist():
            raise Conflict(f"{dtype} cannot hold this array of {flat.dtype} exactly", at, False)
    marks = {tensor.torch_dtype for tensor in tensors}
    mark = marks.pop() if len(marks) == 1 else None
    try:
        return pa.array(np.concatenate(parts)), {TORCH_DTYPE_KEY: mark.encode()} if mark else None
    except pa.ArrowNotImplementedError:
        raise Conflict(f"Arrow has no type for {dtype}", 0, False) from None


def _fixed_size_lists(elements: Built, shape: Sequence[int], mask: pa.Array | None = None) -> Built:
    """Nests the elements so that they have this shape."""
    array, metadata = elements
    for axis in range(len(shape) - 1, 0, -1):
        kind = pa.list_(pa.field("item", array.type, metadata=metadata), shape[axis])
        length = int(np.prod(shape[:axis]))
        validity = None
        if axis == 1 and mask is not None:
            validity = pa.array(~mask.to_numpy(zero_copy_only=False)).buffers()[1]
        array, metadata = pa.Array.from_buffers(kind, length, [validity], children=[array]), None
    return array, metadata


def _tensors(values: list[Tensor | None]) -> Built:
    """Takes the plainest of the three forms in src/columns/tensors.h."""
    shapes = [None if tensor is None else tensor.array.shape for tensor in values]
    distinct = {shape for shape in shapes if shape is not None}
    some = next(iter(distinct))
    mask = _null_mask(values)
    if distinct == {()}:
        array, metadata = _tensor_elements(values, 1)
        nulls = None if mask is None else mask.to_numpy(zero_copy_only=False)
        return pa.array(array.to_numpy(), mask=nulls), metadata
    if () in distinct:
        raise Conflict("it has both scalars and arrays", shapes.index(()), False)
    if len(distinct) == 1:
        elements = _tensor_elements(values, int(np.prod(some)))
        return _fixed_size_lists(elements, (len(values), *some), mask)
    elements = _tensor_elements(values, 0)
    if len({shape[1:] for shape in distinct}) == 1:
        lengths = [shape[0] if shape else 0 for shape in shapes]
        return _list_array(
            lengths, _fixed_size_lists(elements, (sum(lengths), *some[1:])), mask
        ), None
    data = _list_array([0 if t is None else t.array.size for t in values], elements, None)
    kind = _core.ragged_tensor(data.type.value_field)
    sizes = pa.array([shape or () for shape in shapes], kind.field(0).type)
    return pa.StructArray.from_arrays([sizes, data], fields=list(kind), mask=mask), None
