"""Making datasets: from files, from memory, and from other datasets."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from . import _core
from ._dataset import Dataset
from ._errors import UsageError
from ._paths import Path, absolute, at_hub_revision, encoded_paths, pinned
from ._readable import Columns, as_names
from ._views import checked_phases, checked_seed


def _open(
    paths: list[bytes],
    split: str | None,
    columns: list[str] | None,
    version: str | None,
    config: str | None = None,
    revision: int | None = None,
) -> Dataset:
    paths = [pinned(path) for path in paths]
    rows, remarks = _core.open(paths, split, version, config, revision)
    if version is None:  # A copy from a pickle has nothing new to say.
        for remark in remarks:
            warnings.warn(remark, stacklevel=3)
    if columns is not None:
        rows = rows.select_columns(columns)
    full_paths = [absolute(path) for path in paths]
    return Dataset(rows, (_open, (full_paths, split, columns, rows.version(), config)))


def open(
    path: Path | Iterable[Path],
    split: str | None = None,
    columns: Columns = None,
    config: str | None = None,
    revision: int | str | None = None,
) -> Dataset:
    """Open a dataset, or any Arrow or Parquet files, without converting them.

    The result keeps its rows while other programs append to the dataset or edit it.

    Args:
        path: A dataset's folder, a file, a folder or a glob, or a list of these.
        split: The split to read. Default: the only one.
        columns: The columns to read. Default: all.
        config: A config in a Hugging Face dataset card. Default: the card's default.
        revision: A number that `history` lists or, on the Hub, a branch, tag or commit. Default:
            the newest.
    """
    names = None if columns is None else as_names(columns)
    paths = encoded_paths(path)
    if isinstance(revision, str):
        return _open([at_hub_revision(one, revision) for one in paths], split, names, None, config)
    return _open(paths, split, names, None, config, revision)


def from_arrow(table: Any) -> Dataset:
    """Make a dataset that shares the memory of Arrow data.

    Args:
        table: A table, a record batch, or any object with `__arrow_c_stream__`.
    """
    if not isinstance(table, pa.Table):
        if not hasattr(table, "__arrow_c_stream__"):
            raise UsageError(f"a {type(table).__name__} is not Arrow data")
        table = pa.table(table)
    return Dataset(_core.from_arrow(table), (from_arrow, (table,)))


def concat(datasets: Iterable[Dataset]) -> Dataset:
    """Join the rows of several datasets end to end, without a copy.

    Args:
        datasets: The datasets, in order. The result has the format of the first.
    """
    parts = list(datasets)
    if not all(isinstance(part, Dataset) for part in parts):
        raise UsageError("concat takes datasets; see open and from_arrow")
    rows = _core.concat([part._rows for part in parts])
    return Dataset(rows, (concat, (parts,)), parts[0]._format)


def mix(
    datasets: Iterable[Dataset],
    weights: Iterable[float] | None = None,
    length: int | None = None,
    seed: int = 0,
    phases: Iterable[tuple[float, Iterable[float] | None]] | None = None,
) -> Dataset:
    """Interleave datasets in proportion to their weights, repeating rows as needed.

    Weights and lengths count rows or, in a loader with `context`, tokens.

    Args:
        datasets: The sources.
        weights: A number for each source. Default: in proportion to their sizes.
        length: The length of the mix. Default: the least that leaves no row out.
        seed: Chooses the rows of a source that is only partly used.
        phases: A list of `(length, weights)`, for weights that change during a run. It replaces
            `weights` and `length`.
    """
    parts, shares = list(datasets), [] if weights is None else [float(w) for w in weights]
    if not all(isinstance(part, Dataset) for part in parts):
        raise UsageError("mix takes datasets; see open and from_arrow")
    plan = None if phases is None else checked_phases(phases)
    rows = _core.mix([part._rows for part in parts], shares, length, checked_seed(seed), plan or [])
    return Dataset(rows, (mix, (parts, shares, length, seed, plan)), parts[0]._format)
