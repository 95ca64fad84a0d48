"""100 billion rows on disk, as hard links to a few real shards. See docs/performance.md."""

import itertools
import json
import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import shardsmith as ss
import xxhash
from harness import (
    arguments,
    describe_machine,
    duration,
    markdown_table,
    median_seconds,
    peak_private_bytes,
    print_targets,
    publish,
    seconds_of,
    verdict,
)

SHARDS = 100_000
SHARD_ROWS = 1_000_000
REAL_SHARDS = 7
# An odd multiplier scatters the values, so that they do not compress away.
SCATTER = 0x9E3779B97F4A7C15


def values_at(rows: np.ndarray) -> np.ndarray:
    return (rows % (REAL_SHARDS * SHARD_ROWS)).astype(np.uint64) * np.uint64(SCATTER)


def make_dataset(folder: Path, format: str) -> None:
    """Packs the real shards, and then extends the manifest as docs/format.md describes it."""
    shutil.rmtree(folder, ignore_errors=True)
    table = pa.table({"value": values_at(np.arange(REAL_SHARDS * SHARD_ROWS))})
    ss.pack_table(table, folder, format=format, shard_rows=SHARD_ROWS, quiet=True)
    shutil.rmtree(folder / ".shardsmith")
    manifest = json.loads((folder / "manifest.json").read_text())
    shards = manifest["shards"]
    for number in range(REAL_SHARDS, SHARDS):
        real = shards[number % REAL_SHARDS]
        shards.append(real | {"path": f"train/{number:05}.{format}"})
        os.link(folder / real["path"], folder / shards[-1]["path"])
    lines = [manifest["schema"], *(f"train {s['rows']} {s['checksum']}" for s in shards), ""]
    manifest |= {
        "dataset_hash": xxhash.xxh3_128_hexdigest("\n".join(lines).encode()),
        "rows": SHARDS * SHARD_ROWS,
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))


def read(folder: Path) -> None:
    start = time.perf_counter()
    dataset = ss.open(folder)
    opening = time.perf_counter() - start
    rng = np.random.default_rng(0)
    keys = (rng.integers(0, len(dataset), 1024) for _ in itertools.count())
    # Enough to fill the cache of open shards twice over.
    for rows in itertools.islice(keys, 40):
        if not np.array_equal(dataset.with_format("numpy")[rows]["value"], values_at(rows)):
            sys.exit("A take gave the wrong rows.")
    (folder / "times.json").write_text(json.dumps([opening, median_seconds(dataset.take, keys)]))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--read", action="store_true", help="be the process that is measured")
    options = parser.parse_args()
    if options.read:
        read(options.work)
        return
    rows = []
    folder = options.work.resolve() / "many-shards"
    for format in ("arrow", "parquet"):
        make_dataset(folder, format)
        command = [sys.executable, Path(__file__).resolve(), "--read", "--work", folder]
        memory = peak_private_bytes(command, folder)
        runs = []
        for _ in range(3):
            seconds_of(command, folder)
            runs.append(json.loads((folder / "times.json").read_text()))
        times = np.median(runs, axis=0)
        shown = f"{memory / 1e6:.0f} MB"
        rows.append([format, *map(duration, times), shown])
        print_targets([verdict(f"Memory with {format}", shown, "under 300 MB", memory < 300e6)])
    shutil.rmtree(folder)
    header = ["Shards", "Open", "1,024 random rows", "Peak private memory"]
    publish(
        options.report,
        "many-shards",
        f"{describe_machine(['pyarrow'])}\n\n{markdown_table(header, rows)}",
    )


if __name__ == "__main__":
    main()
