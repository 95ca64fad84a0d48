"""Writing a dataset in another tool's layout."""

from __future__ import annotations

import os

from . import _core
from ._dataset import Path


def export_megatron(
    dataset: Path, output: Path, *, split: str | None = None, quiet: bool = False
) -> list[str]:
    """Write `<split>_text_document.bin` and `.idx` into the folder, and return their paths."""
    written = _core.export_megatron(os.fsencode(dataset), os.fsencode(output), split, quiet)
    return [os.fsdecode(path) for path in written]
