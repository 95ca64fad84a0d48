"""Documents from Parquet as the Hugging Face Hub has it, beside `datasets`, LitData and pyarrow."""

from __future__ import annotations

import importlib
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import time
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from harness import (
    CORES,
    arguments,
    bring_into_cache,
    describe_machine,
    evict,
    in_child,
    markdown_table,
    peers_python,
    publish,
    results_table,
    verdict,
)

BATCH, FILES, LABELS, ROW_BYTES = 32, 8, 100, 4000
LONGEST_EPOCH_SECONDS = 8
POOLED, SLOW = 'shardsmith, `pool="512MB"`', "shardsmith, the default order"
POOLED_ARROW, IN_ORDER = POOLED + ", as Arrow", "shardsmith, in order, as Arrow"
DATASETS, LITDATA, SCAN = "`datasets`, streaming", "LitData", "pyarrow's scan, in order"
# Each batch is a sequence of texts.
Batches = Iterable[Any]


def write_documents(folder: Path, rows: int) -> None:
    """Stretches of a long text whose words follow Zipf's law. The rows are sorted by label."""
    random = np.random.default_rng(0)
    words = [
        bytes(random.integers(97, 123, random.integers(2, 9), np.uint8)) for _ in range(32_000)
    ]
    text = b" ".join(words[i] for i in (random.zipf(1.2, 8_000_000) % len(words)).tolist())
    each = rows // FILES
    for number in range(FILES):
        lengths = np.minimum(random.exponential(ROW_BYTES, each).astype(int) + 1, 100_000).tolist()
        starts = random.integers(0, len(text) - 100_000, each).tolist()
        texts = [text[at : at + length] for at, length in zip(starts, lengths, strict=True)]
        labels = (number * each + np.arange(each)) * LABELS // rows
        table = pa.table({"text": pa.array(texts, pa.string()), "label": labels})
        pq.write_table(table, folder / f"train-{number}.parquet", row_group_size=1000)


def files_of(folder: Path) -> list[str]:
    return sorted(map(str, folder.glob("*.parquet")))


def ours(folder: Path, column: str = "text", batch: int = BATCH, **options: Any) -> Batches:
    import shardsmith as ss

    warnings.simplefilter("ignore")
    return (rows[column] for rows in ss.Loader(ss.open(files_of(folder)), batch, **options))


def streamed(folder: Path, buffer: int = 1000, **options: Any) -> Any:
    import datasets

    rows = datasets.IterableDataset.from_parquet(files_of(folder), **options)
    return rows.shuffle(seed=0, buffer_size=buffer)


def texts_of(rows: list[dict[str, Any]]) -> list[str]:
    return [row["text"] for row in rows]


def hugging_face(folder: Path, workers: int) -> Batches:
    from torch.utils.data import DataLoader

    if workers == 0:
        return (rows["text"] for rows in streamed(folder).iter(BATCH))
    return DataLoader(streamed(folder), BATCH, num_workers=workers, collate_fn=texts_of)


def lit_data(folder: Path, workers: int) -> Batches:
    import litdata
    from litdata.streaming.item_loader import ParquetLoader

    if not (folder / "index.json").exists():
        litdata.index_parquet_dataset(str(folder))
    items = ParquetLoader(low_memory=False)
    rows = litdata.StreamingDataset(str(folder), item_loader=items, shuffle=True)
    # It refuses forked workers.
    options = {"num_workers": workers, "multiprocessing_context": "spawn"} if workers else {}
    return litdata.StreamingDataLoader(rows, batch_size=BATCH, collate_fn=texts_of, **options)


def scan(folder: Path, whole_dataset: bool) -> Batches:
    import pyarrow.dataset

    if whole_dataset:
        return (rows["text"] for rows in pyarrow.dataset.dataset(files_of(folder)).to_batches())
    files = map(pq.ParquetFile, files_of(folder))
    return (rows["text"] for file in files for rows in file.iter_batches(1000))


# The modules to import first, and the settings, of which the best counts.
CONTENDERS: dict[str, tuple[list[str], list[Callable[[Path], Batches]]]] = {
    POOLED: (["shardsmith"], [partial(ours, pool="512MB")]),
    POOLED_ARROW: (["shardsmith"], [partial(ours, pool="512MB", format="arrow")]),
    SLOW: (["shardsmith"], [ours]),
    DATASETS: (["datasets", "torch"], [partial(hugging_face, workers=n) for n in (0, CORES)]),
    LITDATA: (
        ["litdata"],
        [partial(lit_data, workers=n) for n in (0, CORES)],
    ),
    IN_ORDER: (["shardsmith"], [partial(ours, batch=1000, shuffle=False, format="arrow")]),
    "shardsmith, in order": (["shardsmith"], [partial(ours, shuffle=False)]),
    SCAN: (["pyarrow.dataset"], [partial(scan, whole_dataset=whole) for whole in (True, False)]),
}


def checksums(batches: Batches) -> Iterator[int]:
    for batch in batches:
        for text in batch.to_pylist() if hasattr(batch, "to_pylist") else batch:
            yield zlib.crc32(text.encode())


def epoch_rate(start_epoch: Callable[[], Batches]) -> float:
    rows, start = 0, time.perf_counter()
    batches = start_epoch()
    if getattr(batches, "num_workers", 0) > 0:  # Workers start once in a long run.
        next(batches := iter(batches))
        start = time.perf_counter()
        batches = iter(lambda rest=batches: next(rest, None), None)
    for batch in batches:
        rows += len(batch)
        if time.perf_counter() > start + LONGEST_EPOCH_SECONDS:
            break
    return rows / (time.perf_counter() - start)


def measure(name: str, folder: Path, runs: int) -> list[float]:
    """Warm, and cold. The rows are checked on a small copy, on which the slowest can finish."""
    modules, settings = CONTENDERS[name]
    for module in modules:
        importlib.import_module(module)
    small, large = folder / "small", folder / "large"
    expected = in_child(lambda: sorted(checksums(scan(small, False))))
    for start in settings:
        if in_child(lambda start=start: sorted(checksums(start(small)))) != expected:
            sys.exit(f"{name} gave other rows")
    bring_into_cache(large)
    firsts = [in_child(partial(epoch_rate, partial(start, large))) for start in settings]
    best = partial(epoch_rate, partial(settings[np.argmax(firsts)], large))
    warm = [max(firsts), *(in_child(best) for _ in range(runs - 1))]
    cold = []
    for _ in range(runs):
        evict(large)
        cold.append(in_child(best))
    return [statistics.median(warm), statistics.median(cold)]


def mixing(labels: Any) -> list[str]:
    """The distinct labels in 256 rows, and how far the labels of 25,600 are from even."""

    def counts(size: int) -> Any:
        parts = labels[: len(labels) // size * size].reshape(-1, size)
        return np.array([np.bincount(part, minlength=LABELS) for part in parts])

    distance = np.abs(counts(25_600) / 25_600 - 1 / LABELS).sum(1) / 2
    return [f"{(counts(256) > 0).sum(1).mean():.0f}", f"{distance.mean():.2f}"]


def mixing_table(folder: Path, rows: int) -> str:
    def buffered(size: int) -> Any:
        labels = streamed(folder, size, columns=["label"]).iter(10_000)
        return np.fromiter(itertools.chain.from_iterable(rows["label"] for rows in labels), int)

    everything = np.random.default_rng(0).permutation(np.arange(rows) * LABELS // rows)
    orders = {"A full shuffle": everything}
    for megabytes in (512, 64):
        pooled = ours(folder, "label", 256, pool=f"{megabytes}MB", format="arrow")
        orders[f'`pool="{megabytes}MB"`'] = np.concatenate([part.to_numpy() for part in pooled])
        size = megabytes * 10**6 // ROW_BYTES
        orders[f"`datasets`, a buffer of {size:,} rows ({megabytes} MB)"] = buffered(size)
    orders["`datasets`, its default buffer of 1,000"] = buffered(1000)
    head = ["Order", "Labels in a batch of 256", "Distance from even, over 100 batches"]
    return markdown_table(head, [[name, *mixing(labels)] for name, labels in orders.items()])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--job", help="be the process that is measured")
    parser.add_argument("--rows", type=int, default=512_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    folder = options.work.resolve() / "hub-parquet"
    if options.job:
        print(json.dumps(measure(options.job, folder, options.runs)))
        return
    peers = peers_python(options.work)
    shutil.rmtree(folder, ignore_errors=True)
    for name, rows in [("small", 8192), ("large", options.rows)]:
        (folder / name).mkdir(parents=True)
        in_child(partial(write_documents, folder / name, rows))
    rates = {}
    for name in CONTENDERS:
        command = [peers if name == LITDATA else sys.executable, Path(__file__).resolve()]
        command += ["--work", options.work, "--job", name, "--runs", str(options.runs)]
        rates[name] = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
        print(name, rates[name], flush=True)
    targets = []
    for title, own, peer, target in [
        ("Pooled, {}, against `datasets`", POOLED, DATASETS, 1.5),
        ("Pooled, {}, against LitData", POOLED, LITDATA, 1),
        ("Pooled as Arrow, {}, against the scan", POOLED_ARROW, SCAN, 0.8),
        ("In order as Arrow, {}, against the scan", IN_ORDER, SCAN, 1),
    ]:
        for i, state in enumerate(["warm", "cold"]):
            ratio = rates[own][i] / rates[peer][i]
            targets.append(
                verdict(title.format(state), f"{ratio:.2f}×", f"{target}×", ratio >= target)
            )
    frozen = subprocess.check_output([peers, "-m", "pip", "freeze"], text=True).split()
    [litdata] = [line.replace("==", " ") for line in frozen if line.startswith("litdata")]
    cells = [[name, *(f"{rate:,.0f}" for rate in both)] for name, both in rates.items()]
    parts = [
        f"{options.rows:,} documents; {options.runs} runs.\n"
        f"{describe_machine(['pyarrow', 'datasets'])} Also {litdata}.",
        markdown_table(["", "Documents a second", "Documents, cold"], cells),
        results_table(targets),
        in_child(partial(mixing_table, folder / "large", options.rows)),
    ]
    shutil.rmtree(folder)
    publish(options.report, "hub-parquet", "\n\n".join(parts))


if __name__ == "__main__":
    main()
