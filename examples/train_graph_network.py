"""From CGNS files, each with a mesh of its own, to a trained graph network.

Usage: train_graph_network.py FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import CGNS.MAP
import numpy as np
import shardsmith as ss
import torch
from torch import nn


def node(name: str, label: str, value: Any = None, *children: list[Any]) -> list[Any]:
    if isinstance(value, str):
        value = np.frombuffer(value.encode(), "S1")
    return [name, None if value is None else np.asfortranarray(value), list(children), label]


def write_plate(path: Path, random: np.random.Generator) -> None:
    """A plate with one hot edge, after some heat has spread into it."""
    shape, heat = random.integers(6, 12, 2), random.uniform(1, 2)
    x, y = np.indices(shape) / 10
    temperature = heat * np.exp(-5 * x)
    hot_edge = node("PointRange", "IndexRange_t", np.array([[1, 1], [1, shape[1]]], "i4"))
    grid = [node("CoordinateX", "DataArray_t", x), node("CoordinateY", "DataArray_t", y)]
    zone = node(
        "Plate",
        "Zone_t",
        np.array([[n, n - 1, 0] for n in shape], "i4"),
        node("ZoneType", "ZoneType_t", "Structured"),
        node("GridCoordinates", "GridCoordinates_t", None, *grid),
        node("Solution", "FlowSolution_t", None, node("Temperature", "DataArray_t", temperature)),
        node("ZoneBC", "ZoneBC_t", None, node("hot", "BC_t", "BCDirichlet", hot_edge)),
    )
    inputs = node("heat", "DataArray_t", np.array([heat]))
    bases = [
        node("Base", "CGNSBase_t", np.array([2, 2], "i4"), zone),
        node("Global", "CGNSBase_t", np.array([1, 1], "i4"), inputs),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    CGNS.MAP.save(str(path), node("CGNSTree", "CGNSTree_t", None, *bases))


class GraphNetwork(nn.Module):
    """It is not told where a node lies, so it has to learn along the edges how far the heat is."""

    def __init__(self, width: int = 16, rounds: int = 4) -> None:
        super().__init__()
        self.encode, self.decode = nn.Linear(2, width), nn.Linear(width, 1)
        self.rounds = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(rounds))

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        heat = batch["heat"][batch["batch"]]
        state = self.encode(torch.stack([heat, heat * batch["boundary/hot"]], 1))
        source, target = batch["edge_index"]
        degree = torch.bincount(target)[:, None]
        for layer in self.rounds:
            around = torch.zeros_like(state).index_add(0, target, state[source]) / degree
            state = state + torch.relu(layer(torch.cat([state, around], 1)))
        return self.decode(state)[:, 0]


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    for split, count in [("train", 48), ("test", 8)]:
        for i in range(count):
            write_plate(folder / "plates" / split / f"{i}.cgns", random)
    packed = folder / "packed"
    print(ss.pack_cgns(folder / "plates", packed, float32=True, overwrite=True))
    batches = ss.Loader(ss.open(packed, "train"), 8, graph=True, fields=["Temperature"]).to_torch()
    [held_out] = ss.Loader(ss.open(packed, "test"), 8, graph=True, format="torch")

    torch.manual_seed(0)
    torch.set_num_threads(1)  # The graphs are too small to gain from more.
    model = GraphNetwork()
    optimizer = torch.optim.Adam(model.parameters(), 1e-2)
    errors = []
    for epoch in range(20):
        with torch.no_grad():
            errors.append(nn.functional.mse_loss(model(held_out), held_out["Temperature"]).item())
        if epoch % 4 == 0:
            print(f"Epoch {epoch}: the loss on held-out plates is {errors[-1]:.4f}.")
        for batch in batches:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(batch), batch["Temperature"]).backward()
            optimizer.step()
    if errors[-1] > 0.1 * held_out["Temperature"].var():
        sys.exit("The network is poor.")
    print(f"The loss fell from {errors[0]:.4f} to {errors[-1]:.4f}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
