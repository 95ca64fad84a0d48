"""Packing."""

from __future__ import annotations

import json
import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypedDict, Unpack

import pyarrow as pa

from . import _core
from ._array_rows import to_array_inputs
from ._chats import files_of_object, lend_python, to_chat_inputs
from ._dataset import Dataset
from ._errors import UsageError
from ._inputs import Converter, to_split_inputs
from ._paths import Path, absolute
from ._sample_inputs import to_sample_inputs
from ._tokenizer import Tokenizer
from ._view_steps import written_steps
from ._workers import PackWork, check_executor, open_plan, run_everywhere
from ._write_array import LAYOUT_OPTIONS, make_layout


class TableOptions(TypedDict, total=False):
    """The options' types; docs/packing.md describes each. None is the same as leaving one out."""

    format: str | None
    shard_rows: int | None
    shard_size: int | str | None
    config: str | None
    split: str | None
    validation: float | None
    test: float | None
    id_column: str | None
    append: bool
    overwrite: bool
    max_rejects: int | str | None
    encoding: str | None
    delimiter: str | None
    column_type: Mapping[str, str | pa.DataType] | Iterable[str] | None
    input_name: str | None
    threads: int | None
    no_sync: bool
    plan_only: bool
    executor: Any
    quiet: bool
    root: Path | None
    file_column: str | Sequence[str] | None
    expand_json: str | Sequence[str] | None


class ImageOptions(TableOptions, total=False):
    image_column: str | Sequence[str] | None
    hf_images: bool
    labels: bool
    max_side: int | None
    check_pixels: bool


class TextOptions(TableOptions, total=False):
    text_column: str | Sequence[str] | None
    messages_column: str | None
    chat_template: Path | None
    lines: bool
    bos: bool
    eos: bool
    drop_text: bool
    pattern: str | None
    bos_token: str | None
    eos_token: str | None
    parse_special: bool


class CgnsOptions(TableOptions, total=False):
    sample_column: str | None
    sample_per: str | None
    float32: bool


class ArrayOptions(TableOptions, total=False):
    array_column: str | Sequence[str] | None
    name: str | None
    decode: bool
    float32: bool
    chunks: Sequence[int] | None
    blocks: Sequence[int] | None
    patch: Sequence[int] | None
    codec: Any
    level: int | None
    filters: Iterable[Any] | None


@dataclass(frozen=True)
class PackSummary:
    """The dataset as a pack left it. Counts cover the whole dataset unless they say otherwise."""

    path: str
    rows: int
    rejected: int
    shards: int
    bytes: int
    splits: dict[str, int]
    dataset_hash: str
    changed: bool
    """False when the dataset already held every input row, so that nothing was written."""
    added: int
    """The rows that this pack added."""
    resumed: int
    """How many of those an interrupted run had staged."""
    reject_kinds: dict[str, int]
    """This pack's rejects, counted by kind."""
    warnings: list[str]
    seconds: float
    _text: str = field(repr=False, compare=False)
    tokens: int | None = None
    """If the dataset has a column of tokens."""
    tasks: int = 0
    """After `plan_only`, how many there are, and which of them are not done."""
    tasks_left: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        return self._text


def pack_table(inputs: Any, output: Path, **options: Unpack[TableOptions]) -> PackSummary:
    """Pack rows, unchanged, into the dataset `output`.

    `inputs` is a path, a glob, Arrow data, an iterable of dicts, or a list of any of these; or
    a mapping from splits to those, such as a `DatasetDict`. Splits that they have are kept.
    Whatever happens, the last committed version stays whole, and the same call resumes.
    """
    return _pack("table", inputs, output, dict(options))


def pack_images(inputs: Any, output: Path, **options: Unpack[ImageOptions]) -> PackSummary:
    """As `pack_table`, adding to each row the image that it names or holds.

    The new columns are `md5`, `width`, `height`, `format`, `orientation` and `image`. Rows may hold
    PIL images.
    """
    return _pack("images", inputs, output, dict(options))


def pack_text(
    inputs: Any, output: Path, tokenizer: Any, **options: Unpack[TextOptions]
) -> PackSummary:
    """As `pack_table`, adding `tokens`, `token_count`, `split`, and `id` where there is none.

    `tokenizer` is a `Tokenizer`, or anything that one can be made from. Plain text files may be
    among the inputs. With `messages_column`, each row is a chat, which also gets a `loss_mask`.
    """
    rest: dict[str, Any] = dict(options)
    own = {n: rest.pop(n, None) for n in ("pattern", "bos_token", "eos_token", "parse_special")}
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer(tokenizer, **own)
    elif any(own.values()):
        raise UsageError(f"{', '.join(own)} are set when a Tokenizer is made")
    convert: Converter = to_split_inputs
    if column := rest.get("messages_column"):
        convert = partial(to_chat_inputs, column=column)
    files = files_of_object(tokenizer) if column or rest.get("append") else {}
    lend_python()
    return _pack("text", inputs, output, rest, convert, tokenizer=tokenizer, **files)


def pack_arrays(inputs: Any, output: Path, **options: Unpack[ArrayOptions]) -> PackSummary:
    """As `pack_table`, storing the arrays that each row names or holds.

    The new columns are `id`, `shape`, `dtype` and `array`. `inputs` may also be array files or
    their folders, arrays, a mapping from ids to arrays, or an xarray Dataset; or a mapping from
    splits to any of these.
    """
    rest: dict[str, Any] = dict(options)
    layout = make_layout(**{name: rest.pop(name, None) for name in LAYOUT_OPTIONS})
    named = rest.get("array_column") or []
    columns = rest["array_column"] = [named] if isinstance(named, str) else list(named)
    convert = partial(to_array_inputs, columns=columns)
    return _pack("arrays", inputs, output, rest, convert, layout=layout)


def pack_cgns(inputs: Any, output: Path, **options: Unpack[CgnsOptions]) -> PackSummary:
    """As `pack_table`, storing simulation samples as `sample`, and each distinct array once.

    `inputs` are CGNS files, their folders, PLAID datasets, tables of paths, or samples; or a
    mapping from split names to any of these. A sample is a mapping from times to CGNS/Python trees,
    an iterator of such pairs, a PLAID `Sample`, or a dict with one of these under "sample".
    """
    convert = partial(to_sample_inputs, column=options.get("sample_column") or "sample")
    return _pack("cgns", inputs, output, dict(options), convert)


def run(
    output: Path,
    worker: int = 0,
    workers: int = 1,
    *,
    threads: int = 0,
    redo_rejects: bool = False,
    tokenizer: Any = None,
    views: Sequence[Dataset] = (),
    quiet: bool = False,
) -> PackSummary:
    """Do one worker's share of a pack that was planned with `plan_only`, and count what it staged.

    `tokenizer` is needed only if the planned one did not come from a file. `views` are the
    datasets among the inputs, and are needed only if one has a function or a table in memory.
    """
    plan = open_plan(
        os.fsencode(output),
        tokenizer,
        views,
        threads=threads,
        redo_rejects=redo_rejects,
        quiet=quiet,
    )
    return summarize(plan.run(plan.share(worker, workers)), stacklevel=2)


def commit(
    output: Path,
    *,
    max_rejects: int | str | None = None,
    tokenizer: Any = None,
    views: Sequence[Dataset] = (),
    quiet: bool = False,
) -> PackSummary:
    """Publish a planned pack, or raise ConflictError while any of its tasks is left."""
    limit = None if max_rejects is None else str(max_rejects)
    return summarize(
        open_plan(os.fsencode(output), tokenizer, views, max_rejects=limit, quiet=quiet).commit(),
        stacklevel=2,
    )


def summarize(native: _core.PackSummary, stacklevel: int) -> PackSummary:
    summary = PackSummary(**json.loads(native.to_json()), _text=native.to_text().rstrip())
    for warning in summary.warnings:
        warnings.warn(warning, stacklevel=stacklevel + 1)
    return summary


def _column_types(given: Any) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {name: _type_name(kind) for name, kind in given.items()}
    return _core.parse_column_types([given] if isinstance(given, str) else list(given))


def _type_name(kind: Any) -> str:
    if isinstance(kind, pa.ListType):
        return f"list<{_type_name(kind.value_type)}>"
    if isinstance(kind, pa.DataType) and pa.types.is_floating(kind):
        return f"float{kind.bit_width}"
    return str(getattr(kind, "__name__", kind))


def _column_names(given: Any) -> list[str]:
    return [os.fsdecode(given)] if isinstance(given, str | bytes) else list(given)


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "shard_size": lambda size: _core.parse_size(str(size)),
    "max_rejects": str,
    "column_type": _column_types,
    "root": os.fsencode,
    "image_column": _column_names,
    "text_column": _column_names,
    "chat_template": os.fsencode,
    "file_column": _column_names,
    "expand_json": _column_names,
}


def _as_it_is(value: Any) -> Any:
    return value


def option_names(kind: str) -> list[str]:
    """The keywords of a kind's pack."""
    own = [name for name, _, kinds, *_ in _core.pack_options() if kind in (kinds.split() or [kind])]
    return [*own, "executor"]


def _with_native_views(inputs: list[Any], is_planned: bool) -> tuple[list[Any], list[Dataset]]:
    """Also gives the datasets among them, if workers have to be sent those."""
    views: list[Dataset] = []
    steps: list[bytes] = []

    def native(given: Any) -> Any:
        if isinstance(given, tuple):
            return given[0], native(given[1])
        if not isinstance(given, Dataset):
            return given
        views.append(given)
        steps.append(written_steps(given) if is_planned else b"")
        return [given._rows, steps[-1]]

    converted = [native(given) for given in inputs]
    return converted, [] if all(steps) else views


def _pack(
    kind: str,
    inputs: Any,
    output: Path,
    options: dict[str, Any],
    convert: Converter = to_split_inputs,
    **ready: Any,
) -> PackSummary:
    native = _core.PackOptions()
    for name, value in ready.items():
        setattr(native, name, value._native if isinstance(value, Tokenizer) else value)
    executor = options.pop("executor", None)
    names = option_names(kind)
    for name, value in options.items():
        if name not in names:
            hint = _core.did_you_mean(name, names)
            raise TypeError(f"{name!r} is not an option.{hint} They are {', '.join(names)}.")
        try:
            is_taken = value is None or native.set(name, _CONVERSIONS.get(name, _as_it_is)(value))
        except TypeError:
            is_taken = False
        if not is_taken:
            raise UsageError(f"{name} cannot be {value!r}")
    pack = partial(_core.pack, kind)
    declared = _column_types(options.get("column_type") or {})
    is_planned = executor is not None or bool(options.get("plan_only"))
    converted, views = _with_native_views(convert(inputs, declared), is_planned)
    if executor is None or options.get("plan_only"):
        return summarize(pack(converted, os.fsencode(output), native), stacklevel=3)

    check_executor(executor)
    native.set("plan_only", True)
    started = time.monotonic()
    planned = summarize(pack(converted, os.fsencode(output), native), stacklevel=3)
    if not planned.tasks:
        return planned
    tokenizer, quiet = ready.get("tokenizer"), bool(options.get("quiet"))
    plan = open_plan(os.fsencode(output), tokenizer, views, quiet=quiet)
    work = PackWork(absolute(output), plan.id(), options.get("threads") or 1, tokenizer, views)
    remarks = run_everywhere(executor, work, planned.tasks_left, quiet)
    summary = summarize(plan.commit(), stacklevel=3)
    remarks = [text for text in remarks if text not in summary.warnings]
    for text in remarks:
        warnings.warn(text, stacklevel=3)
    return replace(summary, warnings=summary.warnings + remarks, seconds=time.monotonic() - started)
