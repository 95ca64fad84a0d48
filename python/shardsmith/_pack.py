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
    """The types of the options that the engine's option table describes. None leaves one out."""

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
    """What a pack returns. It prints as the command's summary does.

    Attributes:
        path: The dataset's folder.
        rows: The rows in the dataset.
        rejected: The rows in its `rejects.jsonl`.
        shards: The number of its shards.
        bytes: The size of its data files.
        splits: A dict from each split to its rows.
        dataset_hash: A hash of its schema and files.
        tokens: Its tokens, or `None` if it has no column of them.
        changed: False if the dataset already had every input row, so that nothing was written.
        added: The rows that this pack added.
        resumed: How many of those an interrupted run had already written.
        reject_kinds: This pack's rejects, counted by kind.
        warnings: This pack's warnings.
        seconds: How long it took.
        tasks: After `plan_only`, the number of tasks.
        tasks_left: The numbers of those that are not done.
    """

    path: str
    rows: int
    rejected: int
    shards: int
    bytes: int
    splits: dict[str, int]
    dataset_hash: str
    changed: bool
    added: int
    resumed: int
    reject_kinds: dict[str, int]
    warnings: list[str]
    seconds: float
    _text: str = field(repr=False, compare=False)
    tokens: int | None = None
    tasks: int = 0
    tasks_left: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        return self._text


def pack_table(inputs: Any, output: Path, **options: Unpack[TableOptions]) -> PackSummary:
    """Pack rows as they are. After a failure or a kill, the same call resumes.

    Args:
        inputs: A path, a glob, Arrow data, a DataFrame, a dataset or an iterable of dicts; a list
            of these; or a mapping from splits to these.
        output: The dataset's folder.
        executor: `"ray"` or a `concurrent.futures.Executor` to run the tasks on. Default: this
            process.
        **options: The flags of `shardsmith pack table`, as keywords.
    """
    return _pack("table", inputs, output, dict(options))


def pack_images(inputs: Any, output: Path, **options: Unpack[ImageOptions]) -> PackSummary:
    """Pack rows with their images, adding `image`, `md5`, `width`, `height` and more.

    Args:
        inputs: As for `pack_table`; also folders of images, WebDataset tars and PIL images.
        output: The dataset's folder.
        **options: Those of `pack_table`, and the flags of `shardsmith pack images`.
    """
    return _pack("images", inputs, output, dict(options))


def pack_text(
    inputs: Any, output: Path, tokenizer: Any, **options: Unpack[TextOptions]
) -> PackSummary:
    """Tokenize and pack text or chats, adding `tokens`, `token_count`, `split` and `id`.

    Args:
        inputs: As for `pack_table`; also plain text files.
        output: The dataset's folder.
        tokenizer: A `Tokenizer`, or anything that one can be made from, such as a model's folder.
        **options: Those of `pack_table`, and the flags of `shardsmith pack text`.
    """
    rest: dict[str, Any] = dict(options)
    own = {n: rest.pop(n, None) for n in ("pattern", "bos_token", "eos_token", "parse_special")}
    if not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer(tokenizer, **own)
    elif name := next((name for name, value in own.items() if value), None):
        raise UsageError(f"{name} is among the options that are set when a Tokenizer is made")
    convert: Converter = to_split_inputs
    if column := rest.get("messages_column"):
        convert = partial(to_chat_inputs, column=column)
    files = files_of_object(tokenizer) if column or rest.get("append") else {}
    lend_python()
    return _pack("text", inputs, output, rest, convert, tokenizer=tokenizer, **files)


def pack_arrays(inputs: Any, output: Path, **options: Unpack[ArrayOptions]) -> PackSummary:
    """Pack N-dimensional arrays, adding `array`, `shape`, `dtype` and `id`.

    Args:
        inputs: As for `pack_table`; also array files and their folders, arrays, a mapping from ids
            to arrays, or an xarray Dataset.
        output: The dataset's folder.
        **options: Those of `pack_table`, and the flags of `shardsmith pack arrays`.
    """
    rest: dict[str, Any] = dict(options)
    layout = make_layout(**{name: rest.pop(name, None) for name in LAYOUT_OPTIONS})
    named = rest.get("array_column") or []
    columns = rest["array_column"] = [named] if isinstance(named, str) else list(named)
    convert = partial(to_array_inputs, columns=columns)
    return _pack("arrays", inputs, output, rest, convert, layout=layout)


def pack_cgns(inputs: Any, output: Path, **options: Unpack[CgnsOptions]) -> PackSummary:
    """Pack simulations as the column `sample`, storing each distinct array once.

    Args:
        inputs: CGNS or VTK files and their folders, PLAID datasets, tables of paths, or an iterable
            of samples; or a mapping from splits to these. A sample is a mapping from times to
            CGNS/Python trees, an iterator of such pairs, a PLAID `Sample`, or a dict with one of
            these as `"sample"`.
        output: The dataset's folder.
        **options: Those of `pack_table`, and the flags of `shardsmith pack cgns`.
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
    """Do one worker's tasks of a pack that was planned with `plan_only=True`.

    Args:
        output: The dataset's folder.
        worker: This worker's number, counted from 0.
        workers: The number of workers.
        threads: The most threads to use. Default: one for each core.
        redo_rejects: Also repeat the tasks that rejected rows.
        tokenizer: Needed only if the planned tokenizer did not come from a file.
        views: The views among the inputs. Needed only if one has a function or a table in memory.
        quiet: Show no progress bar.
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
    """Publish a planned pack. It raises `ConflictError` while any task is not done.

    Args:
        output: The dataset's folder.
        max_rejects: A number of rows, or a text such as `"5%"`. Default: the plan's.
        tokenizer: As for `run`.
        views: As for `run`.
        quiet: Show no progress bar.
    """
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
