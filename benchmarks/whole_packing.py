"""How long it takes to plan whole packing for 10 million examples, and how full the windows are."""

import shutil
import statistics
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shardsmith as ss
from harness import (
    arguments,
    bring_into_cache,
    describe_machine,
    duration,
    evict,
    in_child,
    markdown_table,
    print_targets,
    publish,
    verdict,
)

FILES, FILE_ROWS, GROUP_ROWS = 10, 1_000_000, 10_000
CONTEXTS = (2048, 8192, 131_072)
LENGTHS = np.random.default_rng(0).lognormal(np.log(400), 0.8, FILE_ROWS).astype(np.int32) + 1


def write(folder: Path) -> None:
    """One file, and copies of it. A plan reads no ids, so they are all the same."""
    folder.mkdir(parents=True)
    schema = pa.schema({"input_ids": pa.list_(pa.uint16())})
    with pq.ParquetWriter(folder / "0.parquet", schema) as writer:
        for lengths in LENGTHS.reshape(-1, GROUP_ROWS):
            ends = np.r_[0, lengths].cumsum(dtype=np.int32)
            lists = pa.ListArray.from_arrays(ends, np.ones(ends[-1], np.uint16))
            writer.write_table(pa.table([lists], schema))
    for number in range(1, FILES):
        shutil.copy(folder / "0.parquet", folder / f"{number}.parquet")


def plan(folder: Path, context: int) -> tuple[float, int]:
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    loader = ss.Loader(ss.open(folder), 1, context=context, packing="whole", overlong="cut")
    seconds = time.perf_counter() - start
    if loader.overlong != FILES * np.count_nonzero(context < LENGTHS):
        sys.exit("the examples that are too long were miscounted")
    for step in range(100):
        if np.minimum(LENGTHS[np.array(loader.rows_of(step)) % FILE_ROWS], context).sum() > context:
            sys.exit("a window is too full")
    return seconds, len(loader)


def main() -> None:
    options = arguments(__doc__).parse_args()
    folder = options.work.resolve() / "whole-packing"
    shutil.rmtree(folder, ignore_errors=True)
    in_child(partial(write, folder))
    rows, times, shares = [], [], []
    for context in CONTEXTS:
        for prepare in (bring_into_cache, evict):
            runs = []
            for _ in range(5):
                prepare(folder)
                seconds, windows = in_child(partial(plan, folder, context))
                runs.append(seconds)
            times.append(statistics.median(runs))
        shares.append(FILES * int(np.minimum(LENGTHS, context).sum()) / (windows * context))
        rows.append([f"{context:,}", *map(duration, times[-2:]), f"{shares[-1]:.3%}"])
    shutil.rmtree(folder)
    header = ["Context", "Planning, warm", "Planning, cold", "Positions with tokens"]
    table = markdown_table(header, rows)
    text = f"{FILES * FILE_ROWS:,} examples. {describe_machine(['pyarrow'])}\n\n{table}"
    publish(options.report, "whole-packing", text)
    targets = [
        verdict("Slowest plan", duration(max(times)), "5 s", max(times) < 5),
        verdict("Emptiest windows", f"{min(shares):.1%}", "98%", min(shares) >= 0.98),
    ]
    print_targets(targets)


if __name__ == "__main__":
    main()
