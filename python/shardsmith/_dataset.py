"""Reading rows."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Literal, SupportsIndex

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from . import _core, _formats
from ._array import Array
from ._errors import RangeError, UsageError
from ._functions import BatchCaller, as_mask
from ._paths import Path, absolute, at_hub_revision, encoded_paths, pinned
from ._pickling import rebuild, replay, steps_to
from ._sample import wrap_samples
from ._stats import Stats, stats_of
from ._views import ChosenRows, Weights, checked_phases, checked_seed, is_expression, row_test

Format = Literal["numpy", "torch", "arrow"] | None
Columns = str | Iterable[str] | None
# A function and its arguments, which make the dataset again after it is pickled.
Origin = tuple[Callable[..., "Dataset"], tuple[Any, ...]]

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


class Dataset:
    """Rows that can be read in any order, from any thread, also after `fork`. See `open`."""

    def __init__(self, rows: _core.Dataset, origin: Origin, format: Format = None) -> None:
        self._rows = rows
        self._origin = origin
        self._format = format
        self._size = rows.size()
        self._arrays = rows.array_columns()
        self._samples = rows.sample_columns()
        self._reader = _core.SampleReader() if self._samples else None
        self._is_plain = format is None and not self._arrays and not self._samples

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        return replay, (steps_to(self),)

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
        return self._rows.schema()

    @property
    def column_names(self) -> list[str]:
        return self._rows.column_names()

    @property
    def num_rows(self) -> int:
        return self._size

    def class_names(self, column: str = "label") -> list[str]:
        """What each number stands for in a column that is a Hugging Face ClassLabel."""
        return self._rows.class_names(column)

    def with_format(self, format: str | None = None) -> Dataset:
        """The same rows, indexed as "numpy", "torch" or "arrow" values, or Python's for None."""
        return Dataset(self._rows, self._origin, checked_format(format))

    def _view(self, rows: _core.Dataset, method: str, *arguments: Any) -> Dataset:
        return Dataset(rows, (_call, (self, method, *arguments)), self._format)

    def select_columns(self, columns: str | Iterable[str]) -> Dataset:
        """A view of just these columns, in this order."""
        names = _names(columns)
        return self._view(self._rows.select_columns(names), "select_columns", names)

    def remove_columns(self, columns: str | Iterable[str]) -> Dataset:
        """A view without these columns."""
        rows = self._rows.remove_columns(_names(columns))
        return self._view(rows, "select_columns", list(dict.fromkeys(rows.column_names())))

    def rename_columns(self, names: Mapping[str, str]) -> Dataset:
        """A view in which these columns have other names."""
        return self._view(self._rows.rename_columns(dict(names)), "rename_columns", dict(names))

    def rename_column(self, name: str, new_name: str) -> Dataset:
        return self.rename_columns({name: new_name})

    def map(
        self,
        fn: Callable[..., Any],
        columns: Columns = None,
        *,
        batched: bool = True,
        batch_size: int | None = 1024,
        remove_columns: Columns = None,
        fn_kwargs: Mapping[str, Any] | None = None,
        **unused: Any,
    ) -> Dataset:
        """A view with the columns that `fn` returns for each batch of `columns`.

        It runs now on a few rows, which settles the types, and then whenever rows are read.
        """
        _check_unused(unused)
        function = partial(fn, **fn_kwargs) if fn_kwargs else fn
        caller = BatchCaller(function, self._format, batch_size, batched)
        names = self.column_names if columns is None else _names(columns)
        return self._map(caller, names, _names(remove_columns or []))

    def _map(self, caller: BatchCaller, columns: list[str], removed: list[str]) -> Dataset:
        self._rows.select_columns(removed)  # Raises for an unknown one.
        made: set[str] = set()

        def compute(rows: _core.Rows) -> pa.Table:
            table = caller.columns(rows)
            made.update(table.column_names)
            return table

        rows = self._rows.map(columns, compute)
        # As in `datasets`, a column that the function makes anew stays.
        rows = rows.remove_columns([name for name in removed if name not in made])
        return self._view(rows, "_map", caller, columns, removed)

    def select(self, indices: Iterable[int] | slice) -> Dataset:
        """A view of the given rows, in the given order. A range or a slice needs no table."""
        if isinstance(indices, range) and (not indices or min(indices[0], indices[-1]) >= 0):
            self._check_rows(*indices[:1], *indices[-1:])
            stop = indices.stop if indices.stop >= 0 else None
            indices = slice(indices.start, stop, indices.step) if indices else slice(0)
        if isinstance(indices, slice):
            return self._view(self._rows.select_slice(indices), "select", indices)
        numbers = self._row_numbers(indices if hasattr(indices, "__array__") else list(indices))
        return self._subset(self._rows.select(numbers))

    def _subset(self, rows: _core.Dataset) -> Dataset:
        return self._view(rows, "select", ChosenRows(rows))

    def shuffle(self, seed: int = 0) -> Dataset:
        """A view in random order, which is computed row by row, and never changes for a seed."""
        return self._view(self._rows.shuffle(checked_seed(seed)), "shuffle", seed)

    def filter(
        self,
        expression: Any,
        columns: Columns = None,
        *,
        batched: bool = True,
        batch_size: int | None = 1024,
        fn_kwargs: Mapping[str, Any] | None = None,
        **unused: Any,
    ) -> Dataset:
        """A view of the rows that an Arrow expression, a function or a boolean mask keeps.

        Only an expression's own columns are read. A function is given batches of `columns`.
        """
        _check_unused(unused)
        if is_expression(expression):
            return self._subset(self._rows.filter(*row_test(expression, self.schema)))
        if callable(expression):
            function = partial(expression, **fn_kwargs) if fn_kwargs else expression
            caller = BatchCaller(function, self._format, batch_size, batched)
            names = self.column_names if columns is None else _names(columns)
            return self._subset(self._rows.filter(names, caller.answers))
        mask = as_mask(expression)
        if mask is None or len(mask) != self._size:
            raise UsageError(
                "filter takes an Arrow expression, such as pc.field('width') >= 512, a function of "
                f"batches, or {self._size:,} booleans"
            )
        return self.select(np.flatnonzero(mask.fill_null(False).to_numpy(zero_copy_only=False)))

    def sort(
        self,
        columns: str | Iterable[str],
        descending: bool | Iterable[bool] = False,
        *,
        reverse: bool | Iterable[bool] = False,
    ) -> Dataset:
        """A view in the order of these columns. Equal rows keep their order, and nulls come last.

        `descending` may have a value for each column. `reverse` is its name in `datasets`.
        """
        names, downward = _names(columns), descending if reverse is False else reverse
        ways = list(downward) if isinstance(downward, Iterable) else [downward] * len(names)
        if len(ways) != len(names):
            raise UsageError("descending is true or false, or has a value for each column")
        return self._subset(self._rows.sort(list(zip(names, map(bool, ways), strict=True))))

    def shard(
        self,
        count: int | None = None,
        index: int = 0,
        *,
        contiguous: bool = True,
        num_shards: int = 0,
    ) -> Dataset:
        """A view of one of `count` even parts: a run of rows, or else every count-th row."""
        count = num_shards if count is None else count
        rows = self._rows.shard(count, index)
        if not contiguous:
            return self.select(slice(index, None, count))
        start = self._size // count * index + min(index, self._size % count)
        return self._view(rows, "select", slice(start, start + rows.size()))

    def train_test_split(
        self, test_size: float = 0.25, seed: int = 0, *, shuffle: bool = True
    ) -> dict[str, Dataset]:
        """The views "train" and "test". `test_size` is a share, or as an int a number of rows."""
        is_share = isinstance(test_size, float | np.floating)
        if is_share and not 0 < test_size < 1:
            raise UsageError(f"test_size is a share below 1, or an int of rows, not {test_size}")
        count = math.ceil(test_size * self._size) if is_share else operator.index(test_size)  # type: ignore[arg-type]
        train, test = self._rows.train_test_split(count, checked_seed(seed))
        if not shuffle:
            return {"train": self.select(slice(-count)), "test": self.select(slice(-count, None))}
        shuffled = self.shuffle(seed)
        return {
            "train": shuffled._view(train, "select", slice(count, None)),
            "test": shuffled._view(test, "select", slice(0, count)),
        }

    def resample(self, weights: Any, length: int | None = None, seed: int = 0) -> Dataset:
        """A view of `length` rows in random order, each as often as its weight says.

        `weights` is a number for each row, or the name of a column of them.
        """
        if isinstance(weights, str):
            weights = self.take(slice(None), weights)[0]
        try:
            values = np.array(weights, np.float64)
        except (TypeError, ValueError):
            values = np.empty(())
        if values.ndim != 1:
            raise UsageError("weights is a number for each row, or the name of a column")
        rows = self._rows.resample(values, length, checked_seed(seed))
        return self._view(rows, "resample", Weights(values, rows), length, seed)

    def unique(self, columns: str | Iterable[str]) -> Dataset:
        """A view of the first row for each value of these columns, and of all with a null there."""
        return self._subset(self._rows.unique(_names(columns)))

    def join(
        self,
        other: Any,
        on: str | Iterable[str],
        missing: Literal["error", "null", "keep", "drop"] = "error",
        repeated: Literal["error", "first", "last"] = "error",
        how: Literal["left", "inner", "semi", "anti"] | None = None,
    ) -> Dataset:
        """A view with the columns of another dataset or table added, or in place of its own.

        `missing` is for rows whose key the other lacks, where "keep" leaves them their own values.
        `repeated` is for keys that the other has several times. With `how="anti"` no column is
        added, and only the rows whose key the other lacks are kept; "semi" keeps the rest.
        """
        other = other if isinstance(other, Dataset) else from_arrow(other)
        return self._join(other, _names(on), missing, repeated, how or "")

    def _join(
        self, other: Dataset, on: list[str], missing: str, repeated: str, how: str
    ) -> Dataset:
        rows = self._rows.join(other._rows, on, missing, repeated, how)
        if how in ("semi", "anti"):
            return self._subset(rows)
        return self._view(rows, "_join", other, on, missing, repeated, how)

    def stats(self, columns: Columns = None, axis: int | str | None = None) -> Stats:
        """For each column, the `count`, `minimum`, `maximum`, `mean` and `deviation` of its finite
        numbers, from one pass over the rows. `Loader(normalize=)` takes the result.

        `columns` may name fields of samples. By default they are the arrays, windows and fields or,
        in a plain table, the numbers. With the `axis` of a row's channels, each figure is an array.
        """
        return stats_of(self._rows, None if columns is None else _names(columns), axis)

    @property
    def repeats(self) -> list[float]:
        """For a mix, how often it goes through each source."""
        return self._rows.repeats()

    def take(self, indices: Iterable[int] | slice, columns: Columns = None) -> pa.Table:
        """The given rows, in the given order, as a table. Negative numbers count from the end."""
        rows = self._rows if columns is None else self._rows.select_columns(_names(columns))
        return self._read(rows, indices).to_arrow()

    def to_arrow(self) -> pa.Table:
        """All rows, in memory."""
        return self.take(slice(None))

    def to_pandas(self) -> Any:
        """All rows, as a DataFrame."""
        return self.to_arrow().to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets Polars, DuckDB and pyarrow read the rows, a few megabytes at a time."""
        return self._rows.stream()

    def iter(self, batch_size: int, drop_last_batch: bool = False) -> Iterator[Any]:
        """The rows in order, as batches in the dataset's format."""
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


def _names(columns: str | Iterable[str]) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns)


def _check_unused(options: Mapping[str, Any]) -> None:
    """Those of `datasets` that mean nothing for a view."""
    for name in options.keys() - {"desc", "keep_in_memory", "load_from_cache_file", "num_proc"}:
        raise TypeError(f"{name!r} is not an option; the manual compares these with `datasets`")


def _call(dataset: Dataset, method: str, *arguments: Any) -> Dataset:
    view: Dataset = getattr(dataset, method)(*arguments)
    return view


# Pickles of the first release name these here.
_replay, _rebuild = replay, rebuild


def _open(
    paths: list[bytes],
    split: str | None,
    columns: list[str] | None,
    version: str | None,
    config: str | None = None,
    revision: int | None = None,
) -> Dataset:
    paths = [pinned(path) for path in paths]
    rows, remarks = _core.open(paths, split, version, config, revision)
    if version is None:  # A copy from a pickle has nothing new to say.
        for remark in remarks:
            warnings.warn(remark, stacklevel=3)
    if columns is not None:
        rows = rows.select_columns(columns)
    full_paths = [absolute(path) for path in paths]
    return Dataset(rows, (_open, (full_paths, split, columns, rows.version(), config)))


def open(
    path: Path | Iterable[Path],
    split: str | None = None,
    columns: Columns = None,
    config: str | None = None,
    revision: int | str | None = None,
) -> Dataset:
    """Open a dataset, or any Arrow or Parquet files, folders or globs, in place.

    `split` may be left out when there is just one. `config` is one of those in a Hugging Face
    dataset card. `revision` is a number that `history` lists, in place of the newest, or a branch,
    tag or commit on the Hub. The result keeps its rows while other programs append or edit.
    """
    names = None if columns is None else _names(columns)
    paths = encoded_paths(path)
    if isinstance(revision, str):
        return _open([at_hub_revision(one, revision) for one in paths], split, names, None, config)
    return _open(paths, split, names, None, config, revision)


def from_arrow(table: Any) -> Dataset:
    """A dataset that shares the memory of a table, a batch, or anything that gives Arrow data."""
    if not isinstance(table, pa.Table):
        if not hasattr(table, "__arrow_c_stream__"):
            raise UsageError(f"a {type(table).__name__} is not Arrow data")
        table = pa.table(table)
    return Dataset(_core.from_arrow(table), (from_arrow, (table,)))


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """The rows of several datasets, in order and without a copy, in the format of the first."""
    parts = list(datasets)
    if not all(isinstance(part, Dataset) for part in parts):
        raise UsageError("concat takes datasets; see open and from_arrow")
    rows = _core.concat([part._rows for part in parts])
    return Dataset(rows, (concat, (parts,)), parts[0]._format)


def mix(
    datasets: Iterable[Dataset],
    weights: Iterable[float] | None = None,
    length: int | None = None,
    seed: int = 0,
    phases: Iterable[tuple[float, Iterable[float] | None]] | None = None,
) -> Dataset:
    """A view that interleaves datasets in proportion to their weights, repeating rows as needed.

    Weights and `length` count rows, or tokens in a loader of windows. The default length is the
    least that leaves no row out. `repeats` says how often each source is gone through.
    `phases=[(length, weights), ...]` gives weights that change as the mix goes on.
    """
    parts, shares = list(datasets), [] if weights is None else [float(w) for w in weights]
    if not all(isinstance(part, Dataset) for part in parts):
        raise UsageError("mix takes datasets; see open and from_arrow")
    plan = None if phases is None else checked_phases(phases)
    rows = _core.mix([part._rows for part in parts], shares, length, checked_seed(seed), plan or [])
    return Dataset(rows, (mix, (parts, shares, length, seed, plan)), parts[0]._format)
