"""Writes the small files that the manual's examples use.

Usage: sample_files.py FOLDER
It needs `pip install scikit-image xarray netCDF4 meshio`.
"""

import csv
import gzip
import itertools
import json
import random
import shutil
import string
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

CAPTIONS = {
    "astronaut.png": "An astronaut in an orange suit, beside a flag",
    "camera.png": "A man behind a camera on a tripod",
    "chelsea.png": "A tabby cat, close up",
    "coffee.png": "A cup of coffee on a red saucer",
    "coins.png": "Old coins in four rows",
    "hubble_deep_field.jpg": "Thousands of galaxies,\nas a space telescope saw them",
    "moon.png": "Craters on the Moon",
    "page.png": "A printed page in uneven light",
    "retina.jpg": "The back of a human eye",
    "rocket.jpg": "A rocket on its launch pad at dusk",
    "not_there.jpg": "A row whose file is missing, to show a reject",
}
TEXTURES = ["brick", "chelsea", "coffee", "grass", "gravel"]
SENTENCES = [
    ["The cat", "The dog", "A bird", "One fox"],
    ["sees", "hears", "follows", "finds"],
    ["the ball", "a tree", "the river", "a friend"],
]
TEMPLATE = (
    "{% for message in messages %}<start>{{ message.role }}\n{{ message.content }}<end>\n"
    "{% endfor %}{% if add_generation_prompt %}<start>assistant\n{% endif %}"
)


def write_captions(folder: Path) -> None:
    """photos/ and captions.csv: photographs that come with scikit-image."""
    import skimage

    shipped = Path(skimage.__file__).parent / "data"
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    with open(folder / "captions.csv", "w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["img_path", "caption"])
        for name, caption in CAPTIONS.items():
            if (shipped / name).exists():
                shutil.copyfile(shipped / name, folder / "photos" / name)
            rows.writerow([f"photos/{name}", caption])


def write_textures(folder: Path) -> None:
    """textures/SPLIT/CLASS/: patches of photographs. Those in val are from the bottom of each."""
    import skimage.data
    from PIL import Image

    places = random.Random(0)
    for name in TEXTURES:
        photograph = getattr(skimage.data, name)()
        parts = {"train": (photograph[:-100], 200), "val": (photograph[-100:], 40)}
        for split, (part, count) in parts.items():
            (own := folder / "textures" / split / name).mkdir(parents=True, exist_ok=True)
            for i in range(count):
                top, left = (places.randrange(side - 80) for side in part.shape[:2])
                Image.fromarray(part[top : top + 80, left : left + 80]).save(own / f"{i}.jpg")


def write_lines(path: Path, rows: Iterable[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def write_text(folder: Path) -> None:
    """corpus.jsonl.gz, logs/ and reviews/: made-up sentences."""
    words = random.Random(0)

    def text(sentences: int) -> str:
        return " ".join(" ".join(map(words.choice, SENTENCES)) + "." for _ in range(sentences))

    write_lines(
        folder / "corpus.jsonl.gz", ({"id": i, "text": text(1 + i % 9)} for i in range(2000))
    )
    for day in range(2):
        numbers = range(500 * day, 500 * (day + 1))
        rows = ({"id": i, "score": i % 10, "text": text(1 + i % 3)} for i in numbers)
        write_lines(folder / f"logs/day{day}.jsonl.gz", rows)
    for split, count in [("train", 80), ("dev", 20)]:
        rows = ({"text": text(1), "stars": 1 + i % 5} for i in range(count))
        write_lines(folder / f"reviews/{split}.jsonl", rows)


def write_chats(folder: Path) -> None:
    """chats.jsonl: requests to count."""
    numbers = random.Random(0)

    def turn() -> list[dict[str, str]]:
        last = numbers.randint(1, 9)
        return [
            {"role": "user", "content": f"Count to {last}."},
            {"role": "assistant", "content": ", ".join(str(n + 1) for n in range(last))},
        ]

    chats = ([m for _ in range(numbers.randint(1, 3)) for m in turn()] for _ in range(400))
    write_lines(folder / "chats.jsonl", ({"messages": chat} for chat in chats))


def write_tokenizer(folder: Path) -> None:
    """model/: a tiny tokenizer and a chat template, as in a model's folder from the Hub."""
    words = {*" ".join(itertools.chain(*SENTENCES)).split(), "Count", "to", "user", "assistant"}
    letters = [*string.ascii_letters, *string.digits, *string.punctuation, "\n", "▁"]
    pieces = dict.fromkeys(["<unk>", *letters, *sorted(words), *sorted("▁" + w for w in words)])
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "never"}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": len(pieces) + i, "content": token, "special": True} | flags
            for i, token in enumerate(["<start>", "<end>"])
        ],
        "pre_tokenizer": spaces,
        "decoder": spaces,
        "model": {"type": "Unigram", "unk_id": 0, "vocab": [[piece, -1.0] for piece in pieces]},
    }
    config = {"eos_token": "<end>", "chat_template": TEMPLATE}
    write_lines(folder / "model/tokenizer.json", [tokenizer])
    write_lines(folder / "model/tokenizer_config.json", [config])


def write_weather(folder: Path) -> None:
    """weather/YEAR.nc: waves of temperature that drift east, stored as int16 as a reanalysis is."""
    import xarray as xr

    (folder / "weather").mkdir(parents=True, exist_ok=True)
    time, lat, lon = np.ogrid[:365, :16, :32]
    for year in range(2020, 2024):
        draw = random.Random(year).random
        phases = [k * (lon - time) / 32 + draw() * lat / 8 + draw() for k in range(1, 6)]
        t2m = 285 + 4 * sum(np.sin(2 * np.pi * phase) for phase in phases)
        packing = {
            "dtype": "int16",
            "scale_factor": 0.001,
            "add_offset": 285.0,
            "_FillValue": -32767,
        }
        data = xr.Dataset({"t2m": (("time", "lat", "lon"), t2m, {"units": "K"})})
        data.to_netcdf(folder / f"weather/{year}.nc", encoding={"t2m": packing})


def write_scans(folder: Path) -> None:
    """scans/ and scans.csv: volumes with a bright ball, and its mask."""
    (folder / "scans").mkdir(parents=True, exist_ok=True)
    rows = ["volume,mask"]
    for i in range(4):
        distance = np.linalg.norm(np.indices((40, 100, 100)).T - (20, 30 + 10 * i, 50), axis=-1).T
        np.save(folder / f"scans/{i}.npy", (1000 / (1 + distance)).astype("int16"))
        np.save(folder / f"scans/{i}_mask.npy", (distance < 5).astype("uint8"))
        rows.append(f"scans/{i}.npy,scans/{i}_mask.npy")
    (folder / "scans.csv").write_text("\n".join(rows) + "\n")


def write_meshes(folder: Path) -> None:
    """runs/: strips of triangles, of different lengths, with a flow along them."""
    import meshio

    (folder / "runs").mkdir(parents=True, exist_ok=True)
    for n in (4, 5, 6):
        points = np.stack([np.arange(n) / 2, np.arange(n) % 2, np.zeros(n)], 1)
        cells = [("triangle", [[i, i + 1, i + 2] for i in range(n - 2)])]
        fields = {"velocity": points * n}, {"pressure": [np.arange(n - 2.0)]}
        meshio.Mesh(points, cells, *fields).write(folder / f"runs/strip{n}.vtu")


if __name__ == "__main__":
    for write in (
        write_captions,
        write_textures,
        write_text,
        write_chats,
        write_tokenizer,
        write_weather,
        write_scans,
        write_meshes,
    ):
        write(Path(sys.argv[1]))
