"""A simulation sample, as a dataset's row gives it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from . import _core
from ._errors import UsageError

Tree = list[Any]


class Sample:
    """A simulation, as a row's `sample`: a CGNS tree for each time. It is read on demand."""

    __slots__ = ("_native",)

    def __init__(self, native: _core.Sample) -> None:
        self._native = native

    @property
    def times(self) -> list[float]:
        """The times of its steps, ascending."""
        return self._native.times()

    @property
    def paths(self) -> list[str]:
        """The paths of the nodes that have a value at some time."""
        return self._native.paths()

    def tree(self, time: float | None = None) -> Tree:
        """Return a CGNS/Python tree, whose arrays are read-only views of the dataset's files.

        Args:
            time: The step's time. Default: the whole tree of a sample that came as one file or
                tree.
        """
        return self._native.tree(None if time is None else float(time))

    def field(
        self,
        path: str,
        times: float | slice | Iterable[float] | None = None,
        points: slice | Iterable[int] | None = None,
    ) -> Any:
        """Return a node's values, reading only those that are asked for.

        Unless `times` is one time, the steps are the first axis. If they differ in shape or some
        lack the node, the result is a list, with `None` for those that lack it.

        Args:
            path: The last parts of a path, with `*` for any text in a name; or a vector's name
                without its X, Y and Z.
            times: A time, a list of times, or a slice of the steps. Default: all.
            points: A list or a slice of vertices or cells. Default: all.
        """
        single = times is not None and not isinstance(times, slice) and not np.iterable(times)
        wanted: list[float] | None
        if isinstance(times, slice):
            if any(isinstance(end, float) for end in (times.start, times.stop, times.step)):
                raise UsageError("a slice counts steps; give times themselves in a list")
            wanted = self.times[times]
        else:
            wanted = None if times is None else _floats(times, single)
        chosen = points if points is None or isinstance(points, slice) else _numbers(points)
        values = self._native.field(path, wanted, chosen)
        if single:
            return values[0]
        kinds = {None if value is None else (value.shape, value.dtype) for value in values}
        return np.stack(values) if len(kinds) == 1 and None not in kinds else values

    def __repr__(self) -> str:
        steps = len(self.times)
        return f"<shardsmith.Sample of {steps} step{'s' * (steps != 1)}, {len(self.paths)} values>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_arrow, (self._native.to_arrow(),)


def _floats(times: Any, single: bool) -> list[float]:
    return [float(times)] if single else [float(time) for time in times]


def _numbers(points: Iterable[int]) -> Any:
    numbers = np.asarray(points if hasattr(points, "__len__") else list(points))
    if numbers.ndim != 1 or (numbers.size and numbers.dtype.kind not in "iu"):
        raise UsageError("points are a slice or a list of integers; np.flatnonzero() reads a mask")
    if numbers.dtype == np.uint64:
        numbers = np.minimum(numbers, np.uint64(2**63 - 1))
    return np.ascontiguousarray(numbers, dtype=np.int64)


def wrap_samples(natives: Iterable[_core.Sample | None]) -> list[Sample | None]:
    return [None if native is None else Sample(native) for native in natives]


def _from_arrow(array: pa.Array) -> Sample | None:
    return wrap_samples(_core.SampleReader().read(array))[0]
