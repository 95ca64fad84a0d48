"""Shuffled, normalized forecast windows, beside xarray in a torch DataLoader."""

import shutil
import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shardsmith as ss
import torch
import xarray as xr
import zarr
from harness import (
    CORES,
    arguments,
    bring_into_cache,
    describe_machine,
    evict,
    in_child,
    markdown_table,
    print_targets,
    publish,
    verdict,
)
from numcodecs import Blosc
from scipy.ndimage import zoom

VARIABLES = {"t2m": (280, 20), "msl": (101_000, 1100), "u10": (0, 6), "v10": (0, 5)}
SIZE, BATCH, RUNS, TARGET = 3, 32, 3, 10


class Case(NamedTuple):
    title: str
    steps: int
    grid: tuple[int, int]
    write: Callable[[xr.Dataset, Path], None]


def write_zarr(data: xr.Dataset, folder: Path, steps: int, version: int, **codec: Any) -> None:
    chunks = (steps, data.sizes["lat"], data.sizes["lon"])
    encoding = {name: {"chunks": chunks} | codec for name in data}
    data.to_zarr(folder / "all.zarr", encoding=encoding, zarr_format=version, consolidated=False)


def write_years(data: xr.Dataset, folder: Path) -> None:
    for year, part in enumerate(np.array_split(np.arange(data.sizes["time"]), 4)):
        own = data.isel(time=part)
        encoding = {
            name: {
                "dtype": "int16",
                "scale_factor": float(own[name].max() - own[name].min()) / 65_000,
                "add_offset": float(own[name].max() + own[name].min()) / 2,
                "_FillValue": -32767,
                "zlib": True,
                "chunksizes": (1, *own[name].shape[1:]),
            }
            for name in own
        }
        own.to_netcdf(folder / f"{year}.nc", encoding=encoding)


LZ4 = partial(write_zarr, version=2, compressors=[Blosc("lz4", 5, Blosc.SHUFFLE)])
ZSTD = partial(write_zarr, version=3, steps=1)
CASES = [
    Case(
        "Zarr 2, Blosc with LZ4, 32×64, 100 steps a chunk", 8000, (32, 64), partial(LZ4, steps=100)
    ),
    Case(
        "Zarr 2, Blosc with LZ4, 128×256, a step a chunk", 1500, (128, 256), partial(LZ4, steps=1)
    ),
    Case("Zarr 3, zstd, 32×64, a step a chunk", 2000, (32, 64), ZSTD),
    Case("Zarr 3, zstd, 128×256, a step a chunk", 1500, (128, 256), ZSTD),
    Case("NetCDF-4, a file a year, int16 with deflate, 128×256", 1500, (128, 256), write_years),
]


def weather(case: Case) -> xr.Dataset:
    """Smooth fields with some noise, whose low bits are as random as a model's."""
    random = np.random.default_rng(0)
    shape = (case.steps, *case.grid)
    fields = {}
    for name, (mean, deviation) in VARIABLES.items():
        coarse = random.standard_normal([n // 4 for n in shape], np.float32)
        values = zoom(coarse, 4, order=1) + random.standard_normal(shape, np.float32) / 100
        fields[name] = (("time", "lat", "lon"), mean + deviation * values)
    return xr.Dataset(fields)


class XarrayWindows(torch.utils.data.Dataset[dict[str, Any]]):
    """Without dask, which would cost it several times as much. Each worker opens the files."""

    def __init__(self, folder: Path, steps: int, pipeline: str | None) -> None:
        self.paths, self.steps, self.pipeline = sorted(folder.iterdir()), steps, pipeline
        self.parts: list[xr.Dataset] = []

    def __len__(self) -> int:
        return self.steps - SIZE + 1

    def __getitem__(self, start: int) -> dict[str, Any]:
        if not self.parts:
            if self.pipeline:
                zarr.config.set({"codec_pipeline.path": self.pipeline})
            zarr_options = {"engine": "zarr", "consolidated": False}
            self.parts = [
                xr.open_dataset(path, cache=False, **(zarr_options if path.is_dir() else {}))
                for path in self.paths
            ]
        each = self.steps // len(self.parts)
        pieces = [
            (self.parts[i], slice(max(start - i * each, 0), start + SIZE - i * each))
            for i in range(start // each, (start + SIZE - 1) // each + 1)
        ]
        window = {}
        for name, (mean, deviation) in VARIABLES.items():
            values = np.concatenate([part.variables[name][steps].values for part, steps in pieces])
            window[name] = ((values - mean) / deviation).astype(np.float32, copy=False)
        return window


def theirs(folder: Path, case: Case, pipeline: str | None) -> Iterable[Any]:
    windows = XarrayWindows(folder, case.steps, pipeline)
    return torch.utils.data.DataLoader(windows, BATCH, shuffle=True, num_workers=CORES)


def ours(folder: Path, block: int = 1) -> ss.Loader:
    paths = sorted(folder.iterdir())
    arrays = {
        name: ss.concat_arrays([ss.open_array(path, name, decode=True) for path in paths])
        for name in VARIABLES
    }
    stats = {name: {"mean": mean, "deviation": each} for name, (mean, each) in VARIABLES.items()}
    windows = ss.windows(arrays, {"time": SIZE})
    return ss.Loader(windows, BATCH, block=block, normalize=stats, format="torch")


def check(folder: Path, case: Case, pipeline: str | None) -> None:
    batch, windows = next(iter(ours(folder))), XarrayWindows(folder, case.steps, pipeline)
    for i, [start] in enumerate(batch["origin"].tolist()):
        for name, values in windows[start].items():
            np.testing.assert_allclose(batch[name][i].numpy(), values, atol=1e-5)


def windows_a_second(make: Callable[[], Iterable[Any]], steps: int) -> float:
    """After the first batch. A cold run starts evicted, and may meet a chunk again."""
    batches = iter(make())
    next(batches)
    start = time.perf_counter()
    count = sum(len(batch["t2m"]) for batch in islice(batches, steps))
    return count / (time.perf_counter() - start)


def measure(folder: Path, case: Case) -> dict[str, tuple[float, float]]:
    is_zarr = next(folder.iterdir()).is_dir()
    pipelines = [None, "zarrs.ZarrsCodecPipeline"] if is_zarr else [None]
    for pipeline in pipelines:
        in_child(partial(check, folder, case, pipeline))
    makers = [partial(ours, folder), *(partial(theirs, folder, case, own) for own in pipelines)]
    results = {}
    for state, prepare in (("warm", bring_into_cache), ("cold", evict)):
        rates: list[list[float]] = [[] for _ in makers]
        for _ in range(RUNS):
            for own, make in zip(rates, makers, strict=True):
                prepare(folder)
                own.append(in_child(partial(windows_a_second, make, 40)))
        first, *others = map(statistics.median, rates)
        results[state] = first, max(others)
    return results


def main() -> None:
    options = arguments(__doc__).parse_args()
    warnings.simplefilter("ignore", zarr.errors.ZarrUserWarning)
    torch.set_num_threads(1)
    rows, verdicts = [], []
    for number, case in enumerate(CASES):
        folder = options.work / "forecast_windows" / str(number)
        if not folder.exists():
            shutil.rmtree(unfinished := folder.with_suffix(".part"), ignore_errors=True)
            unfinished.mkdir(parents=True)
            in_child(lambda case=case, to=unfinished: case.write(weather(case), to))
            unfinished.rename(folder)
        row = [case.title]
        for state, (own, peer) in measure(folder, case).items():
            ratio = f"{own / peer:.1f}×"
            row += [f"{own:,.0f}", f"{peer:,.0f}", ratio]
            verdicts.append(
                verdict(f"{case.title}, {state}", ratio, f"{TARGET}×", own >= TARGET * peer)
            )
        bring_into_cache(folder)
        in_runs = partial(windows_a_second, partial(ours, folder, 8), 40)
        rows.append([*row, f"{statistics.median(in_child(in_runs) for _ in range(RUNS)):,.0f}"])
    header = ["Store", "shardsmith, warm", "xarray", "Ratio", "shardsmith, cold", "xarray", "Ratio"]
    header.append("`block=8`, warm")
    machine = describe_machine(["xarray", "zarr", "zarrs", "netCDF4", "torch"])
    publish(options.report, "forecast-windows", f"{machine}\n\n{markdown_table(header, rows)}")
    print_targets(verdicts)


if __name__ == "__main__":
    main()
