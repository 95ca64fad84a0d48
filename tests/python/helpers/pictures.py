"""Making pictures, and decoding them with the loader and with Pillow."""

import io

import numpy as np
import pyarrow as pa
import shardsmith as ss
from PIL import Image, ImageOps


def scene(size=(96, 64), seed=0):
    """Smooth shapes with some grain, like a photograph."""
    random = np.random.default_rng(seed)
    shapes = Image.fromarray(random.integers(20, 235, (7, 9, 3), np.uint8)).resize(size)
    grain = random.integers(-12, 13, (size[1], size[0], 1))
    return Image.fromarray(np.clip(np.asarray(shapes) + grain, 0, 255).astype(np.uint8))


def saved(image, format="PNG", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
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
