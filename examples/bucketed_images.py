"""From a CSV of photographs and captions to batches that each have one size.

Usage: bucketed_images.py FOLDER
"""

import csv
import sys
from pathlib import Path

import numpy as np
import shardsmith as ss
import skimage.data
import skimage.io


def write_list(folder: Path) -> Path:
    """Parts of scikit-image's photographs, in many proportions. Some are listed twice."""
    random = np.random.default_rng(0)
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    rows = []
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        photograph = getattr(skimage.data, name)()
        for part in range(50):
            height, width = random.integers(60, photograph.shape[:2]).tolist()
            path = f"photos/{name}_{part}.jpg"
            skimage.io.imsave(folder / path, photograph[:height, :width], check_contrast=False)
            rows.append([path, f"a corner of {name}"])
    with (folder / "captions.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["path", "caption"], *rows, *rows[:20]])
    return folder / "captions.csv"


def main(folder: Path) -> None:
    print(ss.pack_images(write_list(folder), folder / "images", overwrite=True))
    images = ss.open(folder / "images").unique("md5")
    decode = ss.Decode(crop="random", flip=True, mean=0.5, std=0.5, dtype="float16")
    loader = ss.Loader(images, 16, buckets=ss.buckets(128, 32), min_size=96, decode=decode)
    for batch in loader:
        print(f"  {batch['image'].shape}: {batch['caption'][0]}, ...")
    print(f"An epoch has {len(loader)} batches; {loader.left_out} of {len(images)} are too small.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
