"""How soon windows come from 2 billion tokens that `pack text` did not make."""

import itertools
import os
import shutil
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
import pyarrow.parquet as pq
import shardsmith as ss
from cold_reads import BATCH, CONTEXT, zipf_tokens
from harness import (
    arguments,
    bring_into_cache,
    describe_machine,
    duration,
    evict,
    in_child,
    markdown_table,
    publish,
)

FILE_ROWS = 64_000


def write(folder: Path, files: int) -> int:
    """One file with pyarrow's defaults and row groups of 1,000, and copies of it."""
    lengths = np.random.default_rng(0).exponential(1000, FILE_ROWS).astype(int)
    ends = np.r_[0, lengths].cumsum(dtype=np.int32)
    lists = pa.ListArray.from_arrays(ends, zipf_tokens(ends[-1], 0).astype(np.int32))
    (folder / "hub").mkdir(parents=True)
    pq.write_table(pa.table({"input_ids": lists}), folder / "hub/0.parquet", row_group_size=1000)
    for number in range(1, files):
        shutil.copy(folder / "hub/0.parquet", folder / f"hub/{number}.parquet")
    ss.pack_table(folder / "hub", folder / "packed", quiet=True)
    return files * int(ends[-1])


def count_windows(path: Path, batches: int = 0, cache: Path | None = None, **options: Any) -> int:
    warnings.simplefilter("ignore")
    if cache:
        os.environ["SHARDSMITH_CACHE_DIR"] = str(cache)
    loader = ss.Loader(ss.open(path), 1 if batches == 0 else BATCH, context=CONTEXT, **options)
    for _ in itertools.islice(loader, batches):
        pass
    return len(loader)


def count_with_pyarrow(path: Path) -> int:
    batches = pyarrow.dataset.dataset(path).to_batches()
    return (sum(pc.sum(pc.list_value_length(rows[0])).as_py() for rows in batches) - 1) // CONTEXT


def timed(count: Callable[[], int], windows: int) -> float:
    start = time.perf_counter()
    if count() not in (windows, -(-windows // BATCH)):
        sys.exit("the tokens were miscounted")
    return time.perf_counter() - start


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--files", type=int, default=32)
    options = parser.parse_args()
    folder = options.work.resolve() / "foreign-tokens"
    shutil.rmtree(folder, ignore_errors=True)
    tokens = in_child(partial(write, folder, options.files))
    cached = partial(count_windows, cache=folder / "cache")
    in_child(partial(cached, folder / "hub"))
    rows = []
    for name, part, count in [
        ("Making the loader", "hub", count_windows),
        ("The same, with the lengths in the disk cache", "hub", cached),
        ("pyarrow, counting the tokens", "hub", count_with_pyarrow),
        ("The first 40 batches", "hub", partial(count_windows, batches=40)),
        ('The same, with `pool="512MB"`', "hub", partial(count_windows, batches=40, pool="512MB")),
        ("The same, after `pack table`", "packed", partial(count_windows, batches=40)),
    ]:
        run = partial(timed, partial(count, folder / part), (tokens - 1) // CONTEXT)
        cells = []
        for prepare in (evict, bring_into_cache):
            times = []
            for _ in range(3):
                prepare(folder / part)
                times.append(in_child(run))
            cells.append(duration(statistics.median(times)))
        rows.append([name, *reversed(cells)])
    shutil.rmtree(folder)
    table = markdown_table(["", "From opening, warm", "From opening, cold"], rows)
    text = f"{tokens / 1e9:.2f} billion tokens. {describe_machine(['pyarrow'])}\n\n{table}"
    publish(options.report, "foreign-tokens", text)


if __name__ == "__main__":
    main()
