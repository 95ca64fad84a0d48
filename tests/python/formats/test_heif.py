"""The crop, turn and mirror of an AVIF or HEIC picture, which act in the order of their boxes."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
import shardsmith as ss
from heif_boxes import box, clap, heif
from PIL import Image, ImageOps
from support import rejects, rows


def pack(files):
    ss.pack_images(pa.table({"image": files}), "out", max_rejects="100%")
    return rows()


@pytest.mark.parametrize("brand", [b"heic", b"avif"])
def test_size_and_orientation_give_the_image_that_the_boxes_describe(brand):
    pixels = np.arange(48 * 64, dtype=np.int32).reshape(48, 64)

    def middle(values, width, height):
        top, left = (values.shape[0] - height) // 2, (values.shape[1] - width) // 2
        return values[top : top + height, left : left + width]

    files, shown = [], []
    for turns, axis in itertools.product(range(4), range(2)):
        steps = [
            (clap(40, 30), lambda values: middle(values, 40, 30)),
            (box(b"irot", bytes([turns])), lambda values, turns=turns: np.rot90(values, turns)),
            (box(b"imir", bytes([axis])), lambda values, axis=axis: np.flip(values, axis)),
        ]
        for order in [*itertools.permutations(steps), *itertools.permutations(steps, 2)]:
            files.append(heif([part for part, _ in order], brand))
            shown.append(pixels)
            for _, step in order:
                shown[-1] = step(shown[-1])
    for row, expected in zip(pack(files), shown, strict=True):
        stored = Image.fromarray(middle(pixels, row["width"], row["height"]))
        stored.getexif()[0x0112] = row["orientation"]
        assert np.array_equal(ImageOps.exif_transpose(stored), expected)


def test_a_crop_is_rounded_and_kept_within_the_image():
    crops = [clap(41, 31, -11.5, -8.5), clap(39.5, 30), clap(100, 30), clap(40, 30, 22, -19)]
    found = pack([heif([crop]) for crop in crops])
    assert [(row["width"], row["height"]) for row in found] == [
        (41, 31),
        (40, 30),
        (64, 30),
        (30, 20),
    ]


def test_an_impossible_crop_is_a_reject():
    crops = [clap(0, 30), clap(-4, 30), clap(40, 30, 60), clap(40, 30, denominator=0), box(b"clap")]
    assert len(pack([heif([crop]) for crop in [clap(40, 30), *crops]])) == 1
    assert len(rejects()) == len(crops)
