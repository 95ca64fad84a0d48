"""Running the tasks of a planned pack, or of an edit, in other processes."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol

from . import _core
from ._chats import lend_python
from ._dataset import Dataset
from ._errors import ConflictError, Error, StorageError, UsageError
from ._tokenizer import Tokenizer

_TRIES = 4
# Some executors make a job of each call.
_MOST_CALLS = 4096
_open_plan = threading.local()

Summary = dict[str, Any]


class _Plan(_core.PlannedPack):
    # The engine only borrows a tokenizer that is a Python object.
    tokenizer: Any


def open_plan(
    folder: bytes, tokenizer: Any = None, views: Sequence[Dataset] = (), **options: Any
) -> _core.PlannedPack:
    if tokenizer is not None and not isinstance(tokenizer, Tokenizer):
        tokenizer = Tokenizer(tokenizer)
    lend_python()
    given = {"threads": 0, "redo_rejects": False, "max_rejects": None, "quiet": True} | options
    plan = _Plan(
        folder, tokenizer and tokenizer._native, **given, views=[view._rows for view in views]
    )
    plan.tokenizer = tokenizer
    return plan


class Work(Protocol):
    """What a worker is sent. A call with some tasks returns their summary."""

    @property
    def threads(self) -> int: ...
    def __call__(self, tasks: list[int]) -> Summary: ...


@dataclass(frozen=True)
class PackWork:
    folder: bytes
    plan: str
    threads: int
    tokenizer: Tokenizer | None
    views: list[Dataset]
    """Empty if the plan itself tells how to make them."""

    def __call__(self, tasks: list[int]) -> Summary:
        # A worker keeps its place in the inputs from one call to the next.
        key = self.folder, self.plan, self.threads, os.getpid()
        if getattr(_open_plan, "key", None) != key or not _open_plan.pack.is_current():
            _open_plan.pack = open_plan(
                self.folder, self.tokenizer, self.views, threads=self.threads
            )
            _open_plan.key = key
        if _open_plan.pack.id() not in (self.plan, ""):
            raise ConflictError(f"the plan in {os.fsdecode(self.folder)} was replaced")
        summary: Summary = json.loads(_open_plan.pack.run(tasks).to_json())
        return summary


def check_executor(executor: Any) -> None:
    if executor != "ray" and not hasattr(executor, "submit"):
        raise UsageError("executor is 'ray' or a concurrent.futures.Executor")


def _calls(tasks: list[int], workers: int) -> Iterator[list[int]]:
    """Within a call, a task's sync overlaps the next task. Calls shrink, to end together."""
    least, start = -(-len(tasks) // _MOST_CALLS), 0
    while start < len(tasks):
        size = max(min(-(-(len(tasks) - start) // (2 * workers)), 4), least)
        yield tasks[start : start + size]
        start += size


def _ray_workers(work: Work) -> int:
    from .ray import _import_ray

    ray = _import_ray()
    cores = ray.cluster_resources().get("CPU", 0) if ray.is_initialized() else os.cpu_count()
    return max(int(cores or 0) // work.threads, 1)


def run_everywhere(executor: Any, work: Work, tasks: list[int], quiet: bool) -> list[str]:
    """Returns the workers' warnings."""
    calls = list(_calls(tasks, _ray_workers(work) if executor == "ray" else len(tasks)))
    results = _on_ray(work, calls) if executor == "ray" else _on_executor(executor, work, calls)
    warnings: dict[str, None] = {}

    def progress() -> Iterator[tuple[int, int, int, float]]:
        rows = rejected = stored = 0
        for done, result in enumerate(results, 1):
            warnings.update(dict.fromkeys(result["warnings"]))
            rows += result["rows"]
            rejected += result["rejected"]
            stored += result["bytes"]
            yield rows, rejected, stored, done / len(calls)

    _core.show_progress(progress(), quiet)
    return list(warnings)


def _on_ray(work: Work, calls: list[list[int]]) -> Iterator[Summary]:
    from .ray import _import_ray

    ray = _import_ray()
    options = {"num_cpus": work.threads, "max_retries": _TRIES, "retry_exceptions": [StorageError]}
    remote = ray.remote(**options)(_call)
    shared = ray.put(work)
    waiting = [remote.remote(shared, tasks) for tasks in calls]
    try:
        while waiting:
            [ready], waiting = ray.wait(waiting)
            yield ray.get(ready)
    except ray.exceptions.RayTaskError as error:
        raise (error.cause if isinstance(error.cause, Error) else error) from None
    finally:
        for call in waiting:
            ray.cancel(call)


def _call(work: Work, tasks: list[int]) -> Summary:
    return work(tasks)


def _on_executor(executor: Executor, work: Work, calls: list[list[int]]) -> Iterator[Summary]:
    waiting = {executor.submit(_call, work, tasks): (tasks, 1) for tasks in calls}
    try:
        while waiting:
            future = next(iter(waiting))
            if isinstance(future, Future):  # Those of other libraries are waited for in turn.
                future = wait(waiting, return_when=FIRST_COMPLETED).done.pop()
            tasks, tries = waiting.pop(future)
            try:
                result = future.result()
            except Exception as error:
                is_final = isinstance(error, Error | BrokenExecutor) and not isinstance(
                    error, StorageError
                )
                if is_final or tries == _TRIES:
                    raise
                waiting[executor.submit(_call, work, tasks)] = tasks, tries + 1
            else:
                yield result
    finally:
        for future in waiting:
            future.cancel()
