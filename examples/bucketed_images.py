"""From a CSV of photographs and captions to batches that each have one size.

Usage: bucketed_images.py FOLDER
"""

import csv
import io
import sys
from pathlib import Path
from typing import Any

import numpy as np
import shardsmith as ss
import skimage.data
from PIL import Image, ImageOps


def write_list(folder: Path) -> Path:
    """Parts of scikit-image's photographs, in many proportions. Some are listed twice."""
    random = np.random.default_rng(0)
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    rows = []
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        photograph = Image.fromarray(getattr(skimage.data, name)())
        for part in range(50):
            width, height = random.integers(60, photograph.size).tolist()
            path = f"photos/{name}_{part}.jpg"
            photograph.crop((0, 0, width, height)).save(folder / path)
            rows.append([path, f"a corner of {name}"])
    with (folder / "captions.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["path", "caption"], *rows, *rows[:20]])
    return folder / "captions.csv"


def decode(batch: dict[str, Any], random: np.random.Generator) -> dict[str, Any]:
    """Turns each image upright, scales it to cover its bucket, and crops it at random."""
    pixels = []
    for data, (height, width) in zip(batch["image"], batch["bucket"].tolist(), strict=True):
        image = ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB")
        scale = min(image.width / width, image.height / height)
        left = random.uniform(0, max(image.width - scale * width, 0))
        top = random.uniform(0, max(image.height - scale * height, 0))
        right, bottom = (
            min(left + scale * width, image.width),
            min(top + scale * height, image.height),
        )
        pixels.append(image.resize((width, height), Image.LANCZOS, (left, top, right, bottom)))
    return {"pixels": np.stack(pixels), "caption": batch["caption"]}


def main(folder: Path) -> None:
    print(ss.pack_images(write_list(folder), folder / "images", overwrite=True))
    images = ss.open(folder / "images").unique("md5")
    loader = ss.Loader(images, 16, buckets=ss.buckets(128, 32), min_size=96, transform=decode)
    for batch in loader:
        print(f"  {batch['pixels'].shape}: {batch['caption'][0]}, ...")
    print(f"An epoch has {len(loader)} batches; {loader.left_out} of {len(images)} are too small.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
