"""A view written down for a planned pack's workers. src/dataset/views/view_steps.cc reads it."""

from __future__ import annotations

from typing import Any

import msgpack
import numpy as np

from ._dataset import Dataset, _call
from ._open import _open, concat, mix
from ._pickling import steps_to
from ._views import ChosenRows, Weights


def _step(make: Any, arguments: tuple[Any, ...]) -> list[Any] | None:
    if make in (_open, concat, mix):
        step = [make.__name__.lstrip("_"), *arguments]
        return [*step[:-1], step[-1] or []] if make is mix else step
    if make is not _call:
        return None
    source, method, first, *rest = arguments
    if isinstance(first, slice):
        return ["slice", source, first.start, first.stop, first.step]
    if isinstance(first, ChosenRows | Weights):
        rows = first if isinstance(first, ChosenRows) else first.chosen
        return ["select", source, np.asarray(rows).tobytes()]
    is_native = method in ("select_columns", "rename_columns", "shuffle", "_join")
    return [method.lstrip("_"), source, first, *rest] if is_native else None


def written_steps(view: Dataset) -> bytes:
    """Empty for one that has a function or a table in memory."""
    steps = [_step(*origin) for origin, _ in steps_to(view)]
    written: bytes = b"" if None in steps else msgpack.packb(steps, default=int)
    return written
