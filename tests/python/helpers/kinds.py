"""Small inputs for every kind of pack."""

from pathlib import Path

import numpy as np
import shardsmith as ss
from support import picture, write
from tokenizers_for_tests import write_sentencepiece
from trees import run_of, save, step


def pack_text(inputs, output, **options):
    if not Path("t.model").exists():
        write_sentencepiece()
    return ss.pack_text(inputs, output, "t.model", **options)


# For each kind: its pack, how to write a file, and how to make a row in Python.
KINDS = {
    "table": (
        ss.pack_table,
        lambda path, n: write(f"{path}.csv", f"id\n{n}\n"),
        lambda n: {"id": n},
    ),
    "text": (pack_text, lambda path, n: write(f"{path}.txt", f"t{n}"), lambda n: {"text": f"t{n}"}),
    "images": (
        ss.pack_images,
        lambda path, n: write(f"{path}.jpg", picture(n)),
        lambda n: {"image": picture(n)},
    ),
    "arrays": (
        ss.pack_arrays,
        lambda path, n: np.save(write(f"{path}.npy", b""), np.full(3, n)),
        lambda n: np.full(3, n),
    ),
    "cgns": (ss.pack_cgns, lambda path, n: save(f"{path}.cgns", step(n)), run_of),
}
