"""What views need on the Python side."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import numpy.typing as npt
import pyarrow as pa

from . import _core
from ._errors import UsageError


class ChosenRows:
    """Stands for a view's row numbers, which are listed only when it is pickled."""

    def __init__(self, view: _core.Dataset) -> None:
        self._view = view

    def __array__(self, dtype: Any = None, copy: Any = None) -> npt.NDArray[np.int64]:
        return np.frombuffer(self._view.source_rows(), np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self.__array__(),)


class Weights:
    """Those of a resampled view, which pickle as an array."""

    def __init__(self, values: npt.NDArray[np.float64], view: _core.Dataset) -> None:
        self._values = values
        self.chosen = ChosenRows(view)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self._values,)


def is_expression(value: Any) -> bool:
    return type(value).__name__ == "Expression" and type(value).__module__.startswith("pyarrow")


def row_test(expression: Any, schema: pa.Schema) -> tuple[list[str], Callable[[_core.Rows], Any]]:
    """The columns that an Arrow expression reads, and a function that evaluates it on them."""
    import pyarrow.dataset

    def test(rows: _core.Rows) -> Any:
        return evaluate(rows.to_arrow())

    def evaluate(rows: pa.Table) -> Any:
        scanner = pyarrow.dataset.dataset(rows).scanner({"kept": expression}, use_threads=False)
        return scanner.to_table()["kept"].combine_chunks()

    def complaint(fields: list[pa.Field]) -> str:
        try:
            evaluate(pa.Table.from_batches([], pa.schema(fields)))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            return str(error)
        return ""

    fields = list(schema)
    if error := complaint(fields):
        reason = error.splitlines()[0].split(" in ")[0]
        missing = re.search(r"No match for FieldRef\.Name\((.*)\)", reason)
        hint = _core.did_you_mean(missing[1], schema.names) if missing else ""
        message = f"the filter does not fit the columns {', '.join(schema.names)}: {reason}.{hint}"
        raise UsageError(_core.for_terminal(message))
    text = str(expression)
    if "FieldPath(" in text:  # It names columns by position.
        return schema.names, test
    # An expression does not list its columns, but prints them, and fails without any one of them.
    named = [field for field in fields if field.name in text]
    fields = fields if complaint(named) else named
    needed = [own.name for i, own in enumerate(fields) if complaint(fields[:i] + fields[i + 1 :])]
    return needed, test


def checked_seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise UsageError(f"a seed is an integer from 0 to 2**64 - 1, not {seed!r}")
    return int(seed)


def checked_phases(phases: Iterable[Any]) -> list[tuple[int, list[float]]]:
    """A length may be a whole number of any type, such as 1e9."""
    checked = []
    for phase in phases:
        try:
            length, weights = phase
            if int(length) != length or abs(length) >= 2**63 or isinstance(weights, Mapping):
                raise ValueError
            checked.append((int(length), [] if weights is None else [float(w) for w in weights]))
        except (TypeError, ValueError, OverflowError):
            raise UsageError(
                f"a phase is a whole length and a weight for each dataset, not {phase!r}"
            ) from None
    if not checked:
        raise UsageError("a mix needs at least one phase")
    return checked
