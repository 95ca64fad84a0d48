"""Packs and reads simulation samples, beside pyplaid."""

from __future__ import annotations

import itertools
import json
import logging
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import CGNS.MAP
import numpy as np
import shardsmith as ss
from harness import (
    CORES,
    arguments,
    bring_into_cache,
    describe_machine,
    duration,
    evict,
    markdown_table,
    peak_private_bytes,
    publish,
    results_table,
    verdict,
)

SAMPLES, STEPS, ROWS, COLUMNS = 100, 10, 200, 150
FIELDS = ("pressure", "density", "u", "v")
# Each of PLAID's back ends, and whether it rounds to float32.
BACK_ENDS = {"hf_datasets": True, "zarr": False, "cgns": False}
Tree = list[Any]


def node(name: str, value: Any, label: str = "DataArray_t", *children: Tree) -> Tree:
    value = np.frombuffer(value.encode(), "S1") if isinstance(value, str) else value
    return [name, value, list(children), label]


@cache
def mesh(number: int) -> tuple[Any, Any, Any]:
    random = np.random.default_rng(number)
    x, y = (np.indices((ROWS, COLUMNS)) + random.uniform(-0.3, 0.3, (2, ROWS, COLUMNS))).reshape(
        2, -1
    )
    ids = 1 + random.permutation(ROWS * COLUMNS).reshape(ROWS, COLUMNS)
    a, b, c, d = ids[:-1, :-1], ids[1:, :-1], ids[1:, 1:], ids[:-1, 1:]
    return x, y, np.stack([a, b, c, a, c, d], axis=-1).ravel()


@cache
def noise() -> Any:
    return np.random.default_rng(0).normal(size=(len(FIELDS), ROWS * COLUMNS))


def tree_of(sample: int, step: int, meshes: int = 1) -> Tree:
    x, y, triangles = mesh(sample % meshes)
    cells = len(triangles) // 3
    fields = noise() * (1 + (sample * STEPS + step) / 1000)
    zone = node(
        "Zone",
        np.array([[len(x), cells, 0]]),
        "Zone_t",
        node("ZoneType", "Unstructured", "ZoneType_t"),
        node(
            "GridCoordinates",
            None,
            "GridCoordinates_t",
            node("CoordinateX", x),
            node("CoordinateY", y),
        ),
        node(
            "Elements_TRI_3",
            np.int32([5, 0]),
            "Elements_t",
            node("ElementRange", np.array([1, cells]), "IndexRange_t"),
            node("ElementConnectivity", triangles),
        ),
        node(
            "VertexFields",
            None,
            "FlowSolution_t",
            node("GridLocation", "Vertex", "GridLocation_t"),
            *(node(name, values) for name, values in zip(FIELDS, fields, strict=True)),
        ),
    )
    clock = node(
        "Time",
        np.int32([1]),
        "BaseIterativeData_t",
        node("IterationValues", np.int32([1])),
        node("TimeValues", np.float64([step])),
    )
    version = node("CGNSLibraryVersion", np.float32([4]), "CGNSLibraryVersion_t")
    return node(
        "CGNSTree",
        None,
        "CGNSTree_t",
        version,
        node("Base_2_2", np.int32([2, 2]), "CGNSBase_t", zone, clock),
    )


def steps_of(sample: int, meshes: int = 1) -> dict[float, Tree]:
    return {float(step): tree_of(sample, step, meshes) for step in range(STEPS)}


def file_of(folder: Path, sample: int, step: int) -> str:
    return str(folder / "files" / f"run_{sample:03}" / f"step_{step}.cgns")


def write_files(folder: Path) -> None:
    for sample in range(SAMPLES):
        Path(file_of(folder, sample, 0)).parent.mkdir(parents=True)
        for step in range(STEPS):
            CGNS.MAP.save(file_of(folder, sample, step), tree_of(sample, step))


def plaid_sample(folder: Path | None, sample: int) -> Any:
    from plaid import Sample

    result = Sample()
    if folder is None:
        result.data = steps_of(sample)
    else:
        result.data = {
            float(step): CGNS.MAP.load(file_of(folder, sample, step))[0] for step in range(STEPS)
        }
    return result


def pack(folder: Path, job: dict[str, Any]) -> None:
    """Prints the seconds that the call took, without imports."""
    output, from_files = folder / job.pop("name"), job.pop("files")
    action: Callable[[], object]
    if "backend" in job:
        from plaid.storage import save_to_disk

        make = partial(plaid_sample, folder if from_files else None)
        action = partial(
            save_to_disk, output, make, {"train": list(range(SAMPLES))}, num_proc=CORES, **job
        )
    else:
        count, meshes = job.pop("samples", SAMPLES), job.pop("meshes", 1)
        inputs = folder / "files" if from_files else (steps_of(i, meshes) for i in range(count))
        action = partial(ss.pack_cgns, inputs, output, quiet=True, **job)
    start = time.perf_counter()
    action()
    print(time.perf_counter() - start)


def command_of(folder: Path, job: dict[str, Any]) -> list[Any]:
    shutil.rmtree(folder / job["name"], ignore_errors=True)
    shutil.rmtree(folder / "cache", ignore_errors=True)
    os.sync()
    return [sys.executable, Path(__file__).resolve(), "--work", folder, "--job", json.dumps(job)]


def seconds_to_pack(folder: Path, job: dict[str, Any]) -> float:
    result = subprocess.run(command_of(folder, job), capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    return float(result.stdout.split()[-1])


def reader(folder: Path, job: dict[str, Any]) -> Callable[[int], dict[float, Tree]]:
    if "backend" in job:
        from plaid.storage import init_from_disk

        rows, converters = init_from_disk(folder / job["name"])
        return lambda i: converters["train"].to_plaid(rows["train"], i).data
    dataset = ss.open(folder / job["name"])

    def read(i: int) -> dict[float, Tree]:
        sample = dataset[i]["sample"]
        return {time: sample.tree(time) for time in sample.times}

    return read


def arrays_of(tree: Tree, path: str = "") -> dict[str, Any]:
    found = {} if tree[1] is None else {path: tree[1]}
    for child in tree[2]:
        found |= arrays_of(child, f"{path}/{child[0]}")
    return found


def check(read: Callable[[int], dict[float, Tree]]) -> None:
    for sample in range(SAMPLES):
        found = read(sample)
        for step, tree in steps_of(sample).items():
            arrays = arrays_of(found[step])
            for path, expected in arrays_of(tree).items():
                np.testing.assert_array_equal(arrays[path], expected.astype(arrays[path].dtype))


def seconds_to_read(read: Callable[[int], dict[float, Tree]], touch: bool, turn: int) -> float:
    """The median for one sample. To touch is to read a number from each page of every array."""
    times = []
    for sample in np.random.default_rng(turn).permutation(SAMPLES)[:20].tolist():
        start = time.perf_counter()
        trees = read(sample)
        for tree in trees.values() if touch else ():
            for array in arrays_of(tree).values():
                if array.nbytes > 4096:
                    array[:: 4096 // array.itemsize].sum()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def contenders() -> dict[str, dict[str, Any]]:
    jobs: dict[str, dict[str, Any]] = {
        "shardsmith": {},
        "shardsmith `no_sync`": {"no_sync": True},
        "shardsmith `float32`": {"float32": True},
        "shardsmith `float32`, `no_sync`": {"float32": True, "no_sync": True},
    }
    jobs |= {f"pyplaid `{backend}`": {"backend": backend} for backend in BACK_ENDS}
    return {name: {"name": f"out{i}", **job} for i, (name, job) in enumerate(jobs.items())}


def ratios(results: dict[str, list[float]]) -> list[list[str]]:
    rows = []
    for rounds in (True, False):
        ours = "shardsmith `float32`, `no_sync`" if rounds else "shardsmith `no_sync`"
        peers = [results[f"pyplaid `{name}`"] for name in BACK_ENDS if BACK_ENDS[name] == rounds]
        measures = (
            ("Packing trees", 8),
            ("Packing files", 6),
            ("Reading", 4),
            ("Reading and touching", 2),
        )
        for i, (measure, target) in enumerate(measures):
            ratio = min(peer[i] for peer in peers) / results[ours][i]
            name = f"{measure}, {'float32' if rounds else 'float64'}"
            rows.append(verdict(name, f"{ratio:.1f}×", f"{target}× or more", ratio >= target))
    return rows


def size_and_memory(folder: Path) -> list[list[str]]:
    job = {"name": "two", "files": False, "meshes": 2}
    small = peak_private_bytes(command_of(folder, job), folder)
    distinct = SAMPLES * STEPS * noise().nbytes + 2 * sum(array.nbytes for array in mesh(0))
    excess = size_of(folder / "two") / distinct - 1
    large = peak_private_bytes(command_of(folder, {**job, "samples": 10 * SAMPLES}), folder)
    files = peak_private_bytes(command_of(folder, {"name": "two", "files": True}), folder)
    return [
        verdict(
            "Size over the distinct arrays, two meshes",
            f"{excess:.2%}",
            "2% or less",
            excess <= 0.02,
        ),
        verdict(
            "Peak private memory, from trees",
            f"{small / 1e6:.0f} MB",
            "under 500 MB",
            small < 500e6,
        ),
        verdict("The same, from files", f"{files / 1e6:.0f} MB", "under 500 MB", files < 500e6),
        verdict(
            "From ten times the trees",
            f"{large / 1e6:.0f} MB",
            "no more, within 10%",
            large <= 1.1 * small,
        ),
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--job", type=json.loads, help="be the process that is measured")
    parser.add_argument("--runs", type=int, default=3, help="of each pack; the median counts")
    options = parser.parse_args()
    logging.disable(logging.INFO)
    if options.job:
        pack(options.work, options.job)
        return
    folder = options.work.resolve() / "pack-cgns"
    shutil.rmtree(folder, ignore_errors=True)
    os.environ["HF_DATASETS_CACHE"] = str(folder / "cache")
    write_files(folder)

    results: dict[str, list[float]] = {}
    for name, job in contenders().items():
        results[name] = []
        for files in (False, True):
            if files:
                bring_into_cache(folder / "files")
            runs = [seconds_to_pack(folder, {**job, "files": files}) for _ in range(options.runs)]
            results[name].append(statistics.median(runs))
            check(reader(folder, job))
    for touch, prepare in [(False, bring_into_cache), (True, bring_into_cache), (True, evict)]:
        times: dict[str, list[float]] = {name: [] for name in results}
        # They take turns, so that a slow moment of the machine falls on all alike.
        for turn, (name, job) in itertools.product(range(3), contenders().items()):
            prepare(folder / job["name"])
            # A new reader has mapped no page yet, whichever kind of read came before.
            times[name].append(seconds_to_read(reader(folder, job), touch, turn))
        for name, turns in times.items():
            results[name].append(statistics.median(turns))
    rows = [
        [name, *map(duration, results[name]), f"{size_of(folder / job['name']) / 1e6:,.0f} MB"]
        for name, job in contenders().items()
    ]
    targets = ratios(results) + size_and_memory(folder)
    shutil.rmtree(folder)
    header = [
        "",
        "Pack trees",
        "Pack files",
        "Read a sample",
        "Read and touch",
        "The same, cold",
        "Size",
    ]
    tables = (
        markdown_table(header, rows),
        results_table(targets),
    )
    heading = f"{describe_machine(['pyplaid', 'pyCGNS'])} Runs of each pack: {options.runs}."
    publish(options.report, "pack-cgns", "\n\n".join([heading, *tables]))


if __name__ == "__main__":
    main()
