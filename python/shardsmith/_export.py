"""Writing a dataset in another tool's layout."""

from __future__ import annotations

import os
import warnings

from . import _core
from ._buckets import Sizes, as_sizes
from ._dataset import Dataset
from ._paths import Path, encoded


def export_megatron(
    dataset: Path | Dataset, output: Path, *, split: str | None = None, quiet: bool = False
) -> list[str]:
    """Write Megatron-LM's `<split>_text_document.bin` and `.idx`, and return their paths.

    Args:
        dataset: The folder of a dataset with tokens, or a view, whose rows are written in its
            order.
        output: The folder to write into.
        split: The one split to write. For a view it only names the files. Default: every split.
        quiet: Show no progress bar.
    """
    source = dataset._rows if isinstance(dataset, Dataset) else encoded(dataset)
    written, messages = _core.export_megatron(source, os.fsencode(output), split, quiet)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return [os.fsdecode(path) for path in written]


def export_cgns(
    dataset: Path, output: Path, *, split: str | None = None, quiet: bool = False
) -> None:
    """Write simulations as CGNS files, with a table of the other columns.

    Args:
        dataset: The folder of a dataset of simulations.
        output: The new folder.
        split: The one split to write. Default: every split.
        quiet: Show no progress bar.
    """
    _core.export_cgns(encoded(dataset), os.fsencode(output), split, quiet, "", "")


def export_plaid(
    dataset: Path,
    output: Path,
    *,
    split: str | None = None,
    owner: str = "unknown",
    license: str = "unknown",
    quiet: bool = False,
) -> None:
    """Write simulations as a PLAID dataset. A node that it cannot hold is an error.

    Args:
        dataset: The folder of a dataset of simulations.
        output: The new folder.
        split: The one split to write. Default: every split.
        owner: The owner in `infos.yaml`. Default: the recorded one, or `"unknown"`.
        license: The licence in `infos.yaml`. Default: the recorded one, or `"unknown"`.
        quiet: Show no progress bar.
    """
    paths = encoded(dataset), os.fsencode(output)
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
    """Write HunyuanDiT's index files, and return their paths.

    Args:
        dataset: The folder of a dataset of images in Arrow shards.
        output: The folder to write into.
        split: The one split to write. Default: every split.
        buckets: Sizes as for `Loader`. With these, a bucket index is written too.
        min_size: Leave out images with a side shorter than this.
        unique: List only the first image with each MD5.
    """
    paths = encoded(dataset), os.fsencode(output)
    written, messages = _core.export_indexkits(*paths, split, as_sizes(buckets), min_size, unique)
    for message in messages:
        warnings.warn(message, stacklevel=2)
    return [os.fsdecode(path) for path in written]
