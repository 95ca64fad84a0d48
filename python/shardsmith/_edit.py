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
from ._dataset import Columns, Dataset, _names, checked_format, from_arrow, open
from ._errors import UsageError
from ._functions import BatchCaller, as_table, identity_of
from ._inspect import info
from ._paths import Path, absolute
from ._views import is_expression, row_test
from ._workers import Summary, check_executor, run_everywhere


class EditOptions(TypedDict, total=False):
    threads: int | None
    quiet: bool


class TableOptions(EditOptions, total=False):
    """These two are for a table in a text file, as in a pack."""

    encoding: str | None
    delimiter: str | None


@dataclass(frozen=True)
class EditSummary:
    """What an edit did. `revision` and `rows` are the dataset's afterwards."""

    path: str
    action: str
    revision: int
    rows: int
    changed: bool
    """False when there was nothing to do, so that no revision was made."""
    affected: int
    """The rows that got values or were deleted."""
    resumed: int
    """How many of those an interrupted call had done."""
    files: int
    bytes: int
    """The size of the `files` that it wrote."""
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


def _options(given: Mapping[str, Any], on: Columns = None, columns: Columns = None) -> Any:
    options = _core.EditOptions()
    for name, value in given.items():
        if name not in TableOptions.__annotations__:
            raise TypeError(f"{name!r} is not an option of this edit")
        if value is not None:
            setattr(options, name, value)
    options.on = _names(on or [])
    if columns is not None:
        options.columns = _names(columns)
    return options


def _table(given: Any, on: Columns) -> bytes | _core.Dataset:
    if isinstance(given, str | bytes | os.PathLike):
        return os.fsencode(given)
    if isinstance(given, Dataset):
        return given._rows
    keys = _names(on or [])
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

    A function is given batches of `columns` in `format`, and returns a dict of new columns. Each
    shard is a task, on a thread or on the `executor`, and the same call resumes after a kill.
    A table is matched by the key `on`. If the columns were added before, the call fills the rows
    that have none of them, such as those appended since.
    """
    folder, native = os.fsencode(path), _options(options, on, columns)
    if not callable(fn_or_table):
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
    """Remove columns. Only for one that lies in the shards are those rewritten."""
    return _summary(_core.drop_columns(os.fsencode(path), _names(names), _options(options)))


def update(
    path: Path,
    table: Any,
    on: str | Iterable[str],
    columns: Columns = None,
    **options: Unpack[TableOptions],
) -> EditSummary:
    """Give the rows whose key `on` the table has its values. Only their shards are rewritten."""
    on = _names(on)
    return _summary(
        _core.update(os.fsencode(path), _table(table, on), _options(options, on, columns))
    )


def delete(
    path: Path,
    expression_or_table: Any,
    on: Columns = None,
    columns: Columns = None,
    **options: Unpack[TableOptions],
) -> EditSummary:
    """Delete rows, rewriting only their shards. Their bytes stay on the disk until `vacuum`.

    They are chosen by an Arrow expression, by a function of batches of `columns`, or by the keys
    `on` in a table or a list.
    """
    folder, chosen = os.fsencode(path), expression_or_table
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
    """Move added columns into the shards, and join neighbouring shards that fit into one."""
    return _summary(_core.compact(os.fsencode(path), _options(options)))


def history(path: Path) -> list[dict[str, Any]]:
    """The revisions that `open` and `restore` take, from the oldest, and what each did."""
    revisions: list[dict[str, Any]] = json.loads(_core.history(os.fsencode(path)))
    return revisions


def restore(path: Path, revision: int, **options: Unpack[EditOptions]) -> EditSummary:
    """Commit the rows of an earlier revision as a new one. No data is copied."""
    return _summary(_core.restore(os.fsencode(path), revision, _options(options)))


def vacuum(path: Path, keep: int = 1, **options: Unpack[EditOptions]) -> EditSummary:
    """Delete all but the newest `keep` revisions for good, with the files that only they had."""
    return _summary(_core.vacuum(os.fsencode(path), keep, _options(options)))
