"""Turning what Python programs hold into the engine's inputs: paths, and producers of batches."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import pyarrow as pa

from ._dataset import Dataset
from ._errors import UsageError
from ._open import from_arrow
from ._pil import is_pil_image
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


Converter = Callable[[Any, Mapping[str, str]], list[Any]]


def by_split(
    splits: Mapping[Any, Any], column_types: Mapping[str, str], convert: Converter
) -> list[Any]:
    """The inputs of each split, paired with its name."""
    return [
        (str(split), found[1] if isinstance(found, tuple) else found)
        for split, given in splits.items()
        for found in convert(given, column_types)
    ]


def to_split_inputs(given: Any, column_types: Mapping[str, str]) -> list[Any]:
    if isinstance(given, Mapping) and given and all(map(_may_be_rows, given.values())):
        return by_split(given, column_types, to_inputs)
    return to_inputs(given, column_types)


def _may_be_rows(value: Any) -> bool:
    """Whether a mapping's value is a split's inputs, rather than a column."""
    if isinstance(value, list | tuple):
        return not value or isinstance(value[0], Mapping) or _may_be_rows(value[0])
    if _is_path(value):
        path = os.fsdecode(value)
        return os.path.exists(path) or bool(re.search(r"[*/]|\.\w+$", path))
    if getattr(value, "ndim", 0) == 1 or isinstance(value, pa.Array | pa.ChunkedArray | range):
        return False
    return is_input(value) or (isinstance(value, Iterable) and not hasattr(value, "dtype"))


def to_inputs(given: Any, column_types: Mapping[str, str]) -> list[Any]:
    if _is_path(given):
        return [os.fsencode(given)]
    if isinstance(given, Dataset):
        return [given]
    batches = _arrow_batches(given)
    if batches is not None:
        split = str(given.split) if _is_dataset(given) else ""
        held_out = split not in ("None", "train") and re.fullmatch(r"\w+", split, re.ASCII)
        return [(split, ArrowRows(batches)) if held_out else ArrowRows(batches)]
    if type(given).__module__ == "datasets.iterable_dataset" and given.features is not None:
        return [ArrowRows(_streamed_batches(given))]
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise UsageError(
            f"cannot pack a {type(given).__name__}. Give paths, Arrow data, an iterable of dicts, "
            "or a mapping from splits to these; pyarrow.table() turns a dict of columns into "
            "Arrow data."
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
    elif is_pil_image(first):
        return [DictRows(({"image": image} for image in items), column_types)]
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
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        data = pa.table(data)
    if isinstance(data, pa.Table | pa.RecordBatch) and b"pandas" in (data.schema.metadata or {}):
        whole = from_arrow(data)
        if len(whole.schema) > len(data.schema):  # It has a named index.
            return whole._rows.batches()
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


def _streamed_batches(data: Any) -> Iterator[pa.RecordBatch]:
    """As dicts, a streamed dataset's rows would lose its features."""
    metadata = data.features.arrow_schema.metadata
    for table in data.with_format("arrow").iter(_ROWS_AT_ONCE):
        yield from table.replace_schema_metadata(metadata).to_batches()


def _copied_batches(items: Iterable[Any]) -> Iterator[pa.RecordBatch]:
    """A generator may fill the same NumPy memory for each batch that it yields."""
    for item in items:
        batches = _arrow_batches(item)
        if batches is None:
            raise UsageError(f"a {type(item).__name__} came among Arrow batches")
        for batch in batches:
            yield pa.concat_batches([batch])
