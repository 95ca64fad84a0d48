"""Users' functions of batches: what they are given, and their results as Arrow data."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
import pyarrow as pa

from . import _core
from ._columns import Conflict, build_fields
from ._errors import DataError, UsageError
from ._rows import Rejected, RowCopier

_ONE_ROW = "If it takes one row at a time, pass batched=False."


@dataclass
class BatchCaller:
    """Calls a function on the engine's rows, in a format, and at most so many at a time."""

    function: Callable[[Any], Any]
    format: Any = None
    batch_size: int | None = 1024
    batched: bool = True
    keeps_inputs: bool = True
    """Whether a column that comes back as it was given is among the results."""
    _formatter: Any = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise UsageError(f"a {type(self.function).__name__} is not a function")
        if self.batch_size is not None and self.batch_size < 1:
            raise UsageError("batch_size is 1 or more")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_formatter": None}

    def columns(self, rows: _core.Rows) -> pa.Table:
        tables = [self._columns_of(part) for part in self._parts(rows)]
        if len(tables) == 1:
            return tables[0]
        return _core.concat(list(map(_core.from_arrow, tables))).slice(0, rows.size()).to_arrow()

    def answers(self, rows: _core.Rows) -> pa.Array:
        return pa.concat_arrays([self._answers_of(part) for part in self._parts(rows)])

    def _parts(self, rows: _core.Rows) -> list[_core.Rows]:
        step = self.batch_size or max(rows.size(), 1)
        return [rows.slice(first, step) for first in range(0, max(rows.size(), 1), step)]

    def _formatted(self, rows: _core.Rows, first_only: bool) -> Any:
        if self._formatter is None:
            from ._dataset import Dataset
            from ._open import from_arrow

            self._formatter = Dataset(rows.no_rows(), (from_arrow, ()), self.format)
        return self._formatter._formatted(rows, first_only)

    def _call_by_row(self, rows: _core.Rows) -> list[Any]:
        return [self.function(self._formatted(rows.row(i), True)) for i in range(rows.size())]

    def _call(self, batch: Any) -> Any:
        try:
            return self.function(batch)
        except (TypeError, AttributeError) as error:
            error.add_note(f"The function was given a batch: a dict of columns. {_ONE_ROW}")
            raise

    def _answers_of(self, rows: _core.Rows) -> pa.Array:
        found = (
            self._call(self._formatted(rows, False)) if self.batched else self._call_by_row(rows)
        )
        if not self.batched:
            found = list(map(bool, found))
        answers = as_mask(found)
        if answers is None or len(answers) != rows.size():
            raise UsageError(
                f"a filter must give true or false for each of the batch's {rows.size()} rows, not "
                f"{found!r:.60}. {_ONE_ROW}"
            )
        return answers

    def _columns_of(self, rows: _core.Rows) -> pa.Table:
        given: dict[str, Any] = {}
        if self.batched:
            batch = self._formatted(rows, False)
            given = dict(batch) if isinstance(batch, dict) else {}
            made = self._call(batch)
        else:
            results = self._call_by_row(rows)
            if not all(isinstance(result, Mapping) for result in results):
                raise UsageError("the function must return a dict of the new values")
            names = dict.fromkeys(name for result in results for name in result)
            made = {name: [result.get(name) for result in results] for name in names}
        if not isinstance(made, Mapping):
            if not hasattr(made, "__arrow_c_stream__"):
                raise UsageError(
                    f"the function must return a dict of columns, not a {type(made).__name__}"
                )
            is_frame = type(made).__module__.startswith("pandas")
            return pa.Table.from_pandas(made, preserve_index=False) if is_frame else pa.table(made)

        # A function may add to the batch, and return all of it.
        same = {name for name, values in made.items() if name in given and values is given[name]}
        stored = {*self._formatter._arrays, *self._formatter._samples}
        left_out = same & stored if self.keeps_inputs else same
        table = as_table({n: v for n, v in made.items() if n not in left_out}, rows.size())
        for name in same - left_out:
            table = _in_earlier_type(table, name, self._formatter.schema.field(name).type)
        return table


def _in_earlier_type(table: pa.Table, name: str, earlier: pa.DataType) -> pa.Table:
    """Python's values do not say how wide they were."""
    try:
        column = table[name].cast(earlier)
    except pa.ArrowException:
        return table
    return table.set_column(table.schema.get_field_index(name), name, column)


def _as_numpy(values: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(values, torch.Tensor) and values.dtype != torch.bfloat16:
        return values.numpy(force=True)
    return values


def as_mask(values: Any) -> pa.Array | None:
    """None unless they are booleans, or nothing."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        return None
    try:
        mask = values if isinstance(values, pa.Array) else pa.array(_as_numpy(values))
    except (pa.ArrowException, TypeError):
        return None
    is_mask = mask.type in (pa.bool_(), pa.null()) or len(mask) == 0
    return mask.cast(pa.bool_()) if is_mask else None


def _column(name: str, values: Any) -> tuple[pa.Field, Any]:
    values = _as_numpy(values)
    if isinstance(values, np.ndarray) and not np.ma.is_masked(values):
        if values.dtype.kind in "biuf" and values.dtype.isnative and values.size > 0:
            array = pa.array(np.ascontiguousarray(values).reshape(-1))
            for length in reversed(values.shape[1:]):
                array = pa.FixedSizeListArray.from_arrays(array, length)
            return pa.field(name, array.type), array
    elif hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        array = pa.chunked_array([values] if isinstance(values, pa.Array) else values)
        return pa.field(name, array.type), array
    copier = RowCopier()
    try:
        rows = [copier.copy_row({name: value}) for value in values]
        fields, arrays = build_fields(rows, {})
    except (Conflict, Rejected) as error:
        raise DataError(f"the column {name!r} cannot be stored: {error}") from None
    return (fields[0], arrays[0]) if rows else (pa.field(name, pa.null()), pa.nulls(0))


def as_table(columns: Mapping[Any, Any], rows: int | None = None) -> pa.Table:
    """Of lists, tensors or arrays, which must be as long as each other, and as `rows` if given."""
    advice = "" if rows is None else f" {_ONE_ROW}"
    for name, values in columns.items():
        if not isinstance(name, str):
            raise UsageError(f"a column's name is a string, not {name!r}")
        is_single = isinstance(values, str | bytes | Mapping) or getattr(values, "ndim", 1) == 0
        if is_single or not hasattr(values, "__len__"):
            raise UsageError(f"{name!r} is {values!r:.40}, not a value for each row.{advice}")
        rows = len(values) if rows is None else rows
        if len(values) != rows:
            raise UsageError(f"{name!r} has {len(values)} values for {rows} rows.{advice}")
    built = [_column(name, values) for name, values in columns.items()]
    return pa.Table.from_arrays([a for _, a in built], schema=pa.schema([f for f, _ in built]))


def identity_of(function: Any) -> str:
    """Changes with a function's code, and with the plain values that it was made with.

    Globals, files and other objects, such as a model's weights, do not count.
    """
    return hashlib.sha256(repr(_traits(function, 8)).encode(errors="replace")).hexdigest()


def _traits(value: Any, depth: int) -> Any:
    if value is None or isinstance(value, str | bytes | int | float):
        return value
    parts: list[Any] = []
    if isinstance(value, tuple):
        parts = list(value)
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_consts, value.co_names]
    elif isinstance(value, partial):
        parts = [value.func, value.args, tuple(value.keywords.items())]
    elif hasattr(value, "__func__"):
        parts = [value.__func__, _plain_attributes(value.__self__)]
    elif hasattr(value, "__code__"):
        cells = tuple(map(_contents, value.__closure__ or ()))
        defaults = value.__defaults__, tuple((value.__kwdefaults__ or {}).items())
        parts = [value.__code__, cells, defaults]
    elif callable(value) and not isinstance(value, type):
        parts = [getattr(type(value).__call__, "__code__", None), _plain_attributes(value)]
    traits = [_traits(part, depth - 1) for part in parts] if depth > 0 else []
    return type(value).__qualname__, traits


def _contents(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The variable has no value yet.
        return None


def _plain_attributes(value: Any) -> tuple[Any, ...]:
    return tuple(getattr(value, "__dict__", {}).items())
