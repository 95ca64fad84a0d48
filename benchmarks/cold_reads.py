"""Random rows, windows, crops and fields from 4 GB that is not in the page cache, beside Lance,
python-blosc2 and what fio gets from the same disk."""

from __future__ import annotations

import hashlib
import itertools
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import shardsmith as ss
from harness import (
    arguments,
    bring_into_cache,
    bytes_from_disk,
    describe_machine,
    evict,
    files_in,
    in_child,
    markdown_table,
    publish,
    results_table,
    verdict,
)

TAKEN, BATCH, CONTEXT, CUBE, CROP = 1024, 32, 2048, 256, 64
OURS, PARQUET, ARROW = (
    "shardsmith",
    'shardsmith, `format="parquet"`',
    'shardsmith, `format="arrow"`',
)
LOADER = "shardsmith's loader"
# Given a folder and a seed, it gives batches of random items, of which none comes twice.
Reader = Callable[[Path, int], Iterable[Any]]


@dataclass
class Work:
    """`write` fills a folder, and `readers` name their parts of it. The first is our default."""

    item_bytes: int
    batch: int
    # A run reads this many batches after its first, which is at most a tenth of the data.
    batches: int
    write: Callable[[Path, int], None]
    readers: dict[str, tuple[str, Reader]]
    # How many times the wanted bytes may be read.
    most_read: float


def zipf_tokens(count: int, seed: int) -> Any:
    shares = np.ceil(100_000 / np.arange(1, 32_001)).astype(int)
    urn = np.repeat(np.random.default_rng(0).permutation(32_000).astype(np.uint16), shares)
    return urn[np.random.default_rng(seed).integers(0, len(urn), count, np.uint32)]


def write_lance(rows: pa.RecordBatchReader, path: Path) -> None:
    import lance

    lance.write_dataset(rows, str(path), data_storage_version="stable")


def write_rows(folder: Path, size: int, row_bytes: int) -> None:
    """Lists of about 1,000 tokens, or else random bytes."""

    def batches() -> Iterator[pa.RecordBatch]:
        random, count = np.random.default_rng(0), 20_000_000 // row_bytes
        tokens = zipf_tokens(count * 1200, 0)
        for _ in range(size // 20_000_000):
            if row_bytes > 2000:
                column = pa.array([random.bytes(row_bytes) for _ in range(count)])
            else:
                ends = np.r_[0, random.integers(900, 1101, count)].cumsum(dtype=np.int32)
                column = pa.ListArray.from_arrays(ends, tokens[random.integers(count * 100) :])
            yield pa.record_batch({"x": column})

    rows = pa.RecordBatchReader.from_batches(next(batches()).schema, batches())
    ss.pack_table(rows, folder / "arrow", quiet=True)
    ss.pack_table(ss.open(folder / "arrow"), folder / "parquet", format="parquet", quiet=True)
    write_lance(pa.RecordBatchReader.from_batches(rows.schema, batches()), folder / "lance")


def takes(take: Callable[[Any], pa.Table], rows: int, seed: int) -> Iterator[Any]:
    order = np.random.default_rng(seed).permutation(rows)
    return (take(order[at : at + TAKEN])["x"] for at in range(0, rows, TAKEN))


def our_takes(path: Path, seed: int) -> Iterator[Any]:
    rows = ss.open(path)
    return takes(rows.take, len(rows), seed)


def lance_takes(path: Path, seed: int) -> Iterator[Any]:
    import lance

    rows = lance.dataset(str(path))
    return takes(rows.take, rows.count_rows(), seed)


def loaded_rows(path: Path, seed: int) -> Iterator[Any]:
    batches = iter(ss.Loader(ss.open(path), BATCH, seed=seed, format="arrow"))
    while True:
        group = itertools.islice(batches, TAKEN // BATCH)
        yield pa.chunked_array([chunk for batch in group for chunk in batch["x"].chunks])


def write_windows(folder: Path, size: int) -> None:
    """`pack text` makes the first 16 million tokens, and its rows are saved again and again."""
    tokens = zipf_tokens(1 << 24, 1)
    ends = np.random.default_rng(1).exponential(1000, len(tokens) // 900).astype(int).cumsum()
    ends = np.r_[0, np.unique(ends[(ends > 0) & (ends < len(tokens))]), len(tokens)]

    class Answers:
        vocab_size = 32_000

        def encode(self, text: str) -> Any:
            return tokens[ends[int(text)] : ends[int(text) + 1]].tolist()

    texts = pa.table({"text": np.arange(len(ends) - 1).astype(str)})
    ss.pack_text(texts, folder / "part", tokenizer=Answers(), split="train", quiet=True)
    copies = -(-size // tokens.nbytes)
    for format in ("arrow", "parquet"):
        whole = ss.concat([ss.open(folder / "part")] * copies)
        ss.pack_table(whole, folder / format, format=format, quiet=True)
    cut = np.lib.stride_tricks.sliding_window_view(np.r_[tokens, tokens[:1]], CONTEXT + 1)
    windows = pa.FixedSizeListArray.from_arrays(cut[::CONTEXT].ravel(), CONTEXT + 1)
    batch = pa.record_batch({"x": windows})
    write_lance(pa.RecordBatchReader.from_batches(batch.schema, [batch] * copies), folder / "lance")


def our_windows(path: Path, seed: int) -> Iterator[Any]:
    batches = iter(ss.Loader(ss.open(path), BATCH, context=CONTEXT, seed=seed))
    while True:
        yield [batch["labels"] for batch in itertools.islice(batches, TAKEN // BATCH)]


def lance_windows(path: Path, seed: int) -> Iterator[Any]:
    for column in lance_takes(path, seed):
        rows = column.combine_chunks().flatten().to_numpy().reshape(-1, CONTEXT + 1)
        yield [rows[:, :-1].astype(np.int64), rows[:, 1:].astype(np.int64)][1:]


def write_cubes(folder: Path, size: int) -> None:
    noise = np.random.default_rng(0).standard_normal((CUBE,) * 3, np.float32)
    cubes = ({"array": noise + np.float32(i / 1000)} for i in range(size * 9 // 8 // noise.nbytes))
    ss.pack_arrays(cubes, folder / "cubes", split="train", quiet=True)


def our_crops(path: Path, seed: int) -> Iterator[Any]:
    cubes = ss.concat([ss.open(path)] * 100)
    return ([batch["array"]] for batch in ss.Loader(cubes, 4, crop=(CROP,) * 3, seed=seed))


def blosc2_crops(path: Path, seed: int) -> Iterator[Any]:
    import blosc2

    random, files = np.random.default_rng(seed), sorted(map(str, path.rglob("*.b2nd")))

    def crop() -> Any:
        key = tuple(slice(at, at + CROP) for at in random.integers(0, CUBE - CROP + 1, 3).tolist())
        return blosc2.open(random.choice(files), mode="r")[key]

    while True:
        yield [np.stack([crop() for _ in range(4)])]


def write_samples(folder: Path, size: int) -> None:
    from pack_cgns import steps_of

    samples = (steps_of(sample) for sample in range(-(-size // 9_600_000)))
    ss.pack_cgns(samples, folder / "samples", split="train", quiet=True)


def our_fields(path: Path, seed: int) -> Iterator[Any]:
    loader = ss.Loader(ss.open(path), 2, steps=2, fields=["pressure", "u"], seed=seed)
    return ([batch["pressure"], batch["u"]] for batch in loader)


def row_work(row_bytes: int, batches: int, most_read: float) -> Work:
    readers = {
        OURS: ("arrow", our_takes),
        PARQUET: ("parquet", our_takes),
        LOADER: ("arrow", loaded_rows),
        "Lance": ("lance", lance_takes),
    }
    write = partial(write_rows, row_bytes=row_bytes)
    return Work(row_bytes, TAKEN, batches, write, readers, most_read)


WINDOW_READERS = {
    OURS: ("parquet", our_windows),
    ARROW: ("arrow", our_windows),
    "Lance": ("lance", lance_windows),
}
CROP_READERS = {OURS: ("cubes", our_crops), "python-blosc2": ("cubes", blosc2_crops)}
WORKS = {
    "Rows of 2 kB": row_work(2000, 20, 8),
    "Rows of 100 kB": row_work(100_000, 3, 1.2),
    "Windows": Work(2 * (CONTEXT + 1), TAKEN, 20, write_windows, WINDOW_READERS, 8),
    "Crops": Work(4 * CROP**3, 4, 40, write_cubes, CROP_READERS, 1.2),
    "Fields": Work(240_000, 8, 200, write_samples, {OURS: ("samples", our_fields)}, 1.2),
}


def check(name: str, work: Work, folder: Path) -> None:
    """Takes give equal rows. The loaders choose their own items, which must be among the data's."""

    def first(reader: str) -> Any:
        part, read = work.readers[reader]
        return next(iter(read(folder / part, 0)))

    if name.startswith("Rows"):
        found = [first(reader).to_pylist() for reader in (OURS, PARQUET, "Lance")]
        loader = ss.open(folder / "arrow").select(range(TAKEN))
        [batch] = ss.Loader(loader, TAKEN, format="arrow")
        is_right = found[0] == found[1] == found[2]
        is_right &= sorted(batch["x"].to_pylist()) == sorted(loader["x"])
    elif name == "Windows":
        labels = np.roll(zipf_tokens(1 << 24, 1), -1).astype(np.int64).reshape(-1, CONTEXT)
        known = {hashlib.md5(row).digest() for row in labels}
        rows = (row for reader in work.readers for row in np.concatenate(first(reader)))
        is_right = all(hashlib.md5(row).digest() in known for row in rows)
    elif name == "Crops":
        import blosc2

        cubes = ss.open(folder / "cubes").select([0])
        [batch] = ss.Loader(cubes, 1, crop=(CROP,) * 3)
        key = tuple(slice(at, at + CROP) for at in batch["crop_origin"][0].tolist())
        theirs = blosc2.open(str(cubes.take([0])["array"][0]), mode="r")[key]
        is_right = np.array_equal(batch["array"][0], theirs)
    else:
        from pack_cgns import STEPS, noise

        [batch] = ss.Loader(ss.open(folder / "samples").select([3]), 1, steps=1, fields="pressure")
        scale = 1 + (3 * STEPS + batch["times"][0, 0]) / 1000
        is_right = np.array_equal(batch["pressure"][0, 0], noise()[0] * scale)
    if not is_right:
        sys.exit(f"{name}: the readers disagree")


def one_run(work: Work, read: Reader, path: Path, seed: int) -> tuple[float, float]:
    """Items a second, and the bytes read from the disk for each that was wanted."""
    batches = iter(read(path, seed))
    next(batches)
    before, start = bytes_from_disk(), time.perf_counter()
    count = work.batch * sum(1 for _ in itertools.islice(batches, work.batches))
    seconds = time.perf_counter() - start
    return count / seconds, (bytes_from_disk() - before) / (count * work.item_bytes)


def fio_rate(path: Path, item_bytes: int) -> float:
    """Random reads a second of whole pages, 64 at a time, past the page cache."""
    files = [file for file in files_in(path) if file.stat().st_size > 4 << 20]
    options = {"name": "reads", "rw": "randread", "bs": -(-item_bytes // 4096) * 4096, "direct": 1}
    options |= {"ioengine": "libaio", "iodepth": 64, "runtime": 1, "output-format": "json"}
    options["filename"] = ":".join(str(file.relative_to(path)) for file in files[:80])
    command = ["fio", "--readonly", "--time_based", *(f"--{k}={v}" for k, v in options.items())]
    rate: float = json.loads(subprocess.check_output(command, cwd=path))["jobs"][0]["read"]["iops"]
    return rate


def measure(name: str, work: Work, folder: Path, runs: int) -> dict[str, list[float]]:
    """For each reader: the cold rate, the bytes read, and the warm rate. Readers take turns."""
    in_child(partial(check, name, work, folder))
    cold: dict[str, list[tuple[float, ...]]] = {reader: [] for reader in [*work.readers, "fio"]}
    for seed in range(runs):
        for reader, (part, read) in work.readers.items():
            evict(folder / part)
            cold[reader].append(in_child(partial(one_run, work, read, folder / part, seed)))
        cold["fio"].append((fio_rate(folder / work.readers[OURS][0], work.item_bytes),))
    results = {r: [statistics.median(x) for x in zip(*cold[r], strict=True)] for r in cold}
    for reader, (part, read) in work.readers.items():
        bring_into_cache(folder / part)
        warm = (in_child(partial(one_run, work, read, folder / part, seed)) for seed in range(runs))
        results[reader].append(statistics.median(rate for rate, _ in warm))
    print(name, results, flush=True)
    return results


def report(results: dict[str, dict[str, list[float]]]) -> str:
    rates, targets = [], []
    for name, of in results.items():
        for reader, (cold, *more) in of.items():
            rest = [f"{more[0]:.2f}×", f"{more[1]:,.0f}"] if more else ["", ""]
            rates.append([f"{name}: {reader}", f"{cold:,.0f}", *rest])
        cold, read, _ = of[OURS]
        if "Lance" in of:
            ratio = cold / of["Lance"][0]
            targets.append(verdict(f"{name} against Lance", f"{ratio:.1f}×", "2.5×", ratio >= 2.5))
        most, share = WORKS[name].most_read, cold / of["fio"][0]
        targets.append(verdict(f"{name}, bytes read", f"{read:.2f}×", f"{most}×", read <= most))
        targets.append(verdict(f"{name} against fio", f"{share:.0%}", "70%", share >= 0.7))
    head = ["", "Items a second, cold", "Bytes read for each wanted", "Items a second, warm"]
    return f"{markdown_table(head, rates)}\n\n{results_table(targets, 'Cold, with our defaults')}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--bytes", type=int, default=4_200_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--works", nargs="+", default=list(WORKS), choices=list(WORKS))
    options = parser.parse_args()
    folder, results = options.work.resolve() / "cold-reads", {}
    for name in options.works:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        in_child(partial(WORKS[name].write, folder, options.bytes))
        results[name] = measure(name, WORKS[name], folder, options.runs)
    shutil.rmtree(folder)
    machine = describe_machine(["pylance", "blosc2"])
    text = (
        f"{options.bytes / 1e9:.1f} GB each; {options.runs} runs.\n{machine}\n\n{report(results)}"
    )
    publish(options.report, "cold-reads", text)


if __name__ == "__main__":
    main()
