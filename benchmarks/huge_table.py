"""100 billion rows in memory, beside Hugging Face `datasets`. See docs/performance.md."""

import gc
import itertools
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import datasets
import numpy as np
import pyarrow as pa
import shardsmith as ss
from harness import (
    arguments,
    describe_machine,
    duration,
    markdown_table,
    median_seconds,
    print_targets,
    publish,
)

CHUNK_ROWS = 10_000


def make_table(chunks: int, even: bool) -> pa.Table:
    if even:
        return pa.table(
            {"col": pa.chunked_array([pa.array(np.zeros(CHUNK_ROWS, np.int64))] * chunks)}
        )
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 2 * CHUNK_ROWS, 1000)
    kinds = [pa.array(np.arange(length) + number * 10**6) for number, length in enumerate(lengths)]
    return pa.table(
        {"col": pa.chunked_array([kinds[i] for i in rng.integers(0, len(kinds), chunks).tolist()])}
    )


def measure(chunks: int, even: bool) -> list[list[str]]:
    table = make_table(chunks, even)
    rows = table.num_rows
    # Collections would walk the millions of objects that `datasets` makes, and slow it down.
    gc.disable()
    makings = []
    for _ in range(3):
        ours = theirs = None
        gc.collect()
        start = time.perf_counter()
        ours = ss.from_arrow(table)
        middle = time.perf_counter()
        theirs = datasets.Dataset(table, fingerprint="huge")
        makings.append((middle - start, time.perf_counter() - middle))
    times = {"Make the dataset": (*np.median(makings, axis=0), 5)}

    rng = np.random.default_rng(1)
    cases = {
        "First row": (itertools.repeat(0), 20),
        "Last row": (itertools.repeat(-1), 20),
        "1,024 consecutive rows": (itertools.repeat(range(rows // 2, rows // 2 + 1024)), 12),
        "1,024 random rows": (
            (rng.integers(0, rows, 1024).tolist() for _ in itertools.count()),
            50,
        ),
    }
    for name, (keys, target) in cases.items():
        if any(ours[key] != theirs[key] for key in itertools.islice(keys, 5)):
            sys.exit(f"{name}: the results differ.")
        # The two take turns, so that a slow moment of the machine falls on both.
        turns = [
            [median_seconds(side.__getitem__, keys, 0.1) for side in (ours, theirs)]
            for _ in range(11)
        ]
        times[name] = (*np.median(turns, axis=0), target)
    return [
        [
            name,
            duration(mine),
            duration(peer),
            f"{peer / mine:.1f}×",
            f"{target}×",
            "yes" if peer / mine >= target else "no",
        ]
        for name, (mine, peer, target) in times.items()
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--chunks", type=int, default=10_000_000)
    options = parser.parse_args()
    parts = [f"{options.chunks:,} chunks. {describe_machine(['pyarrow', 'datasets'])}"]
    for title, even in (("Equal chunks of zeros", True), ("Uneven chunks, distinct values", False)):
        # A process for each gives the memory back at once.
        with ProcessPoolExecutor(1) as pool:
            rows = pool.submit(measure, options.chunks, even).result()
        header = [title, "shardsmith", "`datasets`", "Ratio"]
        parts.append(markdown_table(header, [row[:4] for row in rows]))
        print_targets([[row[0], *row[3:]] for row in rows])
    publish(options.report, "huge-table", "\n\n".join(parts))


if __name__ == "__main__":
    main()
