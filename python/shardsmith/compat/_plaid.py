"""PLAID's preprocessing: which paths of a dataset's trees are constant, and their types."""

from __future__ import annotations

import hashlib
import multiprocessing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._errors import DataError
from .._sample_inputs import sample_events

Generators = Mapping[str, Callable[..., Iterable[Any]]]
GeneratorArguments = Mapping[str, Mapping[str, Any]] | None
Spec = dict[str, Any]

_TIMES = "_times"


def infer_dtype(value: Any) -> Spec:
    """The `dtype` and `ndim` under which PLAID files a list or an array."""
    if value is None:
        return {"dtype": "null", "ndim": 0}
    if np.isscalar(value):
        raise ValueError("CGNS should return arrays")
    if not isinstance(value, list | tuple | np.ndarray):
        raise TypeError(f"Unsupported type: {type(value)}")
    array = np.asarray(value)
    return {"dtype": _dtype_name(array.dtype), "ndim": array.ndim}


def _dtype_name(dtype: np.dtype[Any]) -> str:
    if dtype.kind in "fU":
        return "float32" if dtype.kind == "f" else "string"
    if dtype.kind in "biuc":
        return dtype.name
    if dtype.kind == "S":
        return "S1"
    raise ValueError(f"Unrecognized scalar dtype: {dtype}")


@dataclass
class _Survey:
    """What some samples of a split have in common."""

    samples: int = 0
    labels: dict[str, str] = field(default_factory=dict)
    paths: set[str] = field(default_factory=set)
    types: dict[str, Spec] = field(default_factory=dict)
    # The hash and the value of each path that is the same in all.
    constants: dict[str, tuple[str, Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, samples: Iterable[Any]) -> _Survey:
        try:
            count, labels, features = _core.survey_for_plaid(sample_events(samples))
        except DataError as error:
            raise ValueError(str(error)) from None
        survey = cls(count, labels)
        for path, dtype, rank, digest, value in features:
            survey.paths.add(path)
            if dtype and path in labels:
                name = dtype if dtype == "string" else _dtype_name(np.dtype(dtype))
                survey.types[path] = {"dtype": name, "ndim": rank}
            if digest:
                survey.constants[path] = digest, _as_array(value)
        return survey

    def add(self, other: _Survey) -> None:
        for path, label in other.labels.items():
            if self.labels.setdefault(path, label) != label:
                raise ValueError(f"Conflict for path '{path}': {self.labels[path]} vs {label}")
        for path, spec in other.types.items():
            known = self.types.setdefault(path, spec)
            if known["ndim"] == spec["ndim"] and {known["dtype"], spec["dtype"]} == {
                "int32",
                "int64",
            }:
                self.types[path] = {**spec, "dtype": "int64"}
            elif known != spec:
                raise ValueError(f"Feature type mismatch for {path}: {known} vs {spec}")
        if not self.samples:
            self.constants = dict(other.constants)
        elif other.samples:
            self.constants = {
                path: constant
                for path, constant in self.constants.items()
                if other.constants.get(path, ("",))[0] == constant[0]
            }
        self.paths |= other.paths
        self.samples += other.samples


def _as_array(value: Any) -> Any:
    if isinstance(value, list):
        return np.array([text.decode(errors="surrogateescape") for text in value])
    return None if value is None else np.array(value)


def build_sample_dict(sample: Any) -> tuple[dict[str, Any], set[str], dict[str, str]]:
    """A sample's values and `_times` triples by path, those paths, and every node's label."""
    survey = _Survey.of([sample])
    values = {path: value for path, (_, value) in survey.constants.items()}
    return values, survey.paths & survey.labels.keys(), survey.labels


def _plaid_hash(value: Any) -> str:
    """PLAID's own, so that a caller can merge these results with those of its function."""
    contents = b"None" if value is None else value.tobytes()
    return hashlib.md5(contents, usedforsecurity=False).hexdigest()


def process_shard(
    generator_fn: Callable[..., Iterable[Any]],
    progress: Any,
    n_proc: int,
    shard_ids: Sequence[Any] | None = None,
) -> tuple[set[str], dict[str, str], dict[str, Spec], dict[str, dict[str, Any]], int]:
    """A shard's paths, labels and types, each path's `hashes` and `count`, and its sample count.

    Each sample is reported with `progress.put(1)` if `n_proc` is above 1, as to a queue, and
    otherwise with `progress.update(1)`, as to a tqdm bar.
    """
    shard = _Survey()
    leaves: dict[str, dict[str, Any]] = {}
    for sample in generator_fn() if shard_ids is None else generator_fn([shard_ids]):
        survey = _Survey.of([sample])
        shard.add(survey)
        for path, (_, value) in survey.constants.items():
            leaf = leaves.setdefault(path, {"hashes": set(), "count": 0})
            leaf["hashes"].add(_plaid_hash(value))
            leaf["count"] += 1
        (progress.put if n_proc > 1 else progress.update)(1)
    return shard.paths, shard.labels, shard.types, leaves, shard.samples


_inherited: list[Generators] = []


def _survey_shard(split: str, shard: Any) -> _Survey:
    return _Survey.of(_inherited[0][split]([shard]))


def _surveys(
    generators: Generators, split: str, arguments: Mapping[str, Any], num_proc: int | None
) -> Iterator[_Survey]:
    shards = arguments.get("shards_ids") or []
    processes = min(num_proc or len(shards), len(shards))
    if not shards:
        yield _Survey.of(generators[split]())
    elif processes <= 1:
        yield from (_Survey.of(generators[split]([shard])) for shard in shards)
    else:
        # A fork hands closures over, which pickle would refuse.
        context = multiprocessing.get_context("fork")
        with ProcessPoolExecutor(processes, context, _inherited.append, (generators,)) as pool:
            yield from pool.map(_survey_shard, [split] * len(shards), shards)


def preprocess_splits(
    generators: Generators,
    gen_kwargs: GeneratorArguments = None,
    num_proc: int | None = 1,
    verbose: bool = True,
) -> tuple[
    dict[str, set[str]],
    dict[str, dict[str, Any]],
    dict[str, set[str]],
    dict[str, str],
    dict[str, Spec],
    dict[str, int],
]:
    """Per split its paths, constants and variable paths; labels and types; samples per split."""
    paths, constants, variables, counts = {}, {}, {}, {}
    everything = _Survey()
    for split in generators:
        survey = _Survey()
        for part in _surveys(generators, split, (gen_kwargs or {}).get(split, {}), num_proc):
            survey.add(part)
        everything.add(survey)
        # As in PLAID, one sample is no evidence that a value is constant.
        constants[split] = {
            path: value
            for path, (_, value) in sorted(survey.constants.items())
            if value is None or survey.samples > 1
        }
        paths[split] = survey.paths
        variables[split] = survey.paths - constants[split].keys()
        counts[split] = survey.samples
        if verbose:
            print(f"Pre-processed split {split}: {survey.samples} samples")
    types = dict(sorted(everything.types.items()))
    return paths, constants, variables, everything.labels, types, counts


def preprocess(
    generators: Generators,
    gen_kwargs: GeneratorArguments = None,
    num_proc: int | None = 1,
    verbose: bool = True,
) -> tuple[
    dict[str, dict[str, Any]],
    dict[str, Spec],
    dict[str, dict[str, Spec]],
    dict[str, int],
    dict[str, str],
]:
    """Constants per split, variable schema, constant schema, sample counts and node labels."""
    paths, constants, variables, labels, types, counts = preprocess_splits(
        generators, gen_kwargs, num_proc, verbose
    )
    variable = sorted(set().union(*variables.values()))
    if not variable:
        raise ValueError("no variable feature found, is your dataset variable through samples?")
    for split, values in constants.items():
        for path in variable:
            if not path.endswith(_TIMES) and path not in paths[split]:
                values[path + _TIMES] = None
        for path in variable:
            values.pop(path, None)

    def spec(path: str, is_none: bool = False) -> Spec:
        if path.endswith(_TIMES):
            return {"dtype": None} if is_none else {"dtype": "float64", "ndim": 1}
        return types.get(path, {"dtype": None})

    constant_schema = {
        split: {path: spec(path, value is None) for path, value in values.items()}
        for split, values in constants.items()
    }
    return constants, {path: spec(path) for path in variable}, constant_schema, counts, labels
