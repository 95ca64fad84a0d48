"""Looking at a dataset as a whole."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from . import _core
from ._paths import Path, encoded_paths


@dataclass(frozen=True)
class VerifyReport:
    """What `verify` found. It is true if the dataset is whole."""

    ok: bool
    shards: int
    blobs: int
    bytes: int
    damage: dict[str, str]
    """From each bad file's path within the dataset to what is wrong with it."""
    _text: str = field(repr=False, compare=False)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self._text


def info(path: Path | Iterable[Path], config: str | None = None) -> dict[str, Any]:
    """What `shardsmith info --json` prints, for anything that `open` takes."""
    found: dict[str, Any] = json.loads(_core.info(encoded_paths(path), config))
    return found


def verify(path: Path, *, threads: int = 0, quiet: bool = False) -> VerifyReport:
    """Read every file of a dataset, and compare it with the manifest.

    A bad file is reported. A dataset without a sound manifest raises DataError or NotFoundError.
    """
    report, text = _core.verify(os.fsencode(path), threads, quiet)
    found = json.loads(report)
    found["damage"] = {entry["file"]: entry["problem"] for entry in found["damage"]}
    return VerifyReport(**found, _text=text.rstrip())


def write_report(path: Path, output: Path) -> None:
    """Write one self-contained HTML page about a dataset, other shards, or an array file."""
    _core.write_report(os.fsencode(path), os.fsencode(output))
