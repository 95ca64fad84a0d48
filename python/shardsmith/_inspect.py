"""Looking at a dataset as a whole."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import _core
from ._paths import Path, encoded, encoded_paths


@dataclass(frozen=True)
class VerifyReport:
    """What `verify` found. It is true if no file is damaged.

    Attributes:
        ok: Whether no file is damaged.
        shards: The number of shards.
        blobs: The number of files of arrays and samples.
        bytes: The size of the files.
        damage: A dict from each bad file's path in the dataset to what is wrong with it.
    """

    ok: bool
    shards: int
    blobs: int
    bytes: int
    damage: dict[str, str]
    _text: str = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._text


def info(path: Path | Iterable[Path], config: str | None = None) -> dict[str, Any]:
    """Return what `shardsmith info --json` prints: splits, columns, classes and sizes.

    Args:
        path: Anything that `open` takes.
        config: A config in a Hugging Face dataset card. Default: the card's default.
    """
    found: dict[str, Any] = json.loads(_core.info(encoded_paths(path), config))
    return found


def verify(path: Path, *, threads: int = 0, quiet: bool = False) -> VerifyReport:
    """Check every file of a dataset against its checksum.

    A bad file is reported in the result. A missing or damaged manifest raises an error.

    Args:
        path: The dataset's folder.
        threads: The files that are read at once. Default: one for each core.
        quiet: Show no progress bar.
    """
    report, text = _core.verify(encoded(path), threads, quiet)
    found = json.loads(report)
    found["damage"] = {entry["file"]: entry["problem"] for entry in found["damage"]}
    return VerifyReport(**found, _text=text.rstrip())


def write_report(path: Path, output: Path) -> None:
    """Write one self-contained HTML page that shows what a dataset holds.

    Args:
        path: A dataset, other Arrow or Parquet files, or an array file.
        output: The page to write.
    """
    _core.write_report(encoded(path), os.fsencode(output))
