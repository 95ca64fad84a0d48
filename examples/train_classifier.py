"""From folders of images, one for each class, to a trained classifier.

Usage: train_classifier.py FOLDER
"""

import sys
from pathlib import Path

import shardsmith as ss
import torch
from sample_files import write_textures
from torch import nn


def small_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in [(3, 16), (16, 32), (32, 64)]:
        layers += [nn.Conv2d(inputs, outputs, 3, 2), nn.BatchNorm2d(outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def main(folder: Path) -> None:
    write_textures(folder)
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
        print(f"Epoch {epoch}: {right} of {len(validation)} held-out images are right.")
    if right < 0.7 * len(validation):
        sys.exit("The classifier is poor.")
    print("It has learnt to tell apart " + ", ".join(train.class_names()) + ".")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
