"""A dataset as the steps that make it, which is how it pickles."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._dataset import Dataset, Origin
    from ._readable import Format


class _Earlier(int):
    """In the arguments of a step, the dataset that the step of this number made."""


def _replaced(value: Any, kind: type, replace: Callable[[Any], Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_replaced(item, kind, replace) for item in value)
    return replace(value) if isinstance(value, kind) else value


def steps_to(last: Dataset) -> list[tuple[Origin, Format]]:
    """The datasets that it is made of, in order. Nested, a long chain would exhaust the stack."""
    steps: list[tuple[Origin, Format]] = []
    numbers: dict[int, _Earlier] = {}
    waiting = [last]

    def number_of(source: Dataset) -> _Earlier | None:
        if id(source) not in numbers:
            waiting.append(source)
        return numbers.get(id(source))

    while waiting:
        dataset, depth = waiting[-1], len(waiting)
        make, arguments = dataset._origin
        arguments = _replaced(arguments, type(last), number_of)
        if len(waiting) == depth and id(waiting.pop()) not in numbers:
            numbers[id(dataset)] = _Earlier(len(steps))
            steps.append(((make, arguments), dataset._format))
    return steps


def replay(steps: list[tuple[Origin, Format]]) -> Dataset:
    made: list[Dataset] = []
    for (make, arguments), format in steps:
        made.append(rebuild((make, _replaced(arguments, _Earlier, made.__getitem__)), format))
    return made[-1]


def rebuild(origin: Origin, format: Format) -> Dataset:
    make, arguments = origin
    return make(*arguments).with_format(format)
