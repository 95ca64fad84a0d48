"""Reading a dataset's rows by index, as values of a format."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator
from typing import Any, Literal, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from . import _core, _formats
from ._array import Array
from ._errors import RangeError, UsageError
from ._sample import wrap_samples

Format = Literal["numpy", "torch", "arrow"] | None
Columns = str | Iterable[str] | None

_MOST_COLUMNS_SHOWN = 20
_FORMAT_NAMES: dict[str | None, Format] = {
    None: None,
    "python": None,
    "numpy": "numpy",
    "np": "numpy",
    "torch": "torch",
    "pt": "torch",
    "arrow": "arrow",
}


class Readable:
    """The half of `Dataset` that reads."""

    def __init__(self, rows: _core.Dataset, format: Format = None) -> None:
        self._rows = rows
        self._format = format
        self._size = rows.size()
        self._arrays = rows.array_columns()
        self._samples = rows.sample_columns()
        self._reader = _core.SampleReader() if self._samples else None
        self._is_plain = format is None and not self._arrays and not self._samples

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        kinds = dict.fromkeys(self._arrays, "array") | dict.fromkeys(self._samples, "sample")
        columns = [
            f"{field.name}: {kinds.get(field.name) or _formats.type_text(field.type)}"
            for field in self.schema
        ]
        if len(columns) > _MOST_COLUMNS_SHOWN:
            columns[_MOST_COLUMNS_SHOWN:] = [f"and {len(columns) - _MOST_COLUMNS_SHOWN:,} more"]
        shown = _core.for_terminal(", ".join(columns)).replace("\n", "\\n")
        rows = f"{self._size:,} row{'s' * (self._size != 1)}"
        form = f" as {self._format}" if self._format else ""
        return f"<shardsmith.Dataset of {rows}{form}: {shown}>"

    def _repr_html_(self) -> str:
        return _core.to_html(self._rows)

    @property
    def schema(self) -> pa.Schema:
        """The columns, as a `pyarrow.Schema`."""
        return self._rows.schema()

    @property
    def column_names(self) -> list[str]:
        """The names of the columns, in order."""
        return self._rows.column_names()

    @property
    def num_rows(self) -> int:
        """The same as `len(dataset)`."""
        return self._size

    def class_names(self, column: str = "label") -> list[str]:
        """Return the name of each class number.

        Args:
            column: A column that is a Hugging Face ClassLabel, as `pack images --labels` makes.
        """
        return self._rows.class_names(column)

    def take(self, indices: Iterable[int] | slice, columns: Columns = None) -> pa.Table:
        """Return rows as a `pyarrow.Table`.

        Args:
            indices: Row numbers in any order, or a slice. Negative numbers count from the end.
            columns: The columns to read. Default: all.
        """
        rows = self._rows if columns is None else self._rows.select_columns(as_names(columns))
        return self._read(rows, indices).to_arrow()

    def to_arrow(self) -> pa.Table:
        """Read all rows into a `pyarrow.Table`."""
        return self.take(slice(None))

    def to_pandas(self) -> Any:
        """Read all rows into a pandas DataFrame."""
        return self.to_arrow().to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets Polars, DuckDB and pyarrow read the rows, a few megabytes at a time."""
        return self._rows.stream()

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        """Iterate over the rows in order, as batches in the dataset's format.

        Args:
            batch_size: The rows in a batch.
            drop_last_batch: Skip the last batch if it is not full.
        """
        if batch_size < 1:
            raise UsageError("batch_size is 1 or more")
        end = self._size - (self._size % batch_size if drop_last_batch else 0)
        return (self[first : first + batch_size] for first in range(0, end, batch_size))

    def __getitem__(self, key: SupportsIndex | slice | Iterable[int] | str) -> Any:
        """A row for an integer, a column for its name, and otherwise a batch: a dict of columns."""
        if type(key) is int:
            if not -self._size <= key < self._size:
                raise self._out_of_range(key)
            if self._is_plain:
                return self._rows.python_row(key)
            return self._formatted(self._rows.row(key), True)
        if type(key) is slice:
            key = range(*key.indices(self._size))
        if type(key) is range and self._is_plain and key.step == 1:
            start, stop = key.start, key.stop
            if 0 <= start <= stop <= self._size:
                return self._rows.python_slice(start, stop)
        if isinstance(key, str):
            column = self._rows.select_columns([key]).slice(0, self._size)
            return self._formatted(column, False)[key]
        if hasattr(key, "__index__") and getattr(key, "ndim", 0) == 0:
            return self[int(key.__index__())]
        return self._formatted(self._read(self._rows, key), False)

    def __getitems__(self, indices: Iterable[int]) -> list[Any]:
        """A list of rows from one read, which is how torch's DataLoader asks for a batch."""
        rows = self._read(self._rows, indices)
        if self._is_plain:
            columns = rows.to_dict(False)
            return [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
        return [self._formatted(rows.row(i), True) for i in range(rows.size())]

    def __iter__(self) -> Iterator[Any]:
        return (self._formatted(row, True) for row in _core.RowIterator(self._rows))

    def _formatted(self, rows: _core.Rows, first_only: bool) -> Any:
        if self._is_plain:
            return rows.to_dict(first_only)
        if self._format == "arrow":
            return rows.to_arrow()
        if self._format is None:
            columns = rows.to_dict(False, self._reader)
        else:
            columns = _formats.to_arrays(rows, self._format, self._reader)
        for name in columns.keys() & self._samples:
            columns[name] = wrap_samples(columns[name])
        for name in columns.keys() & self._arrays:
            columns[name] = [path and Array(path.encode()) for path in columns[name]]
        return {name: values[0] for name, values in columns.items()} if first_only else columns

    def _read(self, rows: _core.Dataset, key: Any) -> _core.Rows:
        if isinstance(key, slice):
            key = range(*key.indices(self._size))
        if isinstance(key, range):
            if key.step == 1 and 0 <= key.start <= key.stop <= self._size:
                return rows.slice(key.start, key.stop)
            self._check_rows(*key[:1], *key[-1:])
            return rows.take(np.arange(key.start, key.stop, key.step, dtype=np.int64))
        if not hasattr(key, "__array__"):
            key = key if type(key) is list else list(key)
            try:
                return rows.take_list(key)
            except TypeError:  # Not all are plain integers of 64 bits.
                pass
        return rows.take(self._row_numbers(key))

    def _row_numbers(self, key: Any) -> npt.NDArray[np.int64]:
        numbers = np.asarray(key)
        if numbers.ndim == 1 and (numbers.dtype.kind == "i" or numbers.size == 0):
            return np.ascontiguousarray(numbers, dtype=np.int64)
        if numbers.ndim != 1 or numbers.dtype.kind == "b":
            raise UsageError("rows are chosen by a flat sequence of integers")
        if numbers.dtype.kind != "u":
            # NumPy makes floats or objects of integers that share no type.
            numbers = np.array([operator.index(row) for row in key], dtype=object)
        self._check_rows(int(numbers.min()), int(numbers.max()))
        return numbers.astype(np.int64)

    def _check_rows(self, *rows: int) -> None:
        for row in rows:
            if not -self._size <= row < self._size:
                raise self._out_of_range(row)

    def _out_of_range(self, row: int) -> RangeError:
        return RangeError(f"row {row} is out of range for {self._size} rows")


def checked_format(format: str | None) -> Format:
    if format not in _FORMAT_NAMES:
        hint = _core.did_you_mean(str(format), ["numpy", "torch", "arrow"])
        raise UsageError(f"the format {format!r} is not 'numpy', 'torch', 'arrow' or None.{hint}")
    return _FORMAT_NAMES[format]


def as_names(columns: str | Iterable[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)
