"""Datasets for Ray Data."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa

from . import _open
from ._dataset import Dataset
from ._errors import UsageError
from ._readable import Columns

__all__ = ["read"]


def _import_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise UsageError("this needs Ray: pip install 'shardsmith[ray]'") from None
    return ray


def _tables(dataset: Dataset, begin: int, end: int) -> Iterator[pa.Table]:
    for batch in dataset.select(range(begin, end))._rows.batches():
        yield pa.Table.from_batches([batch])


def read(path: Any, split: str | None = None, columns: Columns = None) -> Any:
    """Return a Ray Dataset, with a read task for each shard.

    Args:
        path: Anything that `open` takes, or a view.
        split: The split to read. Default: the only one.
        columns: The columns to read. Default: all.
    """
    _import_ray()
    import ray.data
    from ray.data.block import BlockMetadata

    dataset = path if isinstance(path, Dataset) else _open.open(path, split)
    if columns is not None:
        dataset = dataset.select_columns(columns)

    class Shards(ray.data.Datasource):  # type: ignore[misc]
        def estimate_inmemory_data_size(self) -> None:
            return None

        def get_read_tasks(self, parallelism: int, *_: Any, **__: Any) -> list[Any]:
            cuts = list(accumulate(dataset._rows.shard_rows(), initial=0))
            if len(cuts) == 1:
                cuts = [len(dataset) * i // parallelism for i in range(parallelism + 1)]
            return [
                ray.data.ReadTask(
                    partial(_tables, dataset, begin, end),
                    BlockMetadata(
                        num_rows=end - begin, size_bytes=None, input_files=None, exec_stats=None
                    ),
                    schema=dataset.schema,
                )
                for begin, end in pairwise(cuts)
                if end > begin
            ]

    shards = len(dataset._rows.shard_rows())
    return ray.data.read_datasource(Shards(), override_num_blocks=shards or None)
