"""Reading rows."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Iterator
from typing import Any, Literal, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from . import _core, _formats
from ._errors import RangeError, UsageError

Format = Literal["numpy", "torch", "arrow"] | None
Columns = str | Iterable[str] | None

_FORMAT_NAMES: dict[str | None, Format] = {
    None: None,
    "python": None,
    "numpy": "numpy",
    "np": "numpy",
    "torch": "torch",
    "pt": "torch",
    "arrow": "arrow",
}


class Dataset:
    """Rows that can be read in any order, from any thread, also after `fork`. See `open`."""

    def __init__(self, rows: _core.Dataset, format: Format = None) -> None:
        self._rows = rows
        self._format = format
        self._size = rows.size()

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"<shardsmith.Dataset of {self._size:,} rows: {', '.join(self.schema.names)}>"

    @property
    def schema(self) -> pa.Schema:
        return self._rows.schema()

    def with_format(self, format: str | None = None) -> Dataset:
        """The same rows, indexed as "numpy", "torch" or "arrow" values, or Python's for None."""
        if format not in _FORMAT_NAMES:
            raise UsageError(f"the format {format!r} is not 'numpy', 'torch', 'arrow' or None")
        return Dataset(self._rows, _FORMAT_NAMES[format])

    def take(self, indices: Iterable[int] | slice, columns: Columns = None) -> pa.Table:
        """The given rows, in the given order, as a table. Negative numbers count from the end."""
        rows = self._rows if columns is None else self._rows.select_columns(_names(columns))
        return self._read(rows, indices).to_arrow()

    def __getitem__(self, key: SupportsIndex | slice | Iterable[int] | str) -> Any:
        """A row for an integer, a column for its name, and otherwise a batch: a dict of columns."""
        if isinstance(key, str):
            return Dataset(self._rows.select_columns([key]), self._format)[:][key]
        if type(key) is int or _is_one_number(key):
            row = operator.index(key)  # type: ignore[arg-type]
            if not -self._size <= row < self._size:
                raise self._out_of_range(row)
            return self._formatted(self._rows.row(row), first_only=True)
        return self._formatted(self._read(self._rows, key), first_only=False)

    def __iter__(self) -> Iterator[Any]:
        return (self[row] for row in range(self._size))

    def _formatted(self, rows: _core.Rows, first_only: bool) -> Any:
        if self._format is None:
            return rows.to_dict(first_only)
        if self._format == "arrow":
            return rows.to_arrow()
        columns = _formats.to_arrays(rows.to_arrow(), self._format)
        return {name: values[0] for name, values in columns.items()} if first_only else columns

    def _read(self, rows: _core.Dataset, key: Any) -> _core.Rows:
        if isinstance(key, slice):
            key = range(*key.indices(self._size))
        if isinstance(key, range):
            for row in (*key[:1], *key[-1:]):
                if not -self._size <= row < self._size:
                    raise self._out_of_range(row)
            if key and key.step == 1 and key.start >= 0:
                return rows.slice(key.start, key.stop)
            return rows.take(np.arange(key.start, key.stop, key.step, dtype=np.int64))
        return rows.take(self._row_numbers(key))

    def _row_numbers(self, key: Any) -> npt.NDArray[np.int64]:
        given = key if hasattr(key, "__array__") else list(key)
        numbers = np.asarray(given)
        if numbers.ndim == 1 and (numbers.dtype.kind == "i" or numbers.size == 0):
            return np.ascontiguousarray(numbers, dtype=np.int64)
        if numbers.ndim != 1 or numbers.dtype.kind == "b":
            raise UsageError("rows are chosen by a flat sequence of integers")
        if numbers.dtype.kind != "u":
            # NumPy makes floats or objects of integers that share no type.
            numbers = np.array([operator.index(row) for row in given], dtype=object)
        for row in (int(numbers.min()), int(numbers.max())):
            if not -self._size <= row < self._size:
                raise self._out_of_range(row)
        return numbers.astype(np.int64)

    def _out_of_range(self, row: int) -> RangeError:
        return RangeError(f"row {row} is out of range for {self._size} rows")


def _is_one_number(key: object) -> bool:
    return isinstance(key, SupportsIndex) and getattr(key, "ndim", 0) == 0


def _names(columns: str | Iterable[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def open(
    path: str | os.PathLike[str], split: str | None = None, columns: Columns = None
) -> Dataset:
    """Open the newest committed version of a dataset, reading only its manifest.

    `split` may be left out when there is just one. The result keeps its version's rows while
    other programs append.
    """
    names = None if columns is None else _names(columns)
    return Dataset(_core.open(os.fsencode(path), split, names))
