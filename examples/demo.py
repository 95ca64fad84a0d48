"""Packs data that comes with Python and scikit-image, and reads it back."""

import io
import json
import random
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import sentencepiece
import shardsmith as ss
import skimage.data
from PIL import Image
from sample_files import write_captions


def shardsmith(*arguments: str, folder: Path) -> None:
    print("\n$ shardsmith", *arguments, flush=True)
    subprocess.run([sys.executable, "-m", "shardsmith", *arguments], cwd=folder, check=True)


def images(folder: Path) -> None:
    write_captions(folder)
    shardsmith(
        "pack",
        "images",
        "captions.csv",
        "-o",
        "dataset",
        "--shard-rows",
        "4",
        "--overwrite",
        folder=folder,
    )
    shardsmith("info", "dataset", folder=folder)
    shardsmith("verify", "dataset", folder=folder)

    print("\nThe rows in a shuffled order, each decoded by Pillow:")
    dataset = ss.open(folder / "dataset")
    for number in random.Random(0).sample(range(len(dataset)), len(dataset)):
        row = dataset[number]
        picture = Image.open(io.BytesIO(row["image"])).convert("RGB")
        size = f"{picture.width}x{picture.height}"
        print(f"  {number:2}  {row['format']:4}  {size:>9}  {row['caption']!r}")

    # The same rows as Parquet, whose files are read in place like any others.
    shardsmith(
        "pack",
        "table",
        "dataset",
        "-o",
        "parquet",
        "--format",
        "parquet",
        "--overwrite",
        folder=folder,
    )
    shardsmith("show", "parquet/train/*.parquet", "--rows", "5", folder=folder)


def text(folder: Path) -> None:
    """Python's own help topics, with a small tokenizer that is trained on them."""
    with open(folder / "topics.jsonl", "w", encoding="utf-8") as file:
        file.writelines(json.dumps({"id": id, "text": page}) + "\n" for id, page in topics.items())
    with open(folder / "topics.model", "wb") as model:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter("\n".join(topics.values()).splitlines()),
            model_writer=model,
            model_type="bpe",
            vocab_size=2000,
            minloglevel=2,
        )
    pack = "pack text topics.jsonl -o text --tokenizer topics.model --eos --overwrite"
    shardsmith(*pack.split(), folder=folder)
    shardsmith("show", "text", "--split", "train", "--rows", "3", folder=folder)
    shardsmith("export", "megatron", "text", "-o", "megatron", folder=folder)


def arrays(folder: Path) -> None:
    """A photograph and the depths that were measured for it."""
    photograph, _, disparities = skimage.data.stereo_motorcycle()
    ss.write_array(folder / "depth.b2nd", disparities, attrs={"units": "pixels"})
    shardsmith("info", "depth.b2nd", folder=folder)
    shardsmith("slice", "depth.b2nd", "250:253,::150", folder=folder)

    print(
        ss.pack_arrays(
            {"photo": photograph, "depth": disparities}, folder / "arrays", overwrite=True
        )
    )
    for row in ss.open(folder / "arrays"):
        print(f"  {row['id']}: the middle column's median is {np.median(row['array'][:, 370]):.1f}")


def heat(diffusivity: float) -> Iterator[tuple[float, list[Any]]]:
    """A hot spot that spreads over a plate, as a CGNS tree for every fiftieth iteration."""
    x, y = np.indices((64, 64), float)
    temperature = np.exp(-((x - 20) ** 2 + (y - 32) ** 2) / 18)
    grid = [["CoordinateX", x, [], "DataArray_t"], ["CoordinateY", y, [], "DataArray_t"]]
    for time in range(201):
        if time % 50 == 0:
            parts = [
                ["ZoneType", "Structured", [], "ZoneType_t"],
                ["GridCoordinates", None, grid, "GridCoordinates_t"],
                ["Heat", None, [["Temperature", temperature, [], "DataArray_t"]], "FlowSolution_t"],
            ]
            zone = ["Plate", np.int32([[64, 63, 0]] * 2), parts, "Zone_t"]
            base = ["Base", np.int32([2, 2]), [zone], "CGNSBase_t"]
            yield time, ["CGNSTree", None, [base], "CGNSTree_t"]
        around = sum(np.roll(temperature, shift, axis) for shift in (1, -1) for axis in (0, 1))
        temperature = temperature + diffusivity * (around - 4 * temperature)


def simulations(folder: Path) -> None:
    runs = ({"diffusivity": value, "sample": heat(value)} for value in (0.05, 0.1, 0.2))
    print(ss.pack_cgns(runs, folder / "heat", overwrite=True))
    shardsmith("info", "heat", folder=folder)
    for row in ss.open(folder / "heat"):
        peaks = row["sample"].field("Temperature").max(axis=(1, 2))
        print(f"  at diffusivity {row['diffusivity']}, the peak falls as {peaks.round(2)}")


if __name__ == "__main__":
    for demo in (images, text, arrays, simulations):
        demo(Path(sys.argv[1]))
    for name in ("dataset", "text", "arrays", "heat"):
        shardsmith("report", name, "-o", f"{name}.html", folder=Path(sys.argv[1]))
    print(f"\nOpen the .html files in {sys.argv[1]} to see what was packed.")
