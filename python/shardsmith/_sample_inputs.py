"""Samples that a program holds, as the steps that the engine takes one at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from ._errors import UsageError
from ._inputs import by_split, is_input, to_inputs
from ._rows import DictRows
from ._sample import Sample


def to_sample_inputs(given: Any, column_types: Mapping[str, str], column: str) -> list[Any]:
    if isinstance(given, Mapping) and given and all(isinstance(name, str) for name in given):
        return by_split(given, column_types, partial(_inputs, column=column))
    return _inputs(given, column_types, column)


def _inputs(given: Any, column_types: Mapping[str, str], column: str) -> list[Any]:
    if isinstance(given, Mapping | Sample) or _is_tree(given) or _is_plaid(given):
        given = [given]
    elif is_input(given):
        return to_inputs(given, column_types)
    try:
        items = iter(given)
    except TypeError:
        raise UsageError(
            f"cannot pack a {type(given).__name__}. Give paths, a table of them, or samples."
        ) from None
    head = _head(items)
    items = chain(head, items)
    if head and (is_input(head[0]) or _names_file(head[0], column)):
        return to_inputs(items, column_types)
    return [sample_events(items, column_types, column)]


def _head(items: Iterator[Any]) -> list[Any]:
    for first in items:
        return [first]
    return []


def _is_tree(value: Any) -> bool:
    return (
        isinstance(value, list | tuple)
        and len(value) == 4
        and isinstance(value[0], str)
        and isinstance(value[2], list | tuple)
    )


def _is_plaid(value: Any) -> bool:
    return hasattr(value, "get_all_time_values")


def _is_row(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(next(iter(value), None), str)


def _names_file(item: Any, column: str) -> bool:
    return _is_row(item) and (column not in item or is_input(item[column]))


def _steps(sample: Any) -> Iterable[Any] | None:
    if isinstance(sample, Sample):
        return ((time, sample.tree(time)) for time in sample.times)
    if _is_plaid(sample):
        sample = sample.data or {}
    if isinstance(sample, Mapping):
        return sample.items()
    if _is_tree(sample):
        return [(0.0, sample)]
    return sample if isinstance(sample, Iterable) and not isinstance(sample, str | bytes) else None


def sample_events(
    samples: Iterable[Any], column_types: Mapping[str, str] | None = None, column: str = "sample"
) -> Iterator[tuple[Any, ...]]:
    """Yields (time, tree) for each step, and (None, row, problem) after each sample."""
    for item in samples:
        sample, row, problem = item, None, ""
        if _is_row(item):
            others = dict(item)
            sample = others.pop(column, None)
            row, rejects = DictRows(iter([others]), column_types or {})(1) or (None, {})
            problem = rejects.get(0, "")
        steps = _steps(sample)
        if steps is None:
            problem = f"it is a {type(sample).__name__}, not a mapping from times to trees"
        for step in () if steps is None or problem else steps:
            problem = _problem_of(step)
            if problem:
                break
            yield float(step[0]), step[1]
        yield None, row, problem


def _problem_of(step: Any) -> str:
    if not isinstance(step, list | tuple) or len(step) != 2:
        return "a step is not a pair of a time and a tree"
    time = step[0].item() if isinstance(step[0], np.generic) else step[0]
    if not isinstance(time, Real) or float(time) != time:
        return f"the time {time!r} is not a number that float64 holds"
    return ""


def plain_value(value: Any) -> Any:
    """The value as a little-endian array in Fortran order, or a text that says why it has none."""
    if isinstance(value, str | bytes):
        text = value.encode(errors="surrogateescape") if isinstance(value, str) else value
        return np.frombuffer(text, "S1")
    if np.ma.is_masked(value):
        return "has masked items"
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        return "is not an array"
    if array.dtype.kind not in "biufcSUmM" or not array.dtype.itemsize:
        return f"holds items of type {array.dtype}"
    return np.asarray(array, dtype=array.dtype.newbyteorder("<"), order="F")
