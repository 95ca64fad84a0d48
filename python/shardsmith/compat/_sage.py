"""SAGE's `data/shard.py`. docs/moving.md lists where this differs."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .. import _core
from .._errors import ConflictError, DataError, UsageError
from .._tokenizer import Tokenizer

_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "tokens": pa.list_(pa.int64()),
        "domain_tag": pa.string(),
        "quality_tier": pa.string(),
        "lang": pa.string(),
        "token_count": pa.int64(),
        "split": pa.string(),
    }
)
SCHEMA_COLUMNS = tuple(_SCHEMA.names)
_GIVEN = ("id", "text", "domain_tag", "quality_tier", "lang")
_SHARD_NAME = re.compile(r"shard-\d{5,}\.parquet")


@dataclass(frozen=True)
class ShardConfig:
    """`shard_size` counts rows."""

    output_dir: str
    shard_size: int = 2048
    validation_ratio: float = 0.01
    test_ratio: float = 0.001


def assign_split(record_id: str, validation_ratio: float, test_ratio: float) -> str:
    """The split that an id's first eight hex digits choose, or else those of its SHA-256."""
    try:
        lead = int(record_id[:8], 16)
    except ValueError:
        lead = int.from_bytes(hashlib.sha256(record_id.encode()).digest()[:4])
    bounds = {"test": test_ratio, "validation": test_ratio + validation_ratio}
    return next((name for name, bound in bounds.items() if lead / (2**32 - 1) < bound), "train")


def build_manifest(shard_paths: Iterable[str | os.PathLike[str]]) -> dict[str, object]:
    """The manifest of these files. Its hash covers just their names and sizes."""
    return _manifest([(Path(path).name, os.stat(path).st_size) for path in shard_paths])


def _manifest(sizes: list[tuple[str, int]]) -> dict[str, object]:
    listing = "".join(f"{name}{size}" for name, size in sizes)
    return {
        "format": "parquet",
        "schema": list(SCHEMA_COLUMNS),
        "shards": [name for name, _ in sizes],
        "dataset_hash": hashlib.sha256(listing.encode()).hexdigest(),
    }


def write_shards(
    records: Iterable[Mapping[str, object]], tokenizer: Any, config: ShardConfig
) -> dict[str, object]:
    """Tokenize the records into `shard-00000.parquet`, ... and return their `manifest.json`.

    Earlier output is replaced, but only once all of the new has been written.
    """
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer(tokenizer)
    if config.shard_size < 1:
        raise UsageError("shard_size must be at least 1")
    folder = Path(config.output_dir)
    if (folder / ".shardsmith").exists():
        raise ConflictError(f"{folder} holds a shardsmith dataset. Choose another folder.")
    manifest: dict[str, object] = {}

    def write(scratch: bytes) -> tuple[list[str], list[str], str]:
        staged: dict[str, Path] = {}
        with ThreadPoolExecutor(1) as writer:
            writing: Future[None] | None = None
            for table in _tables(records, tokenizer, config):
                name = f"shard-{len(staged):05d}.parquet"
                staged[name] = Path(os.fsdecode(scratch), f"{len(staged)}.staged")
                if writing is not None:
                    writing.result()
                writing = writer.submit(pq.write_table, table, staged[name])
            if writing is not None:
                writing.result()
        manifest.update(_manifest([(name, path.stat().st_size) for name, path in staged.items()]))
        stale = set(filter(_SHARD_NAME.fullmatch, os.listdir(folder))) - set(staged)
        return list(staged), sorted(stale), json.dumps(manifest, indent=2)

    _core.replace_file_set(os.fsencode(folder), "manifest.json", write)
    return manifest


def _tables(
    records: Iterable[Mapping[str, object]], tokenizer: Tokenizer, config: ShardConfig
) -> Iterator[pa.Table]:
    rows = (_row(record, number) for number, record in enumerate(records, 1))
    while shard := list(islice(rows, config.shard_size)):
        columns: dict[str, Any] = dict(zip(_GIVEN, zip(*shard, strict=True), strict=True))
        tokens = tokenizer.encode_batch(columns["text"])
        shares = config.validation_ratio, config.test_ratio
        columns.update(
            tokens=tokens,
            token_count=tokens.value_lengths(),
            split=[assign_split(record_id, *shares) for record_id in columns["id"]],
        )
        yield pa.table(columns, schema=_SCHEMA)


def _row(record: Mapping[str, object], number: int) -> list[str]:
    row = [str(record[name]) for name in _GIVEN]
    if record["text"] is None:
        raise DataError(f"record {number} has no text")
    return row
