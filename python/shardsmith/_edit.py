"""Changing a dataset without packing it again."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

import pyarrow as pa

from . import _core
from ._dataset import Dataset
from ._errors import UsageError
from ._functions import BatchCaller, as_table, identity_of
from ._inspect import info
from ._open import from_arrow, open
from ._paths import Path, absolute, encoded
from ._readable import Columns, as_names, checked_format
from ._views import is_expression, row_test
from ._workers import Summary, check_executor, run_everywhere


class EditOptions(TypedDict, total=False):
    """Every edit takes these as `**options`.

    Args:
        threads: The most threads to use. Default: one for each core.
        quiet: Show no progress bar. Default: `False`.
    """

    threads: int | None
    quiet: bool


class TableOptions(EditOptions, total=False):
    """An edit that reads a table from a text file also takes these.

    Args:
        encoding: The encoding of a file without a byte-order mark. Default: UTF-8.
        delimiter: The delimiter of a CSV file. Default: detected.
    """

    encoding: str | None
    delimiter: str | None


@dataclass(frozen=True)
class EditSummary:
    """What an edit returns. It prints as the command's summary does.

    Attributes:
        path: The dataset's folder.
        action: The edit's name, such as `"delete"`.
        revision: The dataset's revision afterwards.
        rows: Its rows afterwards.
        changed: False if there was nothing to do, so that no revision was made.
        affected: The rows that got values or were deleted.
        resumed: How many of those an interrupted call had already done.
        files: The number of files written.
        bytes: Their size.
        freed: The bytes that `vacuum` deleted.
        warnings: This edit's warnings.
        seconds: How long it took.
    """

    path: str
    action: str
    revision: int
    rows: int
    changed: bool
    affected: int
    resumed: int
    files: int
    bytes: int
    freed: int
    warnings: list[str]
    seconds: float
    _text: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._text


def _summary(result: tuple[str, str]) -> EditSummary:
    summary = EditSummary(**json.loads(result[0]), _text=result[1].rstrip())
    for warning in summary.warnings:
        warnings.warn(warning, stacklevel=3)
    return summary


def _options(
    given: Mapping[str, Any], on: Columns = None, columns: Columns = None, kind: type = TableOptions
) -> Any:
    options = _core.EditOptions()
    for name, value in given.items():
        if name not in kind.__annotations__:
            raise TypeError(f"{name!r} is not an option of this edit")
        if value is not None:
            setattr(options, name, value)
    options.on = as_names(on or [])
    if columns is not None:
        options.columns = as_names(columns)
    return options


def _refuse_without_function(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise UsageError(f"{name} is for a function, and none was given")


def _table(given: Any, on: Columns) -> bytes | _core.Dataset:
    if isinstance(given, str | bytes | os.PathLike):
        return os.fsencode(given)
    if isinstance(given, Dataset):
        return given._rows
    keys = as_names(on or [])
    if type(given).__module__ == "datasets.arrow_dataset":
        given = given.with_format("arrow")[:]
    elif isinstance(given, Mapping):
        given = as_table(given)
    elif getattr(given, "ndim", 0) == 1 or isinstance(given, pa.Array | pa.ChunkedArray):
        given = _table_of_keys(given, keys)
    elif not hasattr(given, "__arrow_c_stream__") and isinstance(given, Iterable):
        rows = list(given)
        if rows and all(isinstance(row, Mapping) for row in rows):
            names = dict.fromkeys(name for row in rows for name in row)
            if any(len(row) < len(names) for row in rows):
                raise UsageError("the rows do not all have the same keys. Give None for a null.")
            given = as_table({name: [row[name] for row in rows] for name in names})
        else:
            given = _table_of_keys(rows, keys)
    return from_arrow(given)._rows


def _table_of_keys(values: Any, keys: list[str]) -> pa.Table:
    if len(keys) != 1:
        raise UsageError("for a list of keys, name their one column with on=")
    return as_table({keys[0]: values})


@dataclass(frozen=True)
class _ColumnWork:
    """What a worker is sent."""

    folder: bytes
    caller: BatchCaller
    plan: str
    threads: int

    def __call__(self, tasks: list[int]) -> Summary:
        compute = self.caller.columns
        rows = _core.run_column_tasks(self.folder, compute, self.plan, tasks, self.threads)
        return {"rows": rows, "rejected": 0, "bytes": 0, "warnings": []}


def add_columns(
    path: Path,
    fn_or_table: Any,
    columns: Columns = None,
    on: Columns = None,
    batch_size: int = 1024,
    executor: Any = None,
    *,
    format: str | None = None,
    batched: bool = True,
    **options: Unpack[TableOptions],
) -> EditSummary:
    """Add columns in side files, without rewriting a shard.

    After a kill, the same call resumes. If the columns were added before, it fills only the rows
    that have none of them, such as rows appended since.

    Args:
        path: The dataset's folder.
        fn_or_table: A function that takes a dict of columns and returns a dict of new ones, or a
            table of the new values.
        columns: The columns that the function is given, or those of the table to add. Default: all.
        on: The key columns that match a table's rows to the dataset's. Default: the table has the
            rows of the only split, in order.
        batch_size: The most rows that the function is given at once.
        executor: `"ray"` or a `concurrent.futures.Executor` to run the function on. Default: this
            process's threads.
        format: What the function is given: `"numpy"`, `"torch"` or `"arrow"`. Default: Python's
            values.
        batched: With `False`, the function takes and returns one row.
    """
    folder, native = encoded(path), _options(options, on, columns)
    if not callable(fn_or_table):
        _refuse_without_function(executor=executor, format=format)
        return _summary(_core.add_columns(folder, _table(fn_or_table, on), native))
    caller = BatchCaller(fn_or_table, checked_format(format), batch_size, batched, False)
    native.batch_size = batch_size
    native.function_name = identity_of((fn_or_table, caller.format, batched))
    if executor is None:
        return _summary(_core.compute_columns(folder, caller.columns, None, native))

    def elsewhere(plan: str, tasks: list[int]) -> None:
        work = _ColumnWork(absolute(folder), caller, plan, options.get("threads") or 1)
        run_everywhere(executor, work, tasks, bool(options.get("quiet")))

    check_executor(executor)
    native.quiet = True
    return _summary(_core.compute_columns(folder, caller.columns, elsewhere, native))


def drop_columns(
    path: Path, names: str | Iterable[str], **options: Unpack[EditOptions]
) -> EditSummary:
    """Remove columns. Shards are rewritten only for a column that is stored in them.

    Args:
        path: The dataset's folder.
        names: The columns to remove.
    """
    return _summary(
        _core.drop_columns(encoded(path), as_names(names), _options(options, kind=EditOptions))
    )


def update(
    path: Path,
    table: Any,
    on: str | Iterable[str],
    columns: Columns = None,
    **options: Unpack[TableOptions],
) -> EditSummary:
    """Replace values in the rows that a table's keys match. Only their shards are rewritten.

    Args:
        path: The dataset's folder.
        table: The keys and the new values: a dataset, Arrow data, a DataFrame, a dict of columns, a
            list of dicts, or a file.
        on: The key columns.
        columns: The table's columns to use. Default: all.
    """
    on = as_names(on)
    return _summary(_core.update(encoded(path), _table(table, on), _options(options, on, columns)))


def delete(
    path: Path,
    expression_or_table: Any,
    on: Columns = None,
    columns: Columns = None,
    **options: Unpack[TableOptions],
) -> EditSummary:
    """Delete rows, rewriting only their shards. Their bytes stay in the folder until `vacuum`.

    Args:
        path: The dataset's folder.
        expression_or_table: A pyarrow expression, a function that returns a boolean for each row of
            a batch, or keys: a list, a table or a file.
        on: The key columns. Default: all of the table's.
        columns: The columns that a function is given. Default: all.
    """
    folder, chosen = encoded(path), expression_or_table
    if not callable(chosen):
        _refuse_without_function(columns=columns)
    if not is_expression(chosen) and not callable(chosen):
        return _summary(_core.delete_keys(folder, _table(chosen, on), _options(options, on)))
    if on is not None:
        raise UsageError("on is for a table or a list of keys")
    if is_expression(chosen):
        schema = open(path, split=next(iter(info(path)["splits"]), None)).schema
        columns, test = row_test(chosen, schema)
    else:
        test = BatchCaller(chosen).answers
    return _summary(_core.delete_where(folder, test, _options(options, columns=columns)))


def compact(path: Path, **options: Unpack[EditOptions]) -> EditSummary:
    """Move added columns into the shards, and join neighbouring shards that fit into one.

    Args:
        path: The dataset's folder.
    """
    return _summary(_core.compact(encoded(path), _options(options, kind=EditOptions)))


def history(path: Path) -> list[dict[str, Any]]:
    """Return a dict for each revision that can be opened, from the oldest.

    Its keys are `revision`, `action`, `rows`, `affected`, `columns`, `restored` and `dataset_hash`.

    Args:
        path: The dataset's folder.
    """
    revisions: list[dict[str, Any]] = json.loads(_core.history(encoded(path)))
    return revisions


def restore(path: Path, revision: int, **options: Unpack[EditOptions]) -> EditSummary:
    """Commit the rows of an earlier revision as a new revision. No data is copied.

    Args:
        path: The dataset's folder.
        revision: A number that `history` lists.
    """
    return _summary(_core.restore(encoded(path), revision, _options(options, kind=EditOptions)))


def vacuum(path: Path, keep: int = 1, **options: Unpack[EditOptions]) -> EditSummary:
    """Permanently delete earlier revisions, and the files that only they need.

    Args:
        path: The dataset's folder.
        keep: How many of the newest revisions stay.
    """
    return _summary(_core.vacuum(encoded(path), keep, _options(options, kind=EditOptions)))
