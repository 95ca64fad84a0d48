"""Writing a dataset in another tool's layout."""

from __future__ import annotations

import os
import warnings

from . import _core
from ._buckets import Sizes, as_sizes
from ._dataset import Dataset
from ._paths import Path


def export_megatron(
    dataset: Path | Dataset, output: Path, *, split: str | None = None, quiet: bool = False
) -> list[str]:
    """Write `<split>_text_document.bin` and `.idx` into the folder, and return their paths.

    A path gives each of its splits, or the one named. A `Dataset` or view gives its rows in their
    order, and `split` only names the files: by default the split that the rows come from.
    """
    source = dataset._rows if isinstance(dataset, Dataset) else os.fsencode(dataset)
    written, messages = _core.export_megatron(source, os.fsencode(output), split, quiet)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return [os.fsdecode(path) for path in written]


def export_cgns(
    dataset: Path, output: Path, *, split: str | None = None, quiet: bool = False
) -> None:
    """Write the samples as CGNS files into a new folder, with a table of the other columns."""
    _core.export_cgns(os.fsencode(dataset), os.fsencode(output), split, quiet, "", "")


def export_plaid(
    dataset: Path,
    output: Path,
    *,
    split: str | None = None,
    owner: str = "unknown",
    license: str = "unknown",
    quiet: bool = False,
) -> None:
    """Write the samples as a new PLAID dataset, or raise DataError for a path it cannot hold."""
    paths = os.fsencode(dataset), os.fsencode(output)
    for warning in _core.export_plaid(*paths, split, quiet, owner, license):
        warnings.warn(warning, stacklevel=2)


def export_indexkits(
    dataset: Path,
    output: Path,
    *,
    split: str | None = None,
    buckets: Sizes | None = None,
    min_size: int = 0,
    unique: bool = False,
) -> list[str]:
    """Write HunyuanDiT's base index, and with `buckets` its bucket index. Returns their paths."""
    paths = os.fsencode(dataset), os.fsencode(output)
    written, messages = _core.export_indexkits(*paths, split, as_sizes(buckets), min_size, unique)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return [os.fsdecode(path) for path in written]
