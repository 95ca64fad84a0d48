"""Planes and crops of Zarr stores, beside TensorStore and zarrs, from memory and from the disk."""

import gc
import os
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import shardsmith as ss
import tensorstore
import zarr
from harness import (
    CORES,
    arguments,
    bring_into_cache,
    describe_machine,
    duration,
    evict,
    markdown_table,
    print_targets,
    publish,
    verdict,
)

SIDE, CROP = 384, 64
LAYOUTS: dict[str, dict[str, Any]] = {
    "plain": {"chunks": (64,) * 3},
    "sharded": {"chunks": (32,) * 3, "shards": (192,) * 3},
}
CODECS: dict[str, Any] = {
    "zstd": zarr.codecs.ZstdCodec(),
    "Blosc, LZ4": zarr.codecs.BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
}
TARGETS = {"zstd": 1, "Blosc, LZ4": 3}
SELECTIONS = ["Plane, axis 0", "Axis 1", "Axis 2", f"{CROP}³ crop"]
Reader = Callable[[Any], Any]


def field() -> Any:
    """Smooth waves, with noise of a twentieth of their height."""
    axes = np.ogrid[(slice(0, 1, SIDE * 1j),) * 3]
    waves = sum(np.sin(2 * np.pi * (k + 1) * axis).astype("f4") for k, axis in enumerate(axes))
    return waves + np.random.default_rng(0).standard_normal((SIDE,) * 3, np.float32) / 20


def with_tensorstore(path: Path) -> Reader:
    """Without a cache of decoded chunks, which no reader here has."""
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    context = tensorstore.Context({"data_copy_concurrency": {"limit": CORES}})
    array = tensorstore.open(spec, context=context).result()
    return lambda key: array[key].read().result()


def with_zarrs(path: Path) -> Reader:
    pipeline = {"path": "zarrs.ZarrsCodecPipeline", "strict": True}
    with zarr.config.set({"codec_pipeline": pipeline}):
        return zarr.open_array(path, mode="r").__getitem__


READERS: dict[str, Callable[[Path], Reader]] = {
    "shardsmith": lambda path: ss.open_array(path).read,
    "TensorStore": with_tensorstore,
    "zarrs": with_zarrs,
}


def keys_of(selection: int, count: int) -> list[Any]:
    """A plane is a slice of length 1, since zarrs leaves some integer keys to zarr-python."""
    rng = np.random.default_rng(selection)
    if selection == 3:
        corners = rng.integers(SIDE - CROP + 1, size=(3 * count, 3)).tolist()
        return [tuple(slice(at, at + CROP) for at in corner) for corner in corners]
    # One from each stretch of a chunk's depth, on which the work of some readers depends.
    depths = (np.arange(count) + 0.5) * 64 / count
    places = (64 * rng.integers(SIDE // 64, size=count) + depths).astype(int).tolist()
    return [(slice(None),) * selection + (slice(at, at + 1),) for at in places]


def seconds_to_read(read: Reader, key: Any, values: Any) -> float:
    start = time.perf_counter()
    result = read(key)
    seconds = time.perf_counter() - start
    assert np.array_equal(result, values[key])
    return seconds


def warm(path: Path, keys: list[Any], values: Any) -> dict[str, float]:
    """Each array stays open. The first round is not counted."""
    readers = {name: opener(path) for name, opener in READERS.items()}
    rounds: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(4):
        for name, read in readers.items():
            rounds[name].append(statistics.mean(seconds_to_read(read, key, values) for key in keys))
    return {name: statistics.median(times[1:]) for name, times in rounds.items()}


def cold(path: Path, keys: list[Any], values: Any) -> dict[str, float]:
    """For each read the store is evicted, and the array opened anew."""
    times: dict[str, list[float]] = {name: [] for name in READERS}
    for key in keys:
        for name, opener in READERS.items():
            evict(path)
            times[name].append(seconds_to_read(opener(path), key, values))
    return {name: statistics.median(taken) for name, taken in times.items()}


def main() -> None:
    given = arguments(__doc__).parse_args()
    path = given.work.resolve() / "slices.zarr"
    values = field()
    gc.freeze()  # Each eviction collects garbage.
    lines, verdicts = [], []
    for codec, compressor in CODECS.items():
        ratios: dict[str, list[float]] = {"warm": [], "cold": []}
        for layout, options in LAYOUTS.items():
            zarr.create_array(path, data=values, compressors=compressor, overwrite=True, **options)
            os.sync()
            for state, race in {"warm": warm, "cold": cold}.items():
                bring_into_cache(path)
                results = [race(path, keys_of(i, 7), values) for i in range(len(SELECTIONS))]
                ours = [result.pop("shardsmith") for result in results]
                lines.append([f"{codec}, {layout}, {state}", "shardsmith", *map(duration, ours)])
                pairs = list(zip(results, ours, strict=True))
                for peer in results[0]:
                    cells = (
                        f"{duration(one[peer])} ({one[peer] / own:.1f}×)" for one, own in pairs
                    )
                    lines.append(["", peer, *cells])
                ratios[state] += [min(one.values()) / own for one, own in pairs]
        for state, found in ratios.items():
            measure = f"{codec}, {state}, against the faster peer"
            shown = f"{min(found):.1f} to {max(found):.1f}×"
            target = TARGETS[codec]
            verdicts.append(verdict(measure, shown, f"{target}× or more", min(found) >= target))
    shutil.rmtree(path)
    parts = [
        describe_machine(["zarr", "zarrs", "tensorstore"]),
        markdown_table(["Store", "Reader", *SELECTIONS], lines),
    ]
    publish(given.report, "zarr-slices", "\n\n".join(parts))
    print_targets(verdicts)


if __name__ == "__main__":
    main()
