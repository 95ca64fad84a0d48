"""The messages on descriptor 3, each after its length. All but the texts and the lines are JSON.

    here                                      the engine
    an empty greeting                    ->
                                         <-   templates, variables, tokens and the day
    {"warnings": [...]} or {"error": ..} ->
                                         <-   a line of JSON for each chat          } again
    {"chats": [...], "tallies": {...}}   ->                                         } and
    the chats' texts, end to end         ->                                         } again

A chat is [its bytes, the edges of the assistant's parts, quotes] as in tokenizer/markup.h, or
[a kind of reject, the reason].
"""

from __future__ import annotations

import gc
import json
import resource
import signal
import socket
import struct
from collections import Counter
from contextlib import suppress
from io import BufferedRWPair
from pathlib import Path
from typing import Any

from .errors import Rejected, Unusable
from .renderer import Renderer

PROTOCOL = 1
MOST_SECONDS = 20
MOST_BYTES = 2 << 30
_LENGTH = struct.Struct("=Q")


def _send(engine: BufferedRWPair, *messages: bytes) -> None:
    for message in messages:
        engine.write(_LENGTH.pack(len(message)))
        engine.write(message)
    engine.flush()


def _receive(engine: BufferedRWPair) -> bytes:
    (length,) = _LENGTH.unpack(engine.read(_LENGTH.size))
    return engine.read(length)


def _to_json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _limit_memory() -> None:
    with suppress(OSError, ValueError):
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + MOST_BYTES, held + MOST_BYTES))


def _limit_time() -> None:
    """The signal ends the process, even within one long operation of Python's."""
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)


def _in_bytes(text: str, places: list[int]) -> list[int]:
    result = []
    done = count = 0
    for place in places:
        count += len(text[done:place].encode()) - len(text[place:done].encode())
        done = place
        result.append(count)
    return result


def _answer(renderer: Renderer, lines: bytes) -> tuple[bytes, bytes]:
    chats: list[Any] = []
    texts = []
    tallies: Counter[str] = Counter()
    for line in lines.split(b"\n")[:-1]:
        _limit_time()
        try:
            text, edges, quotes, remarks = renderer.render(line.decode())
            texts.append(text.encode())
        except Rejected as error:
            chats.append((error.kind, str(error)[:500]))
        except UnicodeError:
            chats.append(("malformed", "its text is not UTF-8 or has a lone surrogate"))
        else:
            if not text.isascii():
                edges, quotes = _in_bytes(text, edges), _in_bytes(text, quotes)
            chats.append((len(texts[-1]), edges, quotes))
            if remarks:
                tallies.update(remarks)
    return _to_json({"chats": chats, "tallies": tallies}), b"".join(texts)


def main() -> None:
    engine = socket.socket(fileno=3).makefile("rwb")
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    _limit_memory()
    # These mean that the engine is gone, or that it is to report a template that runs away.
    with suppress(ConnectionError, struct.error, MemoryError):
        _send(engine, b"")
        setup = json.loads(_receive(engine))
        _limit_time()
        try:
            if setup["protocol"] != PROTOCOL:
                raise Unusable("the Python package is of another version than this shardsmith")
            renderer = Renderer(setup)
        except Unusable as error:
            _send(engine, _to_json({"error": str(error)}))
            return
        _send(engine, _to_json({"warnings": renderer.warnings}))
        gc.freeze()
        while True:
            _send(engine, *_answer(renderer, _receive(engine)))
