"""Datasets whose rows are windows of arrays, or of the steps of simulations."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from . import _core
from ._dataset import Dataset
from ._errors import UsageError
from ._write_array import _Source

Extents = int | Sequence[int | None] | Mapping[Any, int | None]
Axes = list[tuple[int | str, int, int]]


def windows(
    arrays: Any,
    size: Extents | None = None,
    stride: Extents = 1,
    *,
    remainder: Literal["drop", "overlap"] | None = None,
) -> Dataset:
    """Make a dataset with a row for each window of some arrays, without a copy.

    A row has each array's window as a NumPy array, and its start on each axis as `origin`.

    Args:
        arrays: A mapping from column names to arrays (ours, NumPy's, or an xarray Dataset's); one
            array, whose column is `array`; or a dataset of arrays or simulations.
        size: The window's length: a mapping from axis names or numbers, a sequence for the last
            axes, or an integer for the first. `None` in it takes a whole axis. Default: a row for
            each index of the first axis, without that axis.
        stride: The distance between windows: one integer, or one for each axis of `size`.
        remainder: For the end of an axis that the strides do not reach: `"drop"` skips it, and
            `"overlap"` adds a window that ends there. Default: skip it, with a warning.
    """
    if not isinstance(arrays, Dataset):
        arrays = dict(arrays) if isinstance(arrays, Mapping) else {"array": arrays}
    rows, remarks = _cut(arrays, _axes(size, stride), remainder or "")
    for remark in remarks:
        warnings.warn(remark, stacklevel=2)
    return rows


def _cut(arrays: Dataset | dict[str, Any], axes: Axes, remainder: str) -> tuple[Dataset, list[str]]:
    origin = _windows, (arrays, axes, remainder)
    if isinstance(arrays, Dataset):
        rows, remarks = _core.windows(arrays._rows, axes, remainder, None)
        return Dataset(rows, origin, arrays._format or "numpy"), remarks
    if not all(isinstance(name, str) for name in arrays):
        raise UsageError("the arrays' names become those of columns, so they must be strings")
    sources = {name: _Source(data, {}) for name, data in arrays.items()}
    natives = [(name, source.native) for name, source in sources.items()]
    rows, remarks = _core.windows(natives, axes, remainder, sources)
    return Dataset(rows, origin, "numpy"), remarks


def _windows(arrays: Dataset | dict[str, Any], axes: Axes, remainder: str) -> Dataset:
    """A copy from a pickle has nothing new to say."""
    return _cut(arrays, axes, remainder)[0]


def _axes(size: Extents | None, stride: Extents) -> Axes:
    if size is None:
        if stride != 1:
            raise UsageError("stride needs a size")
        return []
    try:
        sizes = _by_axis(size) if isinstance(size, Mapping | Sequence) else {0: size}
        if isinstance(stride, Mapping):
            strides = dict(stride)
        else:
            each = stride if isinstance(stride, Sequence) else [stride] * len(sizes)
            strides = dict(zip(sizes, each, strict=True))
        if not sizes or strides.keys() - sizes.keys():
            raise ValueError
        return [
            (
                axis if isinstance(axis, str) else _integer(axis),
                -1 if extent is None else _integer(extent),
                1 if strides.get(axis) is None else _integer(strides[axis]),
            )
            for axis, extent in sizes.items()
        ]
    except (TypeError, ValueError):
        raise UsageError(
            "size and stride give whole numbers for the same axes, as in size={'time': 3}, not "
            f"{size!r} and {stride!r}"
        ) from None


def _by_axis(extents: Sequence[Any] | Mapping[Any, Any]) -> dict[Any, Any]:
    return dict(extents if isinstance(extents, Mapping) else enumerate(extents, -len(extents)))


def _integer(value: Any) -> int:
    if abs(number := operator.index(value)) >= 2**63:
        raise ValueError
    return number
