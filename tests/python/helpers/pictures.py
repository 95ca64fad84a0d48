"""Making pictures, and decoding them with the loader and with Pillow."""

import io

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from PIL import Image, ImageOps
from support import picture


def scene(size=(96, 64), seed=0):
    """Smooth shapes with some grain, like a photograph."""
    random = np.random.default_rng(seed)
    shapes = Image.fromarray(random.integers(20, 235, (7, 9, 3), np.uint8)).resize(size)
    grain = random.integers(-12, 13, (size[1], size[0], 1))
    return Image.fromarray(np.clip(np.asarray(shapes) + grain, 0, 255).astype(np.uint8))


def exif_with(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def saved(image, format="PNG", orientation=None, **options):
    if orientation:
        options["exif"] = exif_with(orientation)
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def places(size):
    """A mask whose value says where each pixel is."""
    return Image.fromarray(np.arange(size[0] * size[1], dtype=np.uint16).reshape(size[::-1]))


def dataset_of(images, **columns):
    return ss.from_arrow(pa.table({"n": range(len(images)), "image": images, **columns}))


def decoded(images, size=None, columns=None, **options):
    """One batch of all the files, in order."""
    dataset = dataset_of(images, **(columns or {}))
    [batch] = ss.Loader(dataset, len(images), shuffle=False, decode=ss.Decode(size, **options))
    return batch


def upright(file):
    return ImageOps.exif_transpose(Image.open(io.BytesIO(file)))


def on_white(image):
    if image.mode.startswith("I"):
        values = np.asarray(image)
        values = np.where(values == image.info.get("transparency"), 255, values >> 8)
        return Image.fromarray(values.astype(np.uint8)).convert("RGB")
    if not image.has_transparency_data:
        return image.convert("RGB")
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def apart(planes, image):
    """How far each value is from Pillow's."""
    expected = np.asarray(image).transpose(2, 0, 1)
    assert planes.shape == expected.shape
    return np.abs(planes.astype(int) - expected)


def pack_turned_images():
    """Into `out`, stored 24 wide and 16 high, in each orientation. Returns the files."""
    images = [
        picture(0, (24, 16), format, exif=exif_with(orientation))
        for format in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF")
        for orientation in range(1, 9)
    ]
    ss.pack_images([{"text_zh": "猫", "image": image} for image in images], "out", quiet=True)
    return images


def damaged_png():
    """Its chunks are whole, but its pixels do not decode."""
    contents = bytearray(picture(format="PNG"))
    contents[50:70] = bytes(20)
    with pytest.raises((OSError, SyntaxError)):
        Image.open(io.BytesIO(contents)).load()
    return bytes(contents)
