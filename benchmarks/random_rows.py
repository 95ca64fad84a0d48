"""1,024 random rows, beside Lance, Vortex, pyarrow and `datasets`. See docs/performance.md."""

import itertools
import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import datasets
import lance
import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import shardsmith as ss
import vortex
from harness import (
    arguments,
    bring_into_cache,
    describe_machine,
    duration,
    evict,
    files_in,
    markdown_table,
    median_seconds,
    print_targets,
    publish,
    verdict,
)

TAKEN = 1024
Take = Callable[[np.ndarray], Any]


def make_column(kind: str, rows: int, rng: np.random.Generator) -> pa.Array:
    if kind == "scalar":
        return pa.array(rng.integers(0, 2**40, rows))
    if kind == "blob":
        return pa.array([rng.bytes(100_000) for _ in range(rows)])
    # Words and tokens follow Zipf's law over a vocabulary of 32,000.
    shares = 1 / np.arange(1, 32_001)
    urn = np.repeat(
        rng.permutation(32_000).astype(np.uint16), np.ceil(shares * 100_000).astype(int)
    )
    if kind == "string":
        words = [
            bytes(rng.integers(97, 123, rng.integers(2, 9), np.uint8)).decode() for _ in shares
        ]
        return pa.array(
            [" ".join(words[i] for i in row) for row in rng.choice(urn, (rows, 5)).tolist()]
        )
    ends = np.cumsum([0, *rng.integers(900, 1101, rows)], dtype=np.int32)
    return pa.ListArray.from_arrays(ends, urn[rng.integers(0, len(urn), ends[-1], np.uint32)])


def make_table(kind: str, rows: int) -> pa.Table:
    rng = np.random.default_rng(0)
    step = {"blob": 1000, "tokens": 50_000}.get(kind, rows)
    return pa.table(
        {
            "x": pa.chunked_array(
                make_column(kind, min(step, rows - at), rng) for at in range(0, rows, step)
            )
        }
    )


def open_vortex(path: str) -> Take:
    file = vortex.open(path)

    def take(rows: np.ndarray) -> pa.Table:
        # It takes only ascending rows, and is not charged for restoring the order.
        indices = vortex.array(pa.array(np.sort(rows), pa.uint64()))
        return file.scan(indices=indices).to_arrow().read_all()

    return take


def open_datasets(path: str) -> Take:
    return datasets.load_from_disk(path).with_format("numpy").__getitem__


WRITERS: dict[str, Callable[[pa.Table, str], object]] = {
    "ours.parquet": lambda table, path: ss.pack_table(
        table, path, format="parquet", quiet=True, no_sync=True
    ),
    "ours.arrow": lambda table, path: ss.pack_table(table, path, quiet=True, no_sync=True),
    "default.parquet": pq.write_table,
    "data.lance": lambda table, path: lance.write_dataset(
        table, path, data_storage_version="stable"
    ),
    "data.vortex": vortex.io.write,
    "saved": lambda table, path: datasets.Dataset(table, fingerprint="rows").save_to_disk(path),
}

ARROW = "shardsmith, our Arrow (the default)"
OUR_PARQUET = "shardsmith, our Parquet"
LANCE = "Lance"
VORTEX = "Vortex"
PYARROW = "`pyarrow.dataset`, its own Parquet"
DEFAULT_PARQUET = "shardsmith, pyarrow's Parquet"
OUR_ARROW = "shardsmith, our Arrow, as NumPy"
DATASETS = "`datasets`, as NumPy"
READERS: dict[str, tuple[str, Callable[[str], Take]]] = {
    ARROW: ("ours.arrow", lambda path: ss.open(path).take),
    OUR_PARQUET: ("ours.parquet", lambda path: ss.open(path).take),
    LANCE: ("data.lance", lambda path: lance.dataset(path).take),
    VORTEX: ("data.vortex", open_vortex),
    PYARROW: ("default.parquet", lambda path: pyarrow.dataset.dataset(path).take),
    DEFAULT_PARQUET: ("default.parquet", lambda path: ss.open(path).take),
    OUR_ARROW: ("ours.arrow", lambda path: ss.open(path).with_format("numpy").__getitem__),
    DATASETS: ("saved", open_datasets),
}


@dataclass
class Result:
    warm: float
    cold: float
    bytes: int


def cold_seconds(path: Path, opener: Callable[[str], Take], rows: np.ndarray) -> float:
    evict(path)
    start = time.perf_counter()
    take = opener(str(path))
    result = take(rows)
    seconds = time.perf_counter() - start
    del result, take
    return seconds


def check(name: str, found: Any, expected: list[Any]) -> None:
    values = (
        found["x"].to_pylist()
        if isinstance(found, pa.Table)
        else [np.asarray(v, object).tolist() for v in found["x"]]
    )
    if name == DATASETS and isinstance(expected[0], bytes):
        # NumPy's fixed-width bytes, which `datasets` returns, drop trailing zeros.
        values, expected = ([value.rstrip(b"\0") for value in side] for side in (values, expected))
    if values != expected:
        sys.exit(f"{name} gave the wrong rows.")


def measure(kind: str, rows: int, folder: Path) -> dict[str, Result]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    table = make_table(kind, rows)
    for name, write in WRITERS.items():
        write(table, str(folder / name))
    rng = np.random.default_rng(1)
    keys = (rng.choice(rows, TAKEN, replace=False) for _ in itertools.count())
    checked = next(keys)
    expected = [table["x"][row].as_py() for row in checked]
    del table
    os.sync()

    results = {}
    for name, (file_name, opener) in READERS.items():
        path = folder / file_name
        bring_into_cache(path)
        take = opener(str(path))
        order = np.argsort(checked) if name == VORTEX else range(TAKEN)
        check(name, take(checked), [expected[i] for i in order])
        warm = median_seconds(take, keys, budget=1)
        del take
        colds = [cold_seconds(path, opener, next(keys))]
        colds += [cold_seconds(path, opener, next(keys)) for _ in range(4 if colds[0] < 1 else 2)]
        results[name] = Result(
            warm, statistics.median(colds), sum(file.stat().st_size for file in files_in(path))
        )
        print(f"{kind:7} {duration(warm):>9} {duration(results[name].cold):>9}  {name}", flush=True)
    shutil.rmtree(folder)
    return results


def report(results: dict[str, dict[str, Result]]) -> str:
    def table(title: str, cell: Callable[[Result], str]) -> str:
        return markdown_table(
            [title, *results],
            [[name, *(cell(of[name]) for of in results.values())] for name in READERS],
        )

    verdicts: list[list[str]] = []

    def ratios(
        name: str, ours: str, peer: str, targets: dict[str, float], state: str = "warm"
    ) -> list[str]:
        cells = []
        for kind, of in results.items():
            ratio = getattr(of[peer], state) / getattr(of[ours], state)
            shown = f"{ratio:,.{1 if ratio >= 1 else 2}f}×"
            cells.append(shown)
            if target := targets.get(kind):
                verdicts.append(verdict(f"{name}, {kind}", shown, f"{target}×", ratio >= target))
        return [name, *cells]

    def each(target: float) -> dict[str, float]:
        return dict.fromkeys(results, target)

    sizes = [of[OUR_PARQUET].bytes / of[PYARROW].bytes for of in results.values()]
    pairs = {
        "Our Arrow against Lance": (ARROW, LANCE),
        "Our Arrow against Vortex": (ARROW, VORTEX),
        "Our Arrow against `datasets`": (OUR_ARROW, DATASETS),
        "Our Parquet against Lance": (OUR_PARQUET, LANCE),
        "Our Parquet against Vortex": (OUR_PARQUET, VORTEX),
    }
    cold = [ratios(name, *pair, {}, "cold") for name, pair in pairs.items()]
    targets = [
        ratios("Our Arrow against Lance", ARROW, LANCE, {}),
        ratios("Our Arrow against Vortex", ARROW, VORTEX, {}),
        ratios("Our Parquet against Lance", OUR_PARQUET, LANCE, each(2)),
        ratios("Our Parquet against Vortex", OUR_PARQUET, VORTEX, each(1)),
        ratios("Our Parquet against `pyarrow.dataset`", OUR_PARQUET, PYARROW, each(100)),
        [
            "Its size against pyarrow's",
            *(f"{s:.2f}×" for s in sizes),
        ],
        ratios("Our Arrow against `datasets`", OUR_ARROW, DATASETS, {"tokens": 20}),
        ratios(
            "pyarrow's Parquet against `pyarrow.dataset`",
            DEFAULT_PARQUET,
            PYARROW,
            each(1) | {"tokens": 5, "blob": 5},
        ),
    ]
    largest = max(sizes)
    verdicts.append(verdict("Size of our Parquet", f"{largest:.2f}×", "1.15×", largest <= 1.15))
    print_targets(verdicts)
    return "\n\n".join(
        [
            table("Warm", lambda result: duration(result.warm)),
            table("Cold, with opening", lambda result: duration(result.cold)),
            table("Size", lambda result: f"{result.bytes / 1e6:,.1f} MB"),
            markdown_table(["Warm ratio", *results], targets),
            markdown_table(["Cold ratio", *results], cold),
        ]
    )


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--kinds", nargs="+", default=["scalar", "string", "tokens", "blob"])
    options = parser.parse_args()
    datasets.disable_progress_bars()
    blobs = max(options.rows // 100, 2 * TAKEN)
    sizes = {kind: blobs if kind == "blob" else options.rows for kind in options.kinds}
    results = {kind: measure(kind, sizes[kind], options.work / "random-rows") for kind in sizes}
    rows = ", ".join(f"{count:,} ({kind})" for kind, count in sizes.items())
    machine = describe_machine(["pyarrow", "pylance", "vortex-data", "datasets"])
    publish(
        options.report,
        "random-rows",
        f"Rows: {rows}.\n{machine}\n\n{report(results)}",
    )


if __name__ == "__main__":
    main()
