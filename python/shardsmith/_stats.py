"""Statistics, between the engine's form and dicts."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _core
from ._errors import UsageError

_FIGURES = ("count", "minimum", "maximum", "mean", "deviation")
Stats = dict[str, dict[str, Any]]


def stats_of(rows: _core.Dataset, columns: list[str] | None, axis: int | str | None) -> Stats:
    if isinstance(axis, np.integer):
        axis = int(axis)
    if not isinstance(axis, int | str | None):
        raise UsageError(f"axis is the name or the number of the channels' one axis, not {axis!r}")
    result: Stats = {}
    for name, own in rows.stats(columns, axis):
        for warning in own.warnings:
            warnings.warn(warning, stacklevel=3)
        lists = {figure: getattr(own, figure) for figure in _FIGURES}
        if own.axis is None:
            result[name] = {figure: values[0] for figure, values in lists.items()}
        else:
            result[name] = {figure: np.array(values) for figure, values in lists.items()}
            result[name]["axis"] = own.axis
    return result


def plain_stats(stats: Any) -> list[tuple[str, list[float], list[float], int | None]]:
    """Each name with its means, its deviations and their axis. They may have been through JSON."""
    if not isinstance(stats, Mapping) or not stats:
        raise UsageError("normalize takes what Dataset.stats() gives, for at least one column")
    plain = []
    for name, own in stats.items():
        try:
            figures = own["mean"], own["std" if "std" in own else "deviation"]
            mean, deviation = (np.array(values, float).reshape(-1).tolist() for values in figures)
            plain.append((name, mean, deviation, own.get("axis")))
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            raise UsageError(f"normalize needs a 'mean' and a 'deviation' for {name!r}") from None
    return plain
