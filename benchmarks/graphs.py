"""Batches of whole meshes, beside PyTorch Geometric's DataLoader on the same graphs."""

import shutil
import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shardsmith as ss
import torch
from harness import (
    CORES,
    arguments,
    bring_into_cache,
    describe_machine,
    evict,
    in_child,
    markdown_table,
    publish,
)

# PyTorch Geometric 2.8 calls this when it is imported, and torch 2.16 no longer has it.
vars(torch.jit).setdefault("script", lambda code: code)

from torch_geometric.data import Data  # noqa: E402
from torch_geometric.loader import DataLoader  # noqa: E402
from torch_geometric.transforms import FaceToEdge  # noqa: E402

SAMPLES, SIDE, BATCH = 192, 170, 8
FIELDS = ["u", "v", "p", "k"]


def node(name: str, label: str, value: Any = None, *children: list[Any]) -> list[Any]:
    return [name, value, list(children), label]


def make_mesh(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Triangles on a grid, whose points are numbered at random within each line."""
    random = np.random.default_rng(seed)
    shape = (SIDE + seed % 16, SIDE)
    n = random.permuted(np.arange(np.prod(shape)).reshape(shape), axis=1)
    a, b, c, d = n[:-1, :-1], n[1:, :-1], n[1:, 1:], n[:-1, 1:]
    return random.random((n.size, 2), "f4"), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3)


def write_graphs(folder: Path, shared: bool) -> None:
    def samples() -> Iterable[list[Any]]:
        for i in range(SAMPLES):
            pos, faces = make_mesh(0 if shared else i)
            random = np.random.default_rng([i, 1])
            fields = {name: random.random(len(pos), "f4") for name in FIELDS}
            tensors = {k: torch.from_numpy(v) for k, v in (fields | {"pos": pos}).items()}
            graph = FaceToEdge()(Data(face=torch.from_numpy(faces.T), **tensors))
            torch.save(graph.to_dict(), folder / f"saved/{i}.pt")
            axes = {"CoordinateX": pos[:, 0], "CoordinateY": pos[:, 1]}
            arrays = [[node(k, "DataArray_t", v) for k, v in d.items()] for d in (axes, fields)]
            elements = [
                node("ElementRange", "IndexRange_t", np.array([1, len(faces)])),
                node("ElementConnectivity", "DataArray_t", faces.ravel().astype("i4") + 1),
            ]
            zone = node(
                "Zone",
                "Zone_t",
                np.array([[len(pos), len(faces), 0]]),
                node("GridCoordinates", "GridCoordinates_t", None, *arrays[0]),
                node("Solution", "FlowSolution_t", None, *arrays[1]),
                node("Triangles", "Elements_t", np.array([5, 0]), *elements),
            )
            base = node("Base", "CGNSBase_t", np.array([2, 2]), zone)
            yield node("CGNSTree", "CGNSTree_t", None, base)

    shutil.rmtree(folder, ignore_errors=True)
    (folder / "saved").mkdir(parents=True)
    ss.pack_cgns(samples(), folder / "packed", quiet=True)


class SavedGraphs:
    """As PyTorch Geometric's datasets keep graphs on disk: a file each, with its edges."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __len__(self) -> int:
        return SAMPLES

    def __getitem__(self, i: int) -> Data:
        return Data(**torch.load(self.folder / f"saved/{i}.pt", mmap=True))


def ours(folder: Path, shuffle: bool = True) -> Iterable[Any]:
    return ss.Loader(ss.open(folder / "packed"), BATCH, graph=True, shuffle=shuffle, format="torch")


def theirs(folder: Path, workers: int, shuffle: bool = True) -> Iterable[Any]:
    loader: Iterable[Any] = DataLoader(SavedGraphs(folder), BATCH, shuffle, num_workers=workers)
    return loader


def check_equal(folder: Path) -> None:
    for own, other in zip(ours(folder, False), theirs(folder, 0, False), strict=True):
        for key in ["pos", "edge_index", "batch", "ptr", *FIELDS]:
            if not torch.equal(own[key], other[key]):
                raise RuntimeError(f"the batches differ in {key}")


def first_epoch(make: Callable[[], Iterable[Any]]) -> float:
    start = time.perf_counter()
    for _ in make():
        pass
    return time.perf_counter() - start


def rate(make: Callable[[], Iterable[Any]], folder: Path, cold: bool) -> float:
    seconds = []
    for _ in range(3):
        (evict if cold else bring_into_cache)(folder)
        seconds.append(in_child(partial(first_epoch, make)))
    return SAMPLES / statistics.median(seconds)


def main() -> None:
    options = arguments(__doc__).parse_args()
    folder, rows = options.work / "graphs", []
    for shared in (True, False):
        in_child(partial(write_graphs, folder, shared))
        in_child(partial(check_equal, folder))
        for cold in (False, True):
            own = rate(partial(ours, folder), folder / "packed", cold)
            other = max(
                rate(partial(theirs, folder, n), folder / "saved", cold) for n in (0, CORES)
            )
            case = f"{'One mesh' if shared else 'A mesh each'}, {'cold' if cold else 'warm'}"
            rows.append([case, f"{own:,.0f}", f"{other:,.0f}", f"{own / other:.1f}×"])
    header = ["Graphs a second", "shardsmith", "PyTorch Geometric, from saved edges", "Ratio"]
    machine = describe_machine(["torch", "torch-geometric"])
    publish(options.report, "graphs", f"{machine}\n\n{markdown_table(header, rows)}")


if __name__ == "__main__":
    main()
