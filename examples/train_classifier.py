"""From folders of pictures, one for each class, to a trained classifier.

Usage: train_classifier.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import shardsmith as ss
import skimage.data
import skimage.io
import torch
from torch import nn

CLASSES = ["brick", "chelsea", "coffee", "grass", "gravel"]


def write_folders(folder: Path) -> None:
    """Patches of scikit-image's photographs. Those for validation are from the bottom of each."""
    random = np.random.default_rng(0)
    for name in CLASSES:
        photograph = getattr(skimage.data, name)()
        parts = {"train": (photograph[:-100], 200), "val": (photograph[-100:], 40)}
        for split, (part, count) in parts.items():
            (folder / split / name).mkdir(parents=True, exist_ok=True)
            for i in range(count):
                top, left = random.integers(np.subtract(part.shape[:2], 80))
                patch = part[top : top + 80, left : left + 80]
                skimage.io.imsave(folder / split / name / f"{i}.jpg", patch, check_contrast=False)


def small_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 16), (16, 32), (32, 64)]:
        layers += [nn.Conv2d(inputs, outputs, 3, 2), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def main(folder: Path) -> None:
    write_folders(folder / "textures")
    packed = folder / "packed"
    print(ss.pack_images(folder / "textures", packed, labels=True, overwrite=True))
    train, validation = ss.open(packed, "train"), ss.open(packed, "validation")
    augment = ss.Decode(
        48, crop="random", resize=64, flip=True, mean=0.5, std=0.25, dtype="float32"
    )
    centre = ss.Decode(48, resize=64, mean=0.5, std=0.25, dtype="float32")
    batches = ss.Loader(train, 32, decode=augment).to_torch()
    held_out = ss.Loader(validation, 64, shuffle=False, decode=centre).to_torch()

    torch.manual_seed(0)
    torch.set_num_threads(1)  # The other cores decode.
    model = small_network(len(train.class_names()))
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for epoch in range(6):
        model.train()
        for batch in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch["image"]), batch["label"]).backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            right = sum(int((model(b["image"]).argmax(1) == b["label"]).sum()) for b in held_out)
        print(f"Epoch {epoch}: {right} of {len(validation)} held-out pictures are right.")
    if right < 0.7 * len(validation):
        sys.exit("The classifier is poor.")
    print("It has learnt to tell apart " + ", ".join(train.class_names()) + ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
