"""Loaders' batches as plain lists, and the windows that a stream of tokens should give."""

from itertools import islice

import numpy as np
import pyarrow as pa
import shardsmith as ss


def numbers(count):
    return ss.from_arrow(pa.table({"n": np.arange(count)}))


def ranks(dataset, world, batch_size, **options):
    return [
        ss.Loader(dataset, batch_size, rank=i, world_size=world, **options) for i in range(world)
    ]


def global_batches(loaders, count=None):
    steps = islice(zip(*loaders, strict=True), count)
    return [[n for batch in step for n in batch["n"].tolist()] for step in steps]


def flat(batches):
    return [n for batch in batches for n in batch]


def expected_windows(documents, context):
    """Token by token, as the manual describes them."""
    stream = [(t, i == len(d) - 1) for d in documents if d for i, t in enumerate(d)]
    windows = []
    for start in range(0, len(stream) - context, context):
        tokens, ends = zip(*stream[start : start + context + 1], strict=True)
        positions = [0]
        for end in ends[:-2]:
            positions.append(0 if end else positions[-1] + 1)
        ends = [int(end) for end in ends[:-1]]
        windows.append(
            {
                "input_ids": list(tokens[:-1]),
                "labels": list(tokens[1:]),
                "position_ids": positions,
                "document_boundaries": ends,
                "loss_mask": [1.0 - end for end in ends],
            }
        )
    return windows


def windows(dataset, context, **options):
    loader = ss.Loader(dataset, 7, context=context, format="arrow", **options)
    return [row for batch in loader for row in batch.to_pylist()]
