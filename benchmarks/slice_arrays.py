"""Slicing, reading and writing arrays, beside python-blosc2, PyTables, h5py and TensorStore."""

import math
import os
import shutil
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import b2h5py
import blosc2
import h5py
import hdf5plugin  # noqa: F401 (it registers the filters)
import numpy as np
import shardsmith as ss
import skimage.data
import tables
import tensorstore
from harness import (
    CORES,
    arguments,
    describe_machine,
    duration,
    markdown_table,
    publish,
    results_table,
    verdict,
)

SHAPE, BLOCKS = (50, 100, 300, 250), (10, 25, 32, 32)
CHUNKS = {"large": (10, 25, 150, 100), "small": (10, 25, 50, 50)}
CPARAMS = {
    "codec": blosc2.Codec.LZ4,
    "clevel": 8,
    "filters": [blosc2.Filter.SHUFFLE],
    "filters_meta": [0],
}
RUNS = 3
NEW_MEMORY = "shardsmith, new memory"
Readers = Mapping[str, Callable[[Any], Any]]


def seconds_to_read(name: str, read: Callable[[Any], Any], key: Any, expected: Any) -> float:
    start = time.perf_counter()
    result = read(key)
    seconds = time.perf_counter() - start
    assert np.array_equal(result, expected), name
    return seconds


def one_run(readers: Readers, cases: list[tuple[Any, Any]], budget: float) -> dict[str, float]:
    """Mean seconds a key. Readers take turns, and the slow ones stop once their budget is spent."""
    times: dict[str, list[float]] = {name: [] for name in readers}
    for key, expected in cases:
        for name, read in readers.items():
            if name.startswith(("shardsmith", "python-blosc2")) or sum(times[name]) < budget:
                times[name].append(seconds_to_read(name, read, key, expected))
    return {name: statistics.mean(taken) for name, taken in times.items()}


def race(readers: Readers, keys: list[Any], values: Any, budget: float = 0.5) -> dict[str, float]:
    """The median of several runs over all the keys, after one key to warm up."""
    cases = [(key, np.ascontiguousarray(values[key])) for key in keys]
    one_run(readers, cases[:1], budget)
    runs: list[dict[str, float]] = []
    start = time.perf_counter()
    while len(runs) < RUNS or time.perf_counter() - start < 1:
        runs.append(one_run(readers, cases, budget))
    return {name: statistics.median(run[name] for run in runs) for name in readers}


def planes(shape: tuple[int, ...], axis: int, count: int = 10) -> list[Any]:
    indices = np.random.default_rng(axis).integers(shape[axis], size=count)
    return [(slice(None),) * axis + (int(index),) for index in indices]


def by_axis(readers: Readers, values: Any) -> dict[str, list[float]]:
    results = [race(readers, planes(values.shape, axis), values) for axis in range(values.ndim)]
    return {name: [result[name] for result in results] for name in readers}


def with_shardsmith(source: Path | bytes, values: Any) -> Readers:
    """A result reuses the memory of one that was freed, which a first read cannot."""
    array = ss.open_array(source)
    return {
        "shardsmith": array.read,
        NEW_MEMORY: lambda key: array.read(key, np.empty(values[key].shape, values.dtype)),
    }


def with_blosc2(source: Path | bytes) -> Readers:
    if isinstance(source, bytes):
        return {"python-blosc2": blosc2.ndarray_from_cframe(source).__getitem__}
    return {
        "python-blosc2": blosc2.open(source, mode="r").__getitem__,
        "python-blosc2 mmap": blosc2.open(source, mode="r", mmap_mode="r").__getitem__,
    }


def best_of(times: Mapping[str, Any], prefix: str) -> Any:
    return np.min([taken for name, taken in times.items() if name.startswith(prefix)], axis=0)


def row(*titles: str, seconds: Any, ours: Any = None) -> list[str]:
    ratios = (
        [""] * len(seconds) if ours is None else [f" ({r:.1f}×)" for r in np.divide(seconds, ours)]
    )
    return [*titles, *(duration(s) + ratio for s, ratio in zip(seconds, ratios, strict=True))]


def span(ratios: list[float]) -> str:
    return f"{min(ratios):.1f} to {max(ratios):.1f}×"


class Benchmark:
    def __init__(self, work: Path) -> None:
        self.work = work
        self.tables: list[str] = []
        self.verdicts: list[list[str]] = []

    def judge(self, measure: str, ratios: list[float], target: float) -> None:
        shown = span(ratios) if len(ratios) > 1 else f"{ratios[0]:.1f}×"
        self.verdicts.append(verdict(measure, shown, f"{target}× or more", min(ratios) >= target))

    def reference_array(self) -> None:
        values = np.random.default_rng(0).integers(0, 10_000, SHAPE)
        lines: list[list[str]] = []
        ratios: dict[str, list[float]] = {"python-blosc2": [], "PyTables": [], NEW_MEMORY: []}
        whole: list[list[str]] = []
        gains: dict[str, list[float]] = defaultdict(list)
        for size, chunks in CHUNKS.items():
            frame, hdf5 = self.work / "reference.b2nd", self.work / "reference.h5"
            writes = self.writes(values, chunks, frame)
            with tables.open_file(hdf5, "w") as file:
                filters = tables.Filters(8, "blosc2:lz4", shuffle=True)
                file.create_carray("/", "a", obj=values, chunkshape=chunks, filters=filters)
            os.sync()
            for place in ("disk", "memory"):
                for format, times in self.reference_planes(values, frame, hdf5, place):
                    title, ours = f"{size}, {format}, {place}", times.pop("shardsmith")
                    lines.append(row(title, "shardsmith", seconds=ours))
                    if format == ".b2nd":
                        first = times[NEW_MEMORY]
                        lines.append(row("", NEW_MEMORY, seconds=first))
                        times = {"python-blosc2": best_of(times, "python-blosc2")}
                        ratios[NEW_MEMORY].extend(np.divide(times["python-blosc2"], first))
                    for peer, seconds in times.items():
                        lines.append(row("", peer, seconds=seconds, ours=ours))
                        if peer == "python-blosc2" or (peer, place) == ("PyTables", "disk"):
                            ratios[peer].extend(np.divide(seconds, ours))
            pairs = {
                **self.whole_reads(values, frame),
                "write": (writes["no_sync"], writes["python-blosc2"]),
                "write, synced": (writes["synced"], writes["python-blosc2"]),
            }
            for action, (ours, theirs) in pairs.items():
                gains[action].append(theirs / ours)
                whole.append(
                    [f"{size}, {action}", duration(ours), *row(seconds=[theirs], ours=[ours])]
                )
        self.tables.append(
            markdown_table(["Chunks and file", "Reader", *(f"Axis {a}" for a in range(4))], lines)
        )
        self.tables.append(
            markdown_table(["The whole array", "shardsmith", "python-blosc2"], whole)
        )
        self.judge("Reference planes against python-blosc2", ratios["python-blosc2"], 8)
        self.judge("The same into new memory", ratios[NEW_MEMORY], 8)
        self.judge("Reference planes against PyTables' optimized path", ratios["PyTables"], 15)
        self.judge("Full read", gains["read"], 2)
        self.judge("Write, neither synced", gains["write"], 1.5)

    def whole_reads(self, values: Any, frame: Path) -> dict[str, tuple[float, float]]:
        """Our time and python-blosc2's, with and without the cost of new memory."""
        array, used = ss.open_array(frame), np.ones_like(values)
        mapped = blosc2.open(frame, mode="r", mmap_mode="r")
        box = ((0,) * values.ndim, values.shape)

        def spoiled() -> Any:
            """No reader passes the check with what the last one left."""
            used[:, 0, 0] = -1
            return used

        readers = {
            "shardsmith": array.read,
            **with_blosc2(frame),
            "our out=": lambda key: array.read(key, spoiled()),
            "its out=": lambda _: mapped.get_slice_numpy(spoiled(), box),
        }
        times = race(readers, [...], values)
        return {
            "read": (times["shardsmith"], best_of(times, "python-blosc2")),
            "read into used memory": (times["our out="], times["its out="]),
        }

    def writes(self, values: Any, chunks: tuple[int, ...], frame: Path) -> dict[str, float]:
        """Leaves python-blosc2's file."""
        layout: dict[str, Any] = {"chunks": chunks, "blocks": BLOCKS}
        writers: dict[str, Callable[[], Any]] = {
            "synced": lambda: ss.write_array(frame, values, codec="lz4", level=8, **layout),
            "no_sync": lambda: ss.write_array(
                frame, values, codec="lz4", level=8, no_sync=True, **layout
            ),
            "python-blosc2": lambda: blosc2.asarray(
                values, urlpath=frame, cparams=CPARAMS, **layout
            ),
        }
        times: dict[str, list[float]] = {name: [] for name in writers}
        for _ in range(RUNS):
            for name, write in writers.items():
                frame.unlink(missing_ok=True)
                os.sync()
                start = time.perf_counter()
                write()
                times[name].append(time.perf_counter() - start)
                assert np.array_equal(blosc2.open(frame, mode="r")[-1], values[-1])
        return {name: statistics.median(taken) for name, taken in times.items()}

    def reference_planes(
        self, values: Any, frame: Path, hdf5: Path, place: str
    ) -> Iterator[tuple[str, dict[str, list[float]]]]:
        source = frame if place == "disk" else frame.read_bytes()
        yield (
            ".b2nd",
            by_axis({**with_shardsmith(source, values), **with_blosc2(source)}, values),
        )
        source = hdf5 if place == "disk" else hdf5.read_bytes()
        in_core = {} if place == "disk" else {"driver": "H5FD_CORE", "driver_core_image": source}
        with ExitStack() as files:
            name = hdf5 if place == "disk" else self.work / "absent.h5"
            theirs = files.enter_context(
                tables.open_file(name, driver_core_backing_store=0, **in_core)
            )
            readers = {
                "shardsmith": ss.open_array(source).read,
                "PyTables": theirs.root.a.__getitem__,
            }
            if place == "disk":
                dataset = files.enter_context(h5py.File(hdf5))["a"]
                readers |= {
                    "b2h5py": b2h5py.B2Dataset(dataset).__getitem__,
                    "h5py": dataset.__getitem__,
                }
            yield "HDF5", by_axis(readers, values)

    def other_data(self, fields: Mapping[str, Any]) -> None:
        lines, same, worst, sizes = [], [], [], []
        for title, values in fields.items():
            theirs, ours = self.work / "theirs.b2nd", self.work / "ours.b2nd"
            blosc2.asarray(values, urlpath=theirs, mode="w")
            ss.write_array(ours, values)
            readers = {
                "shardsmith on theirs": ss.open_array(theirs).read,
                "shardsmith on ours": ss.open_array(ours).read,
            }
            times = by_axis({**readers, **with_blosc2(theirs)}, values)
            peer = best_of(times, "python-blosc2")
            gains = list(peer / times["shardsmith on theirs"])
            same += gains
            worst.append(max(peer) / max(times["shardsmith on ours"]))
            sizes.append(ours.stat().st_size / theirs.stat().st_size)
            ours_worst = f"{duration(max(times['shardsmith on ours']))} ({worst[-1]:.1f}×)"
            lines.append(
                [
                    title,
                    str(values.shape),
                    span(gains),
                    duration(max(peer)),
                    ours_worst,
                    f"{sizes[-1]:.2f}×",
                ]
            )
        header = [
            "Data",
            "Shape",
            "Our speed on its file",
            "Its worst axis",
            "Ours, in our layout",
            "Our size",
        ]
        self.tables.append(markdown_table(header, lines))
        self.judge("Every axis of python-blosc2's default files", same, 1)
        self.judge("Worst axis in our layout against its worst", worst, 8)
        shown = f"{min(sizes):.2f} to {max(sizes):.2f}×"
        self.verdicts.append(
            verdict("Size in our layout", shown, "1.15× or less", max(sizes) <= 1.15)
        )

    def deflate(self, values: Any) -> None:
        path = self.work / "deflate.h5"
        with h5py.File(path, "w") as file:
            file.create_dataset("a", data=values, compression="gzip", shuffle=True)
        with h5py.File(path) as file:
            readers = {"shardsmith": ss.open_array(path).read, "h5py": file["a"].__getitem__}
            times = by_axis(readers, values)
            whole = race(readers, [...], values)
        ratios = [
            *np.divide(times["h5py"], times["shardsmith"]),
            whole["h5py"] / whole["shardsmith"],
        ]
        self.judge("Shuffle with deflate against h5py: each axis, and whole", ratios, 3)

    def crops(self, values: Any) -> None:
        default, ours, zarr = (self.work / name for name in ("theirs.b2nd", "ours.b2nd", "a.zarr"))
        blosc2.asarray(values, urlpath=default, mode="w")
        ss.write_array(ours, values, patch=(64, 64, 64))
        spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(zarr)}}
        blosc = {"cname": "lz4", "clevel": 5, "shuffle": "shuffle", "typesize": values.itemsize}
        inner = {
            "chunk_shape": [32] * 3,
            "codecs": ["bytes", {"name": "blosc", "configuration": blosc}],
        }
        metadata = {
            "shape": values.shape,
            "data_type": values.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [256] * 3}},
            "codecs": [{"name": "sharding_indexed", "configuration": inner}],
        }
        tensorstore.open({**spec, "metadata": metadata}, create=True).result().write(
            values
        ).result()
        context = tensorstore.Context({"data_copy_concurrency": {"limit": CORES}})
        readers = {
            "shardsmith": lambda key: ss.open_array(ours)[key],
            "python-blosc2, our file": lambda key: blosc2.open(ours, mode="r", mmap_mode="r")[key],
            "python-blosc2, its file": lambda key: blosc2.open(default, mode="r", mmap_mode="r")[
                key
            ],
            "TensorStore": lambda key: (
                tensorstore.open(spec, context=context).result()[key].read().result()
            ),
        }
        corners = np.random.default_rng(0).integers(np.subtract(values.shape, 63), size=(100, 3))
        times = race(
            readers,
            [tuple(slice(at, at + 64) for at in corner) for corner in corners.tolist()],
            values,
        )
        lines = [row(name, seconds=[taken]) for name, taken in times.items()]
        self.tables.append(markdown_table(["Open and one 64³ crop", "Time"], lines))
        self.judge(
            "The crop against python-blosc2",
            [best_of(times, "python-blosc2") / times["shardsmith"]],
            2,
        )
        self.judge("The crop against TensorStore", [times["TensorStore"] / times["shardsmith"]], 1)


def noisy_field(shape: tuple[int, ...]) -> Any:
    """Smooth waves, with noise of a twentieth of their height."""
    axes = np.ogrid[tuple(slice(0, 1, size * 1j) for size in shape)]
    waves = sum(np.sin(math.tau * (k + 1) * axis).astype(np.float32) for k, axis in enumerate(axes))
    return waves + np.random.default_rng(0).standard_normal(shape, np.float32) / 20


def measurements() -> dict[str, Any]:
    found = {"Stereo disparities, float32": np.nan_to_num(skimage.data.stereo_motorcycle()[2])}
    path = Path(os.environ.get("SHARDSMITH_TEST_DATA", "."), "arrays/netcdf4/coads_climatology.nc4")
    if path.exists():
        with h5py.File(path) as file:
            found["Sea temperatures (COADS), float32"] = file["SST"][...]
    return found


def main() -> None:
    os.environ["BLOSC_NTHREADS"] = str(CORES)
    given = arguments(__doc__).parse_args()
    work = given.work.resolve() / "arrays"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir(parents=True)
    benchmark = Benchmark(work)
    benchmark.reference_array()
    cube = noisy_field((384, 384, 384))
    benchmark.other_data(
        {
            "Noisy float32": cube,
            "Noisy float32, 4-D": noisy_field((50, 100, 150, 125)),
            **measurements(),
        }
    )
    benchmark.deflate(cube)
    benchmark.crops(cube)
    shutil.rmtree(work)
    parts = [
        describe_machine(["blosc2", "tables", "h5py", "b2h5py", "hdf5plugin", "tensorstore"]),
        *benchmark.tables,
        results_table(benchmark.verdicts),
    ]
    publish(given.report, "slice-arrays", "\n\n".join(parts))


if __name__ == "__main__":
    main()
