"""A folder whose every change is seen, may be failed, and may be lost when the power goes.

The model is the least that file systems promise. A file's contents last once it is synced. A name
that is made, moved or removed lasts once its folder is synced; until then any of those changes may
last without the others. A move is atomic. A failed sync loses the contents for good, as on Linux.
"""

import ctypes
import errno
import itertools
import os
import sys
import threading
import traceback
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

SHORT = -1
# For a call that never reached the disk, as if the process had been killed.
NOT_MADE = errno.EROFS
_Watcher = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_char_p] * 3, ctypes.c_uint64)


class Call(NamedTuple):
    name: str
    path: str
    target: str
    site: object


class Change(NamedTuple):
    """`old` and `new` are each a folder and a name in it, or None."""

    node: int
    old: tuple | None
    new: tuple | None


class Sync(NamedTuple):
    node: int
    site: object
    contents: bytes | None


def _apply(names, change):
    if change.old and names.get(change.old) == change.node:
        del names[change.old]
    if change.new:
        names[change.new] = change.node


class Disk:
    """All that is in the folder at first has been synced.

    Folders with the names in `mounts` act as other disks: no file can be moved in or out.
    """

    def __init__(self, folder, mounts=()):
        self._mounts = set(mounts)
        self.folder = str(Path(folder).resolve())
        self.calls = []
        self._events = []
        # Before each call: how many events there were, and what the changed files held.
        self._moments = []
        self._numbers = itertools.count(1)
        self._names, self._first_contents = {}, {}
        self._folders, self._changed, self._lost = {0}, {}, set()
        for path in sorted(Path(self.folder).rglob("*")):
            node = self._names[self._place(str(path))] = next(self._numbers)
            if path.is_dir():
                self._folders.add(node)
            else:
                self._first_contents[node] = path.read_bytes()
        self._first_names = dict(self._names)

    @contextmanager
    def watched(self, decide=lambda number, call: 0):
        """`decide` returns 0, an errno or SHORT for each call, which are counted from 0."""
        numbers, lock = itertools.count(), threading.Lock()

        def watch(name, path, target, site):
            lock.acquire()
            try:
                call = Call(name.decode(), os.fsdecode(path), os.fsdecode(target), _line() or site)
                answer = decide(next(numbers), call) or errno.EXDEV * self._crosses_disks(call)
                self._mark()
                self.calls.append(call)
                self._record(call, answer)
            except BaseException:  # ctypes would swallow it.
                traceback.print_exc()
                os._exit(3)
            lock.release()
            return answer

        library, watcher = ctypes.CDLL(os.environ["LD_PRELOAD"]), _Watcher(watch)
        library.watch(os.fsencode(self.folder), watcher)
        try:
            yield
        finally:
            library.watch(b"", None)

    def close(self):
        self._mark()
        for descriptor in self._changed.values():
            os.close(descriptor)

    def sync_sites(self):
        return {event.site for event in self._events if isinstance(event, Sync)}

    def after_power_loss(self, moment, without=None):
        """What the folder may hold, as sorted paths with contents, if the power went before a call.

        The last moment, len(calls), comes after them all. Syncs at the site `without` do nothing.
        """
        count, live = self._moments[moment]
        changes, pending, synced = [], [], dict(self._first_contents)
        for event in self._events[:count]:
            if isinstance(event, Change):
                pending.append(len(changes))
                changes.append(event)
            elif event.site != without and event.contents is not None:
                synced[event.node] = event.contents
            elif event.site != without:
                pending = [
                    i for i in pending if (changes[i].new or changes[i].old)[0] != event.node
                ]
        every = frozenset(pending)
        unsynced = {node: data for node, data in live.items() if synced.get(node) != data}
        zeros = {node: bytes(len(data)) for node, data in unsynced.items()}
        choices = [(every, {}), (frozenset(), {}), (frozenset(), unsynced)]
        choices += [(lost, zeros) for i in pending for lost in (frozenset([i]), every - {i})]
        for lost, contents in [*choices, (frozenset(), zeros)]:
            names = dict(self._first_names)
            for i, change in enumerate(changes):
                if i not in lost:
                    _apply(names, change)
            yield tuple(sorted(self._walk(names, synced | contents, 0, "")))

    def _walk(self, names, contents, folder, path):
        for (parent, name), node in names.items():
            if parent == folder and node in self._folders:
                yield f"{path}{name}/", b""
                yield from self._walk(names, contents, node, f"{path}{name}/")
            elif parent == folder:
                yield path + name, contents.get(node, b"")

    def _crosses_disks(self, call):
        old, new = (self._mounts.intersection(p.split("/")) for p in (call.path, call.target))
        return call.name == "rename" and old != new

    def _place(self, path):
        folder, name = os.path.split(path.rstrip("/"))
        return self._node(folder), name

    def _node(self, path):
        return 0 if path.rstrip("/") == self.folder else self._names.get(self._place(path))

    def _read(self, node):
        return os.pread(self._changed[node], 1 << 24, 0)

    def _mark(self):
        self._moments.append(
            (len(self._events), {node: self._read(node) for node in self._changed})
        )

    def _change(self, *parts):
        self._events.append(change := Change(*parts))
        _apply(self._names, change)

    def _record(self, call, answer):
        node = self._node(call.path)
        if answer > 0:
            if call.name == "sync" and node in self._changed and answer != NOT_MADE:
                self._lost.add(node)
        elif call.name in ("create", "mkdir") and node is None:
            node = next(self._numbers)
            self._folders |= {node} if call.name == "mkdir" else set()
            self._change(node, None, self._place(call.path))
        elif node is None:
            return
        elif call.name in ("write", "truncate") and node not in self._changed:
            self._changed[node] = os.open(call.path, os.O_RDONLY)
        elif call.name == "sync" and node in self._folders:
            self._events.append(Sync(node, call.site, None))
        elif call.name == "sync" and node in self._changed and node not in self._lost:
            self._events.append(Sync(node, call.site, self._read(node)))
        elif call.name == "rename":
            self._change(node, self._place(call.path), self._place(call.target))
        elif call.name == "remove" and all(folder != node for folder, _ in self._names):
            self._change(node, self._place(call.path), None)


def _line():
    """For a sync that the Python package makes, the line that asked for it."""
    frame = sys._getframe(1).f_back
    return f"line {frame.f_back.f_lineno}" if frame and frame.f_code.co_name == "_sync" else None
