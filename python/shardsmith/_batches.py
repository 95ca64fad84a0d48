"""From what a loader has read to what it hands out."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from . import _core, _formats
from ._dataset import Dataset
from ._errors import UsageError
from ._transform_threads import TransformThreads

Transform = Callable[[Any, np.random.Generator], Any]

# The fields that describe a whole batch of tokens, and have no value for each row.
_OF_BATCH = ("cu_seq_lens_q", "cu_seq_lens_k", "max_length_q", "max_length_k", "use_cache")


class Read(NamedTuple):
    items: bytes  # Their numbers, as int64.
    position: int  # Of the first.
    rows: _core.Rows | None
    tensors: dict[str, Any]
    replaced: dict[int, bytes]


def on_threads(reads: Iterator[Read], apply: Callable[[Read], Any], threads: int) -> Iterator[Any]:
    """The results, in order."""
    ahead: deque[Future[Any]] = deque()
    pool = TransformThreads(threads)
    try:
        while True:
            try:
                read = next(reads, None)
            except Exception:  # The batches before it still come first.
                yield from _results(ahead, 0)
                raise
            if read is None:
                break
            ahead.append(pool.submit(partial(_core.with_threads, 1, apply, read)))
            yield from _results(ahead, threads)
        yield from _results(ahead, 0)
    finally:
        for future in ahead:
            future.cancel()
        pool.close()


def transformed(
    transform: Transform, dataset: Dataset, loader: _core.Loader, seeds: tuple[int, int], read: Read
) -> Any:
    """An error gets a note of the rows on which the transform fails alone."""
    items, position, rows, tensors, _ = read

    def run(rows: _core.Rows | None, tensors: dict[str, Any]) -> Any:
        random = np.random.default_rng([*seeds, position])
        return transform(as_batch(dataset, rows, tensors), random)

    try:
        return run(rows, tensors)
    except Exception as error:
        places: list[int] = []
        # A graph's tensors cannot be cut into rows.
        tried = b"" if "edge_index" in tensors else items
        for i, item in enumerate(np.frombuffer(tried, np.int64).tolist()):
            try:
                one = {k: v if k in _OF_BATCH else v[i : i + 1] for k, v in tensors.items()}
                run(rows and rows.row(i), one)
            except Exception as own:
                if type(own) is type(error) and len(places) < 4:
                    places.append(item)
        if not places and items:
            error.add_note("The transform fails on no row alone. The batch's first is:")
            places = np.frombuffer(items, np.int64)[:1].tolist()
        for item in places:
            error.add_note("In " + os.fsdecode(loader.place_of(item)))
        raise


def as_batch(dataset: Dataset, rows: _core.Rows | None, tensors: dict[str, Any]) -> Any:
    format = dataset._format
    batch: Any = {} if rows is None else dataset._formatted(rows, False)
    names = batch.column_names if isinstance(batch, pa.Table) else batch
    if clash := next((name for name in tensors if name in names), None):
        raise UsageError(f"the loader adds {clash!r}, so open the dataset without that column")
    if format != "arrow":
        return batch | _formats.tensors_as(tensors, format)
    own = {} if rows is None else dict(zip(batch.schema, batch.columns, strict=True))
    for name, values in tensors.items():
        if name in _OF_BATCH:
            raise UsageError(
                f"{name!r} has no value for each row, so a table cannot hold it. Choose "
                "another format, or leave it out with fields."
            )
        array = _formats.as_lists(values)
        own[pa.field(name, array.type)] = array
    return (
        pa.Table.from_arrays(list(own.values()), schema=pa.schema(list(own))) if tensors else batch
    )


def _results(ahead: deque[Future[Any]], left: int) -> Iterator[Any]:
    while len(ahead) > left:
        yield ahead.popleft().result()
