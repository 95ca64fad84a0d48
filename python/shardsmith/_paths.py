"""Paths and URLs as the engine takes them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from . import _core
from ._errors import UsageError

Path = str | os.PathLike[str]


class _NotAPath(UsageError, TypeError):
    """The first release raised TypeError."""


def encoded(path: Path) -> bytes:
    if hasattr(path, "column_names"):
        raise _NotAPath("this takes the path of a dataset, such as 'photos', not an open dataset")
    return os.fsencode(path)


def encoded_paths(path: Path | Iterable[Path]) -> list[bytes]:
    is_one = isinstance(path, str | bytes | os.PathLike) or hasattr(path, "column_names")
    paths: Any = [path] if is_one else path
    return [encoded(one) for one in paths]


def pinned(path: bytes) -> bytes:
    """A path on the Hub gets the commit that its branch is at."""
    return _core.pinned(path) if b"://" in path else path


def absolute(source: str | bytes | os.PathLike[Any]) -> bytes:
    """For another process, which may have another working folder, and may start much later."""
    path = os.fsencode(source)
    return pinned(path) if b"://" in path else os.path.join(os.getcwdb(), path)


def at_hub_revision(path: bytes, revision: str) -> bytes:
    found = re.fullmatch(rb"(hf://datasets/[^/@]+/[^/@]+)(/.*)?", path, re.DOTALL)
    if found is None:
        raise UsageError(
            "revision is a number from `history`, or a branch, tag or commit for a path "
            "hf://datasets/OWNER/NAME that has no @REVISION"
        )
    return found[1] + b"@" + quote(revision, safe="").encode() + (found[2] or b"")
