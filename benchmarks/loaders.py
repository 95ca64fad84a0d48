"""Shuffled windows of tokens and undecoded images, beside other loaders."""

from __future__ import annotations

import hashlib
import importlib
import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from harness import (
    CORES,
    PEERS,
    arguments,
    bring_into_cache,
    describe_machine,
    duration,
    evict,
    in_child,
    markdown_table,
    peers_python,
    publish,
    results_table,
    verdict,
)

CONTEXT, BATCH = 2048, 32
LONGEST_EPOCH_SECONDS = 4
Batches = Callable[[], Iterable[Any]]


@dataclass
class Data:
    folder: Path
    windows: int
    images: int


def stream(data: Data) -> Any:
    return np.memmap(data.folder / "tokens.bin", np.uint16, "r")


def window(tokens: Any, i: int) -> Any:
    return np.asarray(tokens[i * CONTEXT : (i + 1) * CONTEXT + 1])


def image(i: int) -> bytes:
    """No loader here looks into them. Like JPEGs, they cannot be compressed."""
    random = np.random.default_rng(i)
    return random.bytes(int(random.integers(60_000, 160_000)))


def records(data: Data, kind: str) -> Iterator[dict[str, Any]]:
    if kind == "images":
        return ({"image": image(i), "caption": f"picture {i}"} for i in range(data.images))
    tokens = stream(data)
    return ({"tokens": window(tokens, i)} for i in range(data.windows))


def make_stream(data: Data) -> None:
    random = np.random.default_rng(0)
    tokens = np.minimum(random.zipf(1.1, 1 << 22), 50_000).astype(np.uint16)
    count = data.windows * CONTEXT + 1
    parts = [random.permutation(tokens) for _ in range(count // len(tokens) + 1)]
    np.concatenate(parts)[:count].tofile(data.folder / "tokens.bin")


def pack_tokens(data: Data, out: Path, format: str) -> None:
    """Documents of about a thousand tokens, which a tokenizer that is told the answers makes."""
    import pyarrow as pa
    import shardsmith as ss

    tokens = stream(data)
    ends = np.random.default_rng(1).exponential(1000, len(tokens) // 900).astype(int).cumsum()
    ends = np.r_[0, np.unique(ends[(ends > 0) & (ends < len(tokens))]), len(tokens)]

    class Answers:
        vocab_size = 50_001

        def encode(self, text: str) -> Any:
            return tokens[ends[int(text)] : ends[int(text) + 1]].tolist()

    texts = pa.table({"text": np.arange(len(ends) - 1).astype(str)})
    ss.pack_text(texts, out, tokenizer=Answers(), split="train", format=format, quiet=True)


def shardsmith(data: Data, kind: str, out: Path, format: str, lean: bool = False) -> Batches:
    import shardsmith as ss

    if kind == "images":
        if not out.exists():
            ss.pack_table(records(data, kind), out, format=format, quiet=True)
        loader = ss.Loader(ss.open(out), BATCH, **({"format": "arrow"} if lean else {}))
        return lambda: (batch["image"] for batch in loader)
    if not out.exists():
        pack_tokens(data, out, format)
    fields = ["input_ids", "labels"] if lean else None
    windows = ss.Loader(ss.open(out), BATCH, context=CONTEXT, fields=fields)
    return lambda: ((batch["input_ids"], batch["labels"]) for batch in windows)


def memory_map(data: Data, kind: str, out: Path) -> Batches:
    if not out.exists():
        shutil.copy(data.folder / "tokens.bin", out)
    tokens = np.asarray(np.memmap(out, np.uint16, "r"))

    def batches() -> Iterator[Any]:
        for chosen in np.random.permutation(data.windows).reshape(-1, BATCH) * CONTEXT:
            rows = np.stack([tokens[i : i + CONTEXT + 1] for i in chosen.tolist()])
            yield rows[:, :-1].astype(np.int64), rows[:, 1:].astype(np.int64)

    return batches


def collate(rows: list[Any]) -> Any:
    """Tokens cross from a worker as 16 bits, which is the fastest."""
    if isinstance(rows[0], dict) and "image" in rows[0]:
        return [row["image"] for row in rows]
    return np.stack([row["tokens"] if isinstance(row, dict) else row for row in rows])


def finished(loader: Any) -> Batches:
    def batches() -> Iterator[Any]:
        for batch in loader:
            if isinstance(batch, list):
                yield batch
            else:
                yield batch[:, :-1].astype(np.int64), batch[:, 1:].astype(np.int64)

    return batches


def torch_loader(dataset: Any, workers: int, kind: Any = None, **options: Any) -> Batches:
    from torch.utils.data import DataLoader

    options |= {"num_workers": workers, "persistent_workers": workers > 0, "collate_fn": collate}
    return finished((kind or DataLoader)(dataset, batch_size=BATCH, **options))


def hugging_face(data: Data, kind: str, out: Path, workers: int) -> Batches:
    import datasets
    import pyarrow as pa

    if not out.exists():
        table = pa.Table.from_pylist(list(records(data, kind)))
        datasets.Dataset(table, fingerprint="benchmark").save_to_disk(out)
    dataset = datasets.load_from_disk(out)
    if kind == "tokens":
        dataset = dataset.with_format("numpy", dtype=np.uint16)
    return torch_loader(dataset, workers, shuffle=True)


def mosaic(data: Data, kind: str, out: Path, workers: int) -> Batches:
    import streaming

    columns = {"image": "bytes", "caption": "str"}
    if kind == "tokens":
        columns = {"tokens": f"ndarray:uint16:{CONTEXT + 1}"}
    if not out.exists():
        with streaming.MDSWriter(out=str(out), columns=columns) as writer:
            for record in records(data, kind):
                writer.write(record)
    return torch_loader(
        streaming.StreamingDataset(local=str(out), shuffle=True, batch_size=BATCH), workers
    )


def lit_data(data: Data, kind: str, out: Path, workers: int) -> Batches:
    import litdata
    from litdata.streaming import Cache, TokensLoader

    def items() -> Any:
        return TokensLoader(CONTEXT + 1) if kind == "tokens" else None

    if not out.exists():
        out.mkdir()
        cache = Cache(str(out), chunk_bytes="64MB", item_loader=items())
        for i, record in enumerate(records(data, kind)):
            cache[i] = record.get("tokens", record)
        cache.done()
        cache.merge()
    dataset = litdata.StreamingDataset(str(out), item_loader=items(), shuffle=True)
    return torch_loader(dataset, workers, litdata.StreamingDataLoader)


def web_dataset(data: Data, kind: str, out: Path, workers: int) -> Batches:
    import webdataset

    if not out.exists():
        out.mkdir()
        with webdataset.ShardWriter(f"{out}/%03d.tar", maxcount=640, verbose=0) as writer:
            for i, record in enumerate(records(data, kind)):
                writer.write(
                    {"__key__": str(i), "image": record["image"], "txt": record["caption"]}
                )
    shards = sorted(map(str, out.iterdir()))
    return torch_loader(webdataset.WebDataset(shards, shardshuffle=100).shuffle(1000), workers)


@dataclass
class Contender:
    """`open` writes the contender's files, unless they are there."""

    open: Callable[..., Batches]
    module: str
    files: str
    kinds: tuple[str, ...] = ("tokens", "images")

    @property
    def uses_torch(self) -> bool:
        return self.module not in ("shardsmith", "numpy")


def ours(format: str, lean: bool = False) -> Contender:
    return Contender(partial(shardsmith, format=format, lean=lean), "shardsmith", format)


CONTENDERS = {
    "shardsmith, Parquet": ours("parquet"),
    "shardsmith, Parquet, lean": ours("parquet", lean=True),
    "shardsmith, Arrow": ours("arrow"),
    "shardsmith, Arrow, lean": ours("arrow", lean=True),
    "NumPy memory map": Contender(memory_map, "numpy", "map", ("tokens",)),
    "`datasets`": Contender(hugging_face, "datasets", "saved"),
    "LitData": Contender(lit_data, "litdata", "chunks"),
    "MosaicML Streaming": Contender(mosaic, "streaming", "mds"),
    "WebDataset": Contender(web_dataset, "webdataset", "tars", ("images",)),
}
# What `pack text` and `pack images` write unless they are told otherwise.
DEFAULTS = {"tokens": "shardsmith, Parquet", "images": "shardsmith, Arrow"}


def content_hash(batches: Iterable[Any]) -> int:
    """The same for the same items in any order."""
    total = 0
    for batch in batches:
        for item in np.hstack(batch) if isinstance(batch, tuple) else batch:
            total += int.from_bytes(
                hashlib.md5(item.as_py() if hasattr(item, "as_py") else item).digest()
            )
    return total


def epoch_rate(batches: Batches) -> float:
    items, start = 0, time.perf_counter()
    for batch in batches():
        items += len(batch[0] if isinstance(batch, tuple) else batch)
        if time.perf_counter() > start + LONGEST_EPOCH_SECONDS:
            break
    return items / (time.perf_counter() - start)


def median_rates(opener: Callable[[], Batches], files: Path) -> list[float]:
    """Warm, and cold."""

    def two_epochs() -> tuple[float, float]:
        batches = opener()
        cold = epoch_rate(batches)
        bring_into_cache(files)
        return epoch_rate(batches), cold

    runs = []
    for _ in range(3):
        evict(files)
        runs.append(in_child(two_epochs))
    return [statistics.median(rates) for rates in zip(*runs, strict=True)]


def measure(data: Data, name: str, kind: str, expected: int) -> list[float]:
    contender = CONTENDERS[name]
    for module in [contender.module, *["torch"] * contender.uses_torch]:
        importlib.import_module(module)
    files = data.folder / f"{kind}-{contender.files}"
    found = []
    for options in [{"workers": 0}, {"workers": CORES}] if contender.uses_torch else [{}]:
        opener = partial(contender.open, data, kind, files, **options)
        if in_child(lambda opener=opener: content_hash(opener()())) != expected:
            sys.exit(f"{name} with {options} gave other {kind}")
        found.append(median_rates(opener, files))
    return [max(rates) for rates in zip(*found, strict=True)]


def best_rates(data: Data, peers: Path, name: str, kind: str, expected: int) -> list[float]:
    is_apart = CONTENDERS[name].module in ("litdata", "streaming", "webdataset")
    command = [peers if is_apart else sys.executable, Path(__file__).resolve()]
    command += ["--work", data.folder, "--job", json.dumps([name, kind, expected])]
    command += ["--windows", str(data.windows), "--images", str(data.images)]
    rates: list[float] = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    print(name, kind, rates, flush=True)
    return rates


def private_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("RssAnon"))


def memory_in_epochs(folder: Path) -> list[int]:
    import shardsmith as ss

    loader = ss.Loader(ss.open(folder), BATCH, context=CONTEXT)
    return [max(private_bytes() for _ in loader) for _ in range(3)]


def scale(tokens: Path) -> list[list[str]]:
    import pyarrow as pa
    import shardsmith as ss

    million = pa.table({"n": np.arange(10**6)})
    firsts = []
    for dataset in map(ss.from_arrow, [million, pa.concat_tables([million] * 100_000)]):
        times = []
        for seed in range(200):
            start = time.perf_counter()
            batches = iter(ss.Loader(dataset, 1024, seed=seed))
            next(batches)
            times.append(time.perf_counter() - start)
            del batches
        firsts.append(statistics.median(times))
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        memory = fresh.submit(memory_in_epochs, tokens).result()
    return [
        verdict(
            "The first 1,024 of 100 billion rows, and of a million",
            " and ".join(map(duration, firsts[::-1])),
            "within 2×",
            firsts[1] <= 2 * firsts[0],
        ),
        verdict(
            "Peak private memory in three epochs of windows",
            ", ".join(f"{size / 1e6:.0f}" for size in memory) + " MB",
            "flat",
            memory[2] <= 1.05 * memory[0],
        ),
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--job", type=json.loads, help="be the process that is measured")
    parser.add_argument("--windows", type=int, default=65_536, help=f"a multiple of {BATCH}")
    parser.add_argument("--images", type=int, default=10_240, help="a multiple of 1,280")
    options = parser.parse_args()
    if options.job:
        data = Data(options.work, options.windows, options.images)
        print(json.dumps(measure(data, *options.job)))
        return
    python = peers_python(options.work)
    folder = options.work.resolve() / "loaders"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    data = Data(folder, options.windows, options.images)
    make_stream(data)
    expected = {
        "tokens": content_hash(memory_map(data, "tokens", folder / "tokens.bin")()),
        "images": content_hash([image(i)] for i in range(data.images)),
    }
    rates = {
        (name, kind): best_rates(data, python, name, kind, expected[kind])
        for name, contender in CONTENDERS.items()
        for kind in contender.kinds
    }

    def cells(name: str, kind: str) -> list[str]:
        return [f"{rate:,.0f}" for rate in rates.get((name, kind), [])] or ["", ""]

    rows = [[name, *cells(name, "tokens"), *cells(name, "images")] for name in CONTENDERS]
    loaders = [name for name, contender in CONTENDERS.items() if contender.uses_torch]
    targets = []
    for title, kind, peers, target in [
        ("Windows, {}, against the best loader", "tokens", loaders, 5),
        ("Windows, {}, against the memory map", "tokens", ["NumPy memory map"], 1.5),
        ("Windows, {}, against our Arrow", "tokens", ["shardsmith, Arrow"], 0.5),
        ("Images, {}, against the best loader", "images", loaders, 3),
    ]:
        for i, state in enumerate(["warm", "cold"]):
            best = max(rates[peer, kind][i] for peer in peers if (peer, kind) in rates)
            ratio = rates[DEFAULTS[kind], kind][i] / best
            result = f"{ratio:.2f}×"
            targets.append(
                verdict(title.format(state), result, f"{target}× or more", ratio >= target)
            )
    targets += scale(folder / "tokens-parquet")
    shutil.rmtree(folder)
    listed = subprocess.check_output([python, "-m", "pip", "freeze"], text=True).split()
    versions = ", ".join(line.replace("==", " ") for line in listed if line.split("==")[0] in PEERS)
    parts = [
        f"{data.windows:,} windows and {data.images:,} images.\n"
        f"{describe_machine(['numpy', 'torch', 'datasets'])} Also {versions}.",
        markdown_table(
            ["", "Windows a second", "Windows, cold", "Images a second", "Images, cold"], rows
        ),
        results_table(targets, "With our defaults"),
    ]
    publish(options.report, "loaders", "\n\n".join(parts))


if __name__ == "__main__":
    main()
