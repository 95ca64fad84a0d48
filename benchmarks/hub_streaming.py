"""Shuffled documents from a stand-in for the Hub, beside `datasets`' streaming and LitData.

The stand-in is that of the tests. It listens on loopback, and holds each request for 20 ms.
"""

from __future__ import annotations

import importlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness import (
    CORES,
    arguments,
    describe_machine,
    in_child,
    markdown_table,
    peers_python,
    print_targets,
    publish,
    verdict,
)
from hub_parquet import (
    BATCH,
    DATASETS,
    LITDATA,
    POOLED,
    Batches,
    checksums,
    epoch_rate,
    scan,
    texts_of,
    write_documents,
)

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/python/helpers"))
stand_in = importlib.import_module("hub_server")
DELAY, RUNS = 0.020, 3


def ours(_: int) -> Batches:
    import shardsmith as ss

    return (rows["text"] for rows in ss.Loader(ss.open(stand_in.URL), BATCH, pool="512MB"))


def hugging_face(workers: int) -> Batches:
    import datasets
    from torch.utils.data import DataLoader

    # Both would turn to other hosts.
    datasets.config.USE_PARQUET_EXPORT = datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    rows = datasets.load_dataset(stand_in.NAME, split="train", streaming=True).shuffle(seed=0)
    if workers == 0:
        return (batch["text"] for batch in rows.iter(BATCH))
    return DataLoader(rows, BATCH, num_workers=workers, collate_fn=texts_of)


def lit_data(workers: int) -> Batches:
    import litdata
    from litdata.streaming.item_loader import ParquetLoader

    items = ParquetLoader(low_memory=False)
    cache = os.path.join(os.environ["HOME"], "chunks")
    rows = litdata.StreamingDataset(stand_in.URL, cache, item_loader=items, shuffle=True)
    options = {"num_workers": workers, "multiprocessing_context": "spawn"} if workers else {}
    return litdata.StreamingDataLoader(rows, batch_size=BATCH, collate_fn=texts_of, **options)


# The modules to import first, the way to start, and numbers of workers, of which the best counts.
CONTENDERS: dict[str, tuple[list[str], Callable[[int], Batches], list[int]]] = {
    POOLED: (["shardsmith"], ours, [0]),
    DATASETS: (["datasets", "torch"], hugging_face, [0, CORES]),
    LITDATA: (["litdata"], lit_data, [0, CORES]),
}


def job(name: str, workers: int, checks: bool) -> Any:
    warnings.simplefilter("ignore")
    modules, start, _ = CONTENDERS[name]
    for module in modules:
        importlib.import_module(module)
    return sorted(checksums(start(workers))) if checks else epoch_rate(partial(start, workers))


def in_new_home(command: list[Any], endpoint: str, folder: Path) -> Any:
    """Nothing is cached from an earlier run."""
    with tempfile.TemporaryDirectory(dir=folder) as home:
        own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        own |= {"HOME": home, "HF_HOME": home, "HF_ENDPOINT": endpoint}
        own |= {"HF_HUB_DISABLE_TELEMETRY": "1", "LITDATA_DISABLE_VERSION_CHECK": "1"}
        own |= {"HF_HUB_DISABLE_PROGRESS_BARS": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
        return json.loads(subprocess.check_output(command, env=own, text=True).splitlines()[-1])


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--job", help="be the process that is measured")
    parser.add_argument("--rows", type=int, default=256_000)
    options = parser.parse_args()
    if options.job:
        print(json.dumps(job(*json.loads(options.job))))
        return
    peers, folder = peers_python(options.work), options.work.resolve() / "hub-streaming"
    shutil.rmtree(folder, ignore_errors=True)
    for size, rows in [("small", 8192), ("large", options.rows)]:
        (folder / size).mkdir(parents=True)
        in_child(partial(write_documents, folder / size, rows))
    expected = in_child(lambda: sorted(checksums(scan(folder / "small", False))))
    rates, lines = {}, []
    with stand_in.Hub(folder / "blobs") as hub:
        hub.delay = hub.files.delay = DELAY
        small, large = hub.commit(folder / "small"), hub.commit(folder / "large")

        def run(name: str, workers: int, commit: str) -> Any:
            hub.refs["main"], hub.seen, hub.files.seen = commit, [], []
            command = [peers if name == LITDATA else sys.executable, Path(__file__).resolve()]
            command += [
                "--work",
                options.work,
                "--job",
                json.dumps([name, workers, commit == small]),
            ]
            return in_new_home(command, hub.url, folder)

        for name, (_, _, choices) in CONTENDERS.items():
            firsts = {workers: run(name, workers, large) for workers in choices}
            best = max(firsts, key=firsts.__getitem__)
            if run(name, best, small) != expected:
                sys.exit(f"{name} gave other rows")
            later = [run(name, best, large) for _ in range(RUNS - 1)]
            rates[name] = statistics.median([firsts[best], *later])
            counts = hub.count("/api/datasets/"), hub.count("/resolve/"), len(hub.files.seen)
            lines.append([name, *(f"{number:,.0f}" for number in (rates[name], *counts))])
            print(lines[-1], firsts, flush=True)
    shutil.rmtree(folder)
    frozen = subprocess.check_output([peers, "-m", "pip", "freeze"], text=True).split()
    [litdata] = [line.replace("==", " ") for line in frozen if line.startswith("litdata")]
    head = ["", "Documents a second, from the Hub", "API calls", "Resolves", "Requests for bytes"]
    machine = f"{describe_machine(['datasets', 'huggingface_hub'])} Also {litdata}."
    publish(options.report, "hub-streaming", f"{machine}\n\n{markdown_table(head, lines)}")
    ratios = {peer: rates[POOLED] / rates[peer] for peer in (DATASETS, LITDATA)}
    targets = [
        verdict(f"Against {peer}", f"{ratios[peer]:.2f}×", f"{target}×", ratios[peer] >= target)
        for peer, target in [(DATASETS, 2), (LITDATA, 1)]
    ]
    print_targets(targets)


if __name__ == "__main__":
    main()
