"""Arrow columns as NumPy arrays or torch tensors, with no Python object for each element."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from . import _core
from ._errors import DataError

# Marks float32 elements that were a narrower torch type, such as bfloat16.
TORCH_DTYPE_KEY = b"shardsmith:torch_dtype"
_BYTE_STRINGS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def to_arrays(rows: _core.Rows, format: str, samples: _core.SampleReader | None) -> dict[str, Any]:
    """The engine converts the commonest columns itself, and leaves the others to pyarrow."""
    converter = _Torch() if format == "torch" else _NumPy()
    columns: dict[str, Any] = {}
    others = []
    for position, (name, values) in enumerate(rows.to_arrays(samples)):
        if values is None:
            others.append(position)
        columns[name] = None if values is None else converter.finish(values)
    if others:
        table = rows.columns(others)
        for field, column in zip(table.schema, table.columns, strict=True):
            columns[field.name] = converter.chunks(column, field)
    return columns


def tensors_as(tensors: dict[str, Any], format: str | None) -> dict[str, Any]:
    """NumPy arrays in the machine's byte order, or as torch's tensors. Integers stay."""
    arrays = {k: _in_native_order(v) for k, v in tensors.items() if not isinstance(v, int)}
    if format != "torch" or not arrays:
        return tensors | arrays
    import torch

    return tensors | {name: torch.from_numpy(array) for name, array in arrays.items()}


def _in_native_order(array: Any) -> Any:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_lists(array: Any) -> pa.Array:
    """An array's first axis as rows of fixed-size lists, without a copy."""
    values = pa.array(_in_native_order(array).reshape(-1))
    for extent in reversed(array.shape[1:]):
        values = pa.FixedSizeListArray.from_arrays(values, extent)
    return values


def type_text(kind: pa.DataType) -> str:
    """Fixed-size lists are shown as a shape."""
    shape = []
    while pa.types.is_fixed_size_list(kind):
        shape.append(kind.list_size)
        kind = kind.value_type
    return f"{kind}{shape or ''}"


def nest(elements: list[Any], shape: Sequence[int]) -> list[Any]:
    """Nested lists of the given shape."""
    _check_shape(len(elements), shape)
    if len(shape) <= 1:
        return elements
    step = math.prod(shape[1:])
    return [nest(elements[i * step : (i + 1) * step], shape[1:]) for i in range(shape[0])]


def _check_shape(elements: int, shape: Sequence[int]) -> None:
    if math.prod(shape) != elements or min(shape, default=0) < 0:
        raise DataError("a tensor's shape does not match its data, so a shard is damaged")


def _valid_rows(array: pa.Array) -> list[bool]:
    return list(array.is_valid().to_pylist()) if array.null_count else [True] * len(array)


class _NumPy:
    """A column becomes one array with a row for each row; of objects, where rows are not alike."""

    def finish(self, values: Any) -> Any:
        """What the engine made of a column."""
        if isinstance(values, np.ndarray):
            return self.dense(values)
        if isinstance(values, dict):
            rows = zip(*map(self.finish, values.values()), strict=True)
            return self.collect([dict(zip(values, row, strict=True)) for row in rows])
        return self.ragged(values) if isinstance(values, tuple) else self.collect(values)

    def dense(self, values: Any) -> Any:
        return values

    def ragged(self, rows: Sequence[Any]) -> Any:
        return self.collect(rows)

    def leaf(self, values: Any, field: pa.Field) -> Any:
        return values

    def is_dense(self, values: Any) -> bool:
        return isinstance(values, np.ndarray) and values.dtype != object

    def stack(self, rows: Sequence[Any]) -> Any:
        return np.stack(rows)

    def collect(self, rows: Sequence[Any]) -> Any:
        return np.fromiter(rows, dtype=object, count=len(rows))

    def batch(self, rows: Sequence[Any]) -> Any:
        if len(rows) and all(self.is_dense(row) and row.shape == rows[0].shape for row in rows):
            return self.stack(rows)
        return self.collect(rows)

    def chunks(self, column: pa.ChunkedArray, field: pa.Field) -> Any:
        if column.num_chunks == 1:
            return self.convert(column.chunk(0), field)
        try:
            return self.convert(pa.concat_arrays(column.chunks), field)
        except (pa.ArrowInvalid, pa.ArrowCapacityError):  # Too large for 32-bit offsets.
            return self.batch([row for part in column.chunks for row in self.convert(part, field)])

    def convert(self, array: pa.Array, field: pa.Field) -> Any:
        kind = array.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind):
            return self.numbers(array, field)
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
            return self.leaf(array.to_numpy(zero_copy_only=False, writable=True), field)
        if pa.types.is_dictionary(kind):
            return self.convert(array.dictionary_decode(), field)
        if isinstance(kind, pa.ListViewType | pa.LargeListViewType):
            return self.lists(array)
        if isinstance(kind, pa.FixedShapeTensorType):
            return self.fixed_shape_tensors(array)
        if isinstance(kind, pa.BaseExtensionType) and pa.types.is_list(kind.storage_type):
            return self.lists(array.storage)
        if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
            return self.collect(array.to_pylist()) if pa.types.is_map(kind) else self.lists(array)
        if pa.types.is_struct(kind):
            return (
                self.ragged_tensors(array) if _core.is_ragged_tensor(kind) else self.structs(array)
            )
        return self.collect(_core.to_python(array) if kind in _BYTE_STRINGS else array.to_pylist())

    def numbers(self, array: pa.Array, field: pa.Field) -> Any:
        if array.null_count and not pa.types.is_floating(array.type):
            return self.collect(_core.to_python(array))
        if array.null_count or pa.types.is_boolean(array.type) or not len(array):
            return self.leaf(array.to_numpy(zero_copy_only=False, writable=True), field)
        dtype = np.dtype(array.type.to_pandas_dtype())
        values = np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)
        return self.leaf(values if values.flags.writeable else values.copy(), field)

    def lists(self, array: pa.Array) -> Any:
        elements = self.convert(array.flatten(), array.type.value_field)
        if pa.types.is_fixed_size_list(array.type):
            usual = array.type.list_size
            lengths = np.full(len(array), usual)
        else:
            is_view = isinstance(array.type, pa.ListViewType | pa.LargeListViewType)
            lengths = array.sizes.to_numpy() if is_view else np.diff(array.offsets.to_numpy())
            usual = int(lengths[0]) if len(array) else 0
        if self.is_dense(elements) and not array.null_count and (lengths == usual).all():
            return elements.reshape(len(array), usual, *elements.shape[1:])
        valid = _valid_rows(array)
        ends = np.cumsum(lengths * valid if array.null_count else lengths).tolist()
        rows = [elements[begin:end] for begin, end in zip([0, *ends], ends, strict=False)]
        if not self.is_dense(elements):
            rows = [self.batch(row) for row in rows]
        if array.null_count:
            rows = [row if kept else None for row, kept in zip(rows, valid, strict=True)]
        return self.batch(rows)

    def structs(self, array: pa.StructArray) -> Any:
        fields = {f.name: self.convert(array.field(i), f) for i, f in enumerate(array.type)}
        return self.collect(
            [
                {name: values[row] for name, values in fields.items()} if valid else None
                for row, valid in enumerate(_valid_rows(array))
            ]
        )

    def ragged_tensors(self, array: pa.StructArray) -> Any:
        shapes = _core.to_python(array.field(0))
        rows = []
        for valid, shape, data in zip(
            _valid_rows(array), shapes, self.lists(array.field(1)), strict=True
        ):
            if valid:
                _check_shape(len(data), shape)
            rows.append(data.reshape(shape) if valid else None)
        return self.batch(rows)

    def fixed_shape_tensors(self, array: pa.ExtensionArray) -> Any:
        shape = array.type.shape
        axes = array.type.permutation or range(len(shape))
        rows = []
        for row in self.lists(array.storage):
            rows.append(self.permute(row.reshape(shape), list(axes)) if self.is_dense(row) else row)
        return self.batch(rows)

    def permute(self, values: Any, axes: list[int]) -> Any:
        return values.transpose(axes)


class _Torch(_NumPy):
    """The same with tensors, and with lists in place of arrays of objects."""

    def __init__(self) -> None:
        import torch

        self._torch = torch

    def dense(self, values: Any) -> Any:
        return list(values) if values.dtype.kind in "mM" else self._torch.from_numpy(values)

    def ragged(self, rows: Sequence[Any]) -> Any:
        return list(map(self._torch.from_numpy, rows))

    def leaf(self, values: Any, field: pa.Field) -> Any:
        tensor = self.dense(values)
        name = (field.metadata or {}).get(TORCH_DTYPE_KEY, b"").decode()
        dtype = getattr(self._torch, name, None)
        return tensor.to(dtype) if isinstance(dtype, self._torch.dtype) else tensor

    def is_dense(self, values: Any) -> bool:
        return isinstance(values, self._torch.Tensor)

    def stack(self, rows: Sequence[Any]) -> Any:
        return self._torch.stack(list(rows))

    def collect(self, rows: Sequence[Any]) -> Any:
        return list(rows)

    def permute(self, values: Any, axes: list[int]) -> Any:
        return values.permute(axes)
