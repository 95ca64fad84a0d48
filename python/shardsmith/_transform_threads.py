"""The threads that run a loader's transform."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

_Call = tuple[Future[Any], Callable[[], Any]]


class TransformThreads:
    """Unlike ThreadPoolExecutor, it works after the main thread has returned, and with no thread.

    The threads are daemons, so that a pass left open does not keep the program alive. `close` waits
    for them, and is also called at exit, before Python would end them in the middle of a call.
    """

    def __init__(self, count: int) -> None:
        self._count = count
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self.close = weakref.finalize(self, _join, self._calls, self._threads)

    def submit(self, function: Callable[[], Any]) -> Future[Any]:
        if len(self._threads) < self._count and self.close.alive:
            name = f"shardsmith-transform_{len(self._threads)}"
            thread = threading.Thread(target=_serve, args=[self._calls], name=name, daemon=True)
            with suppress(RuntimeError):  # No more threads can be started.
                thread.start()
                self._threads.append(thread)
        future: Future[Any] = Future()
        if self._threads and self.close.alive:
            self._calls.put((future, function))
        else:
            _run(future, function, Exception)
        return future


def _run(future: Future[Any], function: Callable[[], Any], caught: type[BaseException]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except caught as error:
            future.set_exception(error)


def _serve(calls: SimpleQueue[_Call | None]) -> None:
    while call := calls.get():
        _run(*call, BaseException)
        del call  # It holds a batch.


def _join(calls: SimpleQueue[_Call | None], threads: list[threading.Thread]) -> None:
    for _ in threads:
        calls.put(None)
    for thread in threads:
        if thread is not threading.current_thread():  # The garbage collector may close a pass.
            thread.join()
