"""From NetCDF files, one for each year, to a model that forecasts the next step.

Usage: train_forecaster.py FOLDER
"""

import sys
from pathlib import Path

import shardsmith as ss
import torch
from sample_files import write_weather
from torch import nn


def windows_of(paths: list[Path]) -> ss.Dataset:
    """Two steps to look at, and a third to forecast."""
    years = [ss.open_array(path, "t2m", decode=True) for path in paths]
    return ss.windows({"t2m": ss.concat_arrays(years, "time")}, size={"time": 3})


def main(folder: Path) -> None:
    write_weather(folder)
    paths = sorted(folder.glob("weather/*.nc"))
    train, test = windows_of(paths[:-1]), windows_of(paths[-1:])
    stats = train.stats()
    batches = ss.Loader(train, 32, normalize=stats).to_torch()
    [held_out] = ss.Loader(test, len(test), normalize=stats, format="torch")
    past, future = held_out["t2m"][:, :2], held_out["t2m"][:, 2:]

    def kelvins_off(forecast: torch.Tensor) -> float:
        return float((forecast - future).square().mean().sqrt() * stats["t2m"]["deviation"])

    torch.manual_seed(0)
    torch.set_num_threads(1)  # The other cores read.
    model = nn.Sequential(
        nn.Conv2d(2, 8, 3, padding=1, padding_mode="circular"), nn.GELU(), nn.Conv2d(8, 1, 1)
    )
    optimizer = torch.optim.AdamW(model.parameters(), 2e-2)
    for epoch in range(4):
        for batch in batches:
            optimizer.zero_grad()
            nn.functional.mse_loss(model(batch["t2m"][:, :2]), batch["t2m"][:, 2:]).backward()
            optimizer.step()
        with torch.no_grad():
            error = kelvins_off(model(past))
        print(f"Epoch {epoch}: the forecast for the held-out year is off by {error:.2f} K.")
    unchanged = kelvins_off(past[:, 1:])
    if error > unchanged / 2:
        sys.exit("The forecaster is poor.")
    print(f"It has learnt: to forecast no change is off by {unchanged:.2f} K.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
