"""A dataset, and the views that can be made of it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib import import_module
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from . import _core
from ._errors import UsageError
from ._functions import BatchCaller, as_mask
from ._pickling import rebuild, replay, steps_to
from ._readable import Columns, Format, Readable, as_names, checked_format
from ._stats import Stats, stats_of
from ._views import ChosenRows, Weights, checked_seed, is_expression, row_test

# A function and its arguments, which make the dataset again after it is pickled.
Origin = tuple[Callable[..., "Dataset"], tuple[Any, ...]]


class Dataset(Readable):
    """Rows that can be read in any order, from any thread, and after `fork`. `open` returns one.

    `dataset[7]` is a row, as a dict. `dataset[10:20]` and `dataset[[5, 2, 5]]` are batches, as
    dicts of columns. `dataset["name"]` is a column. A method that returns a view copies no data.
    """

    def __init__(self, rows: _core.Dataset, origin: Origin, format: Format = None) -> None:
        super().__init__(rows, format)
        self._origin = origin

    def __reduce__(self) -> tuple[Any, ...]:
        return replay, (steps_to(self),)

    def with_format(self, format: str | None = None) -> Dataset:
        """Return the same rows with values of another kind.

        Args:
            format: `"numpy"`, `"torch"`, `"arrow"`, or `None` for Python's own values.
        """
        return Dataset(self._rows, self._origin, checked_format(format))

    def _view(self, rows: _core.Dataset, method: str, *arguments: Any) -> Dataset:
        return Dataset(rows, (_call, (self, method, *arguments)), self._format)

    def select_columns(self, columns: str | Iterable[str]) -> Dataset:
        """Return a view with only some columns.

        Args:
            columns: The columns to keep, in the order wanted.
        """
        names = as_names(columns)
        return self._view(self._rows.select_columns(names), "select_columns", names)

    def remove_columns(self, columns: str | Iterable[str]) -> Dataset:
        """Return a view without some columns.

        Args:
            columns: The columns to leave out.
        """
        rows = self._rows.remove_columns(as_names(columns))
        return self._view(rows, "select_columns", list(dict.fromkeys(rows.column_names())))

    def rename_columns(self, names: Mapping[str, str]) -> Dataset:
        """Return a view in which some columns have other names.

        Args:
            names: A mapping from old names to new ones.
        """
        return self._view(self._rows.rename_columns(dict(names)), "rename_columns", dict(names))

    def rename_column(self, name: str, new_name: str) -> Dataset:
        """Return a view in which one column has another name.

        Args:
            name: The old name.
            new_name: The new name.
        """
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
        """Return a view with the columns that a function computes.

        The function runs at once on 32 rows, to find the types, and then whenever rows are read.

        Args:
            fn: Takes a dict of columns, and returns a dict of columns to add or replace.
            columns: The columns that `fn` is given. Default: all.
            batched: With `False`, `fn` takes and returns one row.
            batch_size: The most rows that `fn` is given at once.
            remove_columns: Columns to leave out of the view, unless `fn` returns them.
            fn_kwargs: Further keyword arguments for `fn`.
            **unused: `num_proc`, `desc`, `keep_in_memory` and `load_from_cache_file` of `datasets`
                are accepted and ignored.
        """
        _check_unused(unused)
        function = partial(fn, **fn_kwargs) if fn_kwargs else fn
        caller = BatchCaller(function, self._format, batch_size, batched)
        names = self.column_names if columns is None else as_names(columns)
        return self._map(caller, names, as_names(remove_columns or []))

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
        """Return a view of the given rows, in the given order.

        Args:
            indices: Row numbers, a range or a slice.
        """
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
        """Return a view of all rows in random order. It takes no time and no memory to make.

        Args:
            seed: The same seed gives the same order in every release.
        """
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
        """Return a view of the rows that pass a test.

        Args:
            expression: A pyarrow expression such as `pc.field("width") >= 512`, a function that
                returns a boolean for each row of a batch, or a boolean for each row.
            columns: The columns that a function is given. An expression reads only its own.
                Default: all.
            batched: With `False`, a function takes one row.
            batch_size: The most rows that a function is given at once.
            fn_kwargs: Further keyword arguments for a function.
            **unused: As for `map`.
        """
        _check_unused(unused)
        if is_expression(expression):
            return self._subset(self._rows.filter(*row_test(expression, self.schema)))
        if callable(expression):
            function = partial(expression, **fn_kwargs) if fn_kwargs else expression
            caller = BatchCaller(function, self._format, batch_size, batched)
            names = self.column_names if columns is None else as_names(columns)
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
        """Return a sorted view. Equal rows keep their order, and NaN and then null come last.

        Args:
            columns: The columns to sort by.
            descending: One boolean, or one for each column.
            reverse: The name of `descending` in `datasets`.
        """
        names, downward = as_names(columns), descending if reverse is False else reverse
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
        """Return a view of one of several parts of equal size.

        Args:
            count: The number of parts. Default: `num_shards`.
            index: The part, counted from 0.
            contiguous: A part is a run of rows. With `False`, it is every `count`-th row.
            num_shards: The name of `count` in `datasets`.
        """
        count = num_shards if count is None else count
        rows = self._rows.shard(count, index)
        if not contiguous:
            return self.select(slice(index, None, count))
        start = self._size // count * index + min(index, self._size % count)
        return self._view(rows, "select", slice(start, start + rows.size()))

    def train_test_split(
        self, test_size: float = 0.25, seed: int = 0, *, shuffle: bool = True
    ) -> dict[str, Dataset]:
        """Return a dict of two views, `"train"` and `"test"`.

        Args:
            test_size: The fraction of the rows for the test view or, as an int, their number.
            seed: Chooses the rows.
            shuffle: With `False`, the test view has the last rows.
        """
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
        """Return a view in random order in which each row comes in proportion to its weight.

        Args:
            weights: A number for each row, or the name of a column of them.
            length: The rows in the view. Default: as many as there are.
            seed: Chooses the rows and their order.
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
        """Return a view of the first row with each key. Rows with a null in the key all stay.

        Args:
            columns: The columns of the key.
        """
        return self._subset(self._rows.unique(as_names(columns)))

    def join(
        self,
        other: Any,
        on: str | Iterable[str],
        missing: Literal["error", "null", "keep", "drop"] = "error",
        repeated: Literal["error", "first", "last"] = "error",
        how: Literal["left", "inner", "semi", "anti"] | None = None,
    ) -> Dataset:
        """Return a view with the columns of another dataset added, or in place of its own.

        Args:
            other: A dataset, or Arrow data.
            on: The columns of the key.
            missing: For a row whose key `other` lacks: `"error"`, `"null"`, `"keep"` (the row keeps
                its own values) or `"drop"`.
            repeated: For a key that `other` has more than once: `"error"`, `"first"` or `"last"`.
            how: `"left"` is `missing="null"`, and `"inner"` is `missing="drop"`. `"anti"` keeps the
                rows whose key `other` lacks, and `"semi"` the rest; those two add no column.
        """
        from ._open import from_arrow

        other = other if isinstance(other, Dataset) else from_arrow(other)
        return self._join(other, as_names(on), missing, repeated, how or "")

    def _join(
        self, other: Dataset, on: list[str], missing: str, repeated: str, how: str
    ) -> Dataset:
        rows = self._rows.join(other._rows, on, missing, repeated, how)
        if how in ("semi", "anti"):
            return self._subset(rows)
        return self._view(rows, "_join", other, on, missing, repeated, how)

    def stats(self, columns: Columns = None, axis: int | str | None = None) -> Stats:
        """Return each column's `count`, `minimum`, `maximum`, `mean` and `deviation`.

        It reads the rows once, and skips nulls, NaN and infinities. `Loader(normalize=)` takes the
        result.

        Args:
            columns: Columns of numbers, lists, tensors, arrays or windows, or fields of samples.
                Default: the arrays, the windows, and the samples' coordinates and solutions; in a
                plain table, all numbers but class labels.
            axis: The name or number of the channel axis in a row's array. Each figure is then an
                array with a value for each channel. Default: no channels.
        """
        return stats_of(self._rows, None if columns is None else as_names(columns), axis)

    @property
    def repeats(self) -> list[float]:
        """For a mix, how many times it goes through each source."""
        return self._rows.repeats()


def _check_unused(options: Mapping[str, Any]) -> None:
    """Those of `datasets` that mean nothing for a view."""
    for name in options.keys() - {"desc", "keep_in_memory", "load_from_cache_file", "num_proc"}:
        raise TypeError(
            f"{name!r} is not an option; docs/views.md lists the differences from `datasets`"
        )


def _call(dataset: Dataset, method: str, *arguments: Any) -> Dataset:
    view: Dataset = getattr(dataset, method)(*arguments)
    return view


# Pickles of the first release look for these two here, and for the four below.
_replay, _rebuild = replay, rebuild


def __getattr__(name: str) -> Any:
    """Their module imports this one, so they are found only when they are asked for."""
    if name in ("_open", "from_arrow", "concat", "mix"):
        return getattr(import_module("._open", __package__), name)
    raise AttributeError(name)
