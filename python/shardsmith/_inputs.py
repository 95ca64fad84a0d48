"""Turning what Python programs hold into the engine's inputs: paths, and producers of batches."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from ._dataset import Dataset
from ._errors import UsageError
from ._rows import DictRows

_ROWS_AT_ONCE = 256


class ArrowRows:
    """Produces the batches of Arrow data."""

    infers_types = False

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self._batches = iter(batches)

    def __call__(self, max_rows: int) -> tuple[pa.RecordBatch, dict[int, str]] | None:
        batch = next(self._batches, None)
        return None if batch is None else (batch, {})


def to_inputs(given: Any, column_types: Mapping[str, str]) -> list[Any]:
    if _is_path(given):
        return [os.fsencode(given)]
    if isinstance(given, Dataset):
        return [given._rows]
    batches = _arrow_batches(given)
    if batches is not None:
        return [ArrowRows(batches)]
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise UsageError(
            f"cannot pack a {type(given).__name__}. Give paths, Arrow data or an iterable of "
            "dicts; pyarrow.table() turns a dict of columns into Arrow data."
        )
    rest = iter(given)
    try:
        first = next(rest)
    except StopIteration:
        return [ArrowRows([])]
    items = chain([first], rest)
    if isinstance(first, pa.RecordBatch | pa.Table):
        if not isinstance(given, list | tuple) or not any(map(_is_path, given)):
            return [ArrowRows(_copied_batches(items))]
    elif isinstance(first, Mapping):
        return [DictRows(items, column_types)]
    return [found for item in items for found in to_inputs(item, column_types)]


def is_input(value: Any) -> bool:
    """Whether it is a path or Arrow data, rather than rows of Python objects."""
    is_arrow = hasattr(value, "to_batches") or hasattr(value, "__arrow_c_stream__")
    return _is_path(value) or is_arrow or _is_dataset(value)


def _is_dataset(value: object) -> bool:
    return isinstance(value, Dataset) or type(value).__module__ == "datasets.arrow_dataset"


def _is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _arrow_batches(data: Any) -> Any:
    """An iterable of the batches of Arrow data, or None for anything else."""
    if isinstance(data, pa.RecordBatch):
        return [data]
    if isinstance(data, pa.RecordBatchReader):
        return _copied_batches(data)
    if _is_dataset(data):
        tables = data.with_format("arrow")
        starts = range(0, len(data), _ROWS_AT_ONCE)
        return (b for at in starts for b in tables[at : at + _ROWS_AT_ONCE].to_batches())
    if hasattr(data, "to_batches"):  # Tables, and the datasets and scanners of pyarrow.dataset.
        return data.to_batches()
    if hasattr(data, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(data)
    return None


def _copied_batches(items: Iterable[Any]) -> Iterator[pa.RecordBatch]:
    """A generator may fill the same NumPy memory for each batch that it yields."""
    for item in items:
        batches = _arrow_batches(item)
        if batches is None:
            raise UsageError(f"a {type(item).__name__} came among Arrow batches")
        for batch in batches:
            yield pa.concat_batches([batch])
