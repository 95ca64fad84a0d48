"""A small input for each recipe, which makes seven tasks or more."""

from pathlib import Path

import numpy as np
from support import image_list, jsonl_text, write
from tokenizers_for_tests import write_sentencepiece
from trees import save, step

RECIPES = ["table", "images", "text", "arrays", "cgns"]


def write_input(recipe):
    """Returns the arguments of `pack`, without the output."""
    Path("in").mkdir()
    if recipe == "images":
        image_list(30, "in/list.csv", missing=[11])
        return ["images", "in/list.csv", "--shard-rows", "4", "--max-rejects", "1", "--test", "0.3"]
    if recipe == "text":
        write_sentencepiece("in/tokenizer.model")
        write("in/a.jsonl", jsonl_text({"text": f"the text {i}"} for i in range(40)))
        return [
            "text",
            "in/a.jsonl",
            "--tokenizer",
            "in/tokenizer.model",
            "--eos",
            "--shard-rows",
            "5",
        ]
    for i in range(8):
        if recipe == "table":
            write(
                f"in/{i}.jsonl", jsonl_text({"n": k + i // 6 / 2, "s": "x" * k} for k in range(7))
            )
        elif recipe == "arrays":
            np.save(f"in/{i}.npy", np.full((5, 6), i % 3))
        else:
            save(f"in/{i}.cgns", step(i, mesh=i % 2))
    return [recipe, "in", "--shard-rows", "5" if recipe == "table" else "1"]
