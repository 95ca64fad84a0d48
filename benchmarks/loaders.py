"""Shuffled windows of tokens and undecoded images, beside other loaders."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import site
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from harness import CORES, arguments, describe_machine, duration, markdown_table, publish, verdict

CONTEXT, WINDOWS, IMAGES, BATCH = 2048, 65_536, 10_240, 32
# MosaicML Streaming wants older versions of what the tests use, so the peers have a place apart.
PEERS = ["litdata", "mosaicml-streaming", "webdataset"]
Batches = Callable[[], Iterable[Any]]


def stream(folder: Path) -> Any:
    return np.memmap(folder / "tokens.bin", np.uint16, "r")


def window(tokens: Any, i: int) -> Any:
    return np.asarray(tokens[i * CONTEXT : (i + 1) * CONTEXT + 1])


def image(i: int) -> bytes:
    """No loader here looks into them. Like JPEGs, they cannot be compressed."""
    random = np.random.default_rng(i)
    return random.bytes(int(random.integers(60_000, 160_000)))


def records(folder: Path, kind: str) -> Iterator[dict[str, Any]]:
    if kind == "images":
        return ({"image": image(i), "caption": f"picture {i}"} for i in range(IMAGES))
    tokens = stream(folder)
    return ({"tokens": window(tokens, i)} for i in range(WINDOWS))


def make_stream(folder: Path) -> None:
    random = np.random.default_rng(0)
    tokens = np.minimum(random.zipf(1.1, 1 << 22), 50_000).astype(np.uint16)
    np.concatenate([random.permutation(tokens) for _ in range(33)])[: WINDOWS * CONTEXT + 1].tofile(
        folder / "tokens.bin"
    )


def shardsmith(folder: Path, kind: str, out: Path, format: str, extras: bool = False) -> Batches:
    import pyarrow as pa
    import shardsmith as ss

    if kind == "images":
        ss.pack_table(records(folder, kind), out, format=format, quiet=True)
        loader = ss.Loader(ss.open(out), BATCH, format="arrow" if extras else "numpy")
        return lambda: (batch["image"] for batch in loader)
    # Documents of about a thousand tokens, which a tokenizer that is told the answers makes.
    tokens = stream(folder)
    ends = np.random.default_rng(1).exponential(1000, len(tokens) // 900).astype(int).cumsum()
    ends = np.r_[0, np.unique(ends[(ends > 0) & (ends < len(tokens))]), len(tokens)]

    class Answers:
        vocab_size = 50_001

        def encode(self, text: str) -> Any:
            return tokens[ends[int(text)] : ends[int(text) + 1]].tolist()

    texts = pa.table({"text": np.arange(len(ends) - 1).astype(str)})
    ss.pack_text(texts, out, tokenizer=Answers(), split="train", format=format, quiet=True)
    windows = ss.Loader(
        ss.open(out), BATCH, context=CONTEXT, fields=None if extras else ["input_ids", "labels"]
    )
    return lambda: ((batch["input_ids"], batch["labels"]) for batch in windows)


def memory_map(folder: Path, kind: str, out: Path) -> Batches:
    tokens = np.asarray(stream(folder))

    def batches() -> Iterator[Any]:
        for chosen in np.random.permutation(WINDOWS).reshape(-1, BATCH) * CONTEXT:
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


def hugging_face(folder: Path, kind: str, out: Path, workers: int) -> Batches:
    import datasets
    import pyarrow as pa

    if not out.exists():
        table = pa.Table.from_pylist(list(records(folder, kind)))
        datasets.Dataset(table, fingerprint="benchmark").save_to_disk(out)
    dataset = datasets.load_from_disk(out)
    if kind == "tokens":
        dataset = dataset.with_format("numpy", dtype=np.uint16)
    return torch_loader(dataset, workers, shuffle=True)


def mosaic(folder: Path, kind: str, out: Path, workers: int) -> Batches:
    import streaming

    columns = {"image": "bytes", "caption": "str"}
    if kind == "tokens":
        columns = {"tokens": f"ndarray:uint16:{CONTEXT + 1}"}
    if not out.exists():
        with streaming.MDSWriter(out=str(out), columns=columns) as writer:
            for record in records(folder, kind):
                writer.write(record)
    return torch_loader(
        streaming.StreamingDataset(local=str(out), shuffle=True, batch_size=BATCH), workers
    )


def lit_data(folder: Path, kind: str, out: Path, workers: int) -> Batches:
    import litdata
    from litdata.streaming import Cache, TokensLoader

    def items() -> Any:
        return TokensLoader(CONTEXT + 1) if kind == "tokens" else None

    if not out.exists():
        out.mkdir()
        cache = Cache(str(out), chunk_bytes="64MB", item_loader=items())
        for i, record in enumerate(records(folder, kind)):
            cache[i] = record.get("tokens", record)
        cache.done()
        cache.merge()
    dataset = litdata.StreamingDataset(str(out), item_loader=items(), shuffle=True)
    return torch_loader(dataset, workers, litdata.StreamingDataLoader)


def web_dataset(folder: Path, kind: str, out: Path, workers: int) -> Batches:
    import webdataset

    if not out.exists():
        out.mkdir()
        with webdataset.ShardWriter(f"{out}/%03d.tar", maxcount=640, verbose=0) as writer:
            for i, record in enumerate(records(folder, kind)):
                writer.write(
                    {"__key__": str(i), "image": record["image"], "txt": record["caption"]}
                )
    shards = sorted(map(str, out.iterdir()))
    return torch_loader(webdataset.WebDataset(shards, shardshuffle=100).shuffle(1000), workers)


CONTENDERS: dict[str, tuple[Callable[..., Batches], list[Any], list[str]]] = {
    "shardsmith, Arrow": (partial(shardsmith, format="arrow"), [None], ["tokens", "images"]),
    "The same, with all five arrays, and with images as Arrow": (
        partial(shardsmith, format="arrow", extras=True),
        [None],
        ["tokens", "images"],
    ),
    "shardsmith, Parquet": (partial(shardsmith, format="parquet"), [None], ["tokens", "images"]),
    "NumPy memory map": (memory_map, [None], ["tokens"]),
    "`datasets`": (hugging_face, [0, CORES], ["tokens", "images"]),
    "LitData": (lit_data, [0, CORES], ["tokens", "images"]),
    "MosaicML Streaming": (mosaic, [0, CORES], ["tokens", "images"]),
    "WebDataset": (web_dataset, [0, CORES], ["images"]),
}


def content_hash(batches: Iterable[Any]) -> int:
    """The same for the same items in any order."""
    total = 0
    for batch in batches:
        for item in np.hstack(batch) if isinstance(batch, tuple) else batch:
            total += int.from_bytes(
                hashlib.md5(item.as_py() if hasattr(item, "as_py") else item).digest()
            )
    return total


def measure(folder: Path, name: str, kind: str, workers: int | None) -> dict[str, Any]:
    options = {} if workers is None else {"workers": workers}
    batches = CONTENDERS[name][0](folder, kind, folder / "data", **options)
    found = content_hash(batches())
    os.sync()
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        start = time.perf_counter()
        for _ in batches():
            pass
        times.append(time.perf_counter() - start)
    return {
        "hash": found,
        "rate": (WINDOWS if kind == "tokens" else IMAGES) / statistics.median(times),
    }


def peers_python(folder: Path) -> Path:
    python = folder / "bin/python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        [packages] = folder.glob("lib/*/site-packages")
        (packages / "shared.pth").write_text(site.getsitepackages()[0])
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PEERS], check=True)
        (folder / "ready").touch()
    return python


def best_rate(folder: Path, python: Path | str, name: str, kind: str, expected: int) -> float:
    rates = []
    for workers in CONTENDERS[name][1]:
        command = [
            python,
            Path(__file__).resolve(),
            "--work",
            folder,
            "--job",
            json.dumps([name, kind, workers]),
        ]
        result = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
        if result["hash"] != expected:
            sys.exit(f"{name} with {workers} workers gave other {kind}")
        rates.append(result["rate"])
    shutil.rmtree(folder / "data", ignore_errors=True)
    print(name, kind, rates, flush=True)
    return max(rates)


def private_bytes() -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("RssAnon"))


def memory_in_epochs(folder: Path) -> list[int]:
    import shardsmith as ss

    loader = ss.Loader(ss.open(folder), BATCH, context=CONTEXT)
    return [max(private_bytes() for _ in loader) for _ in range(3)]


def scale(folder: Path) -> list[list[str]]:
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
    shardsmith(folder, "tokens", folder / "data", "arrow")
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        memory = fresh.submit(memory_in_epochs, folder / "data").result()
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
    options = parser.parse_args()
    if options.job:
        print(json.dumps(measure(options.work, *options.job)))
        return
    python = peers_python(options.work.resolve() / "loader-peers")
    folder = options.work.resolve() / "loaders"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    make_stream(folder)
    expected = {
        "tokens": content_hash(memory_map(folder, "tokens", folder)()),
        "images": content_hash([image(i)] for i in range(IMAGES)),
    }
    rates = {
        (name, kind): best_rate(
            folder, sys.executable if i < 5 else python, name, kind, expected[kind]
        )
        for i, (name, (_, _, kinds)) in enumerate(CONTENDERS.items())
        for kind in kinds
    }
    rows = [
        [name, *(f"{rates[name, kind]:,.0f}" if (name, kind) in rates else "" for kind in expected)]
        for name in CONTENDERS
    ]
    targets = []
    for title, kind, peers, target in [
        ("Windows, against the best loader", "tokens", list(CONTENDERS)[4:], 5),
        ("Windows, against the memory map", "tokens", ["NumPy memory map"], 1),
        ("Images, against the best loader", "images", list(CONTENDERS)[4:], 3),
    ]:
        ratio = rates["shardsmith, Arrow", kind] / max(rates.get((peer, kind), 0) for peer in peers)
        targets.append(verdict(title, f"{ratio:.1f}×", f"{target}× or more", ratio >= target))
    targets += scale(folder)
    shutil.rmtree(folder)
    listed = subprocess.check_output([python, "-m", "pip", "freeze"], text=True).split()
    versions = ", ".join(line.replace("==", " ") for line in listed if line.split("==")[0] in PEERS)
    parts = [
        f"{describe_machine(['numpy', 'torch', 'datasets'])} Also {versions}.",
        markdown_table(["", "Windows a second", "Images a second"], rows),
        markdown_table(["Measure", "Result", "Target", "Met"], targets),
    ]
    publish(options.report, "loaders", "\n\n".join(parts))


if __name__ == "__main__":
    main()
