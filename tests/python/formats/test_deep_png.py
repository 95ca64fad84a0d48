"""A PNG of 16 bits is known by its header."""

import numpy as np
import shardsmith as ss
from pictures import saved
from PIL import Image
from support import rows, write


def test_a_16_bit_png_is_kept_whole_without_being_decoded():
    file = bytearray(saved(Image.fromarray(np.arange(600, dtype="u2").reshape(20, 30))))
    file[file.index(b"IDAT") + 4] ^= 0xFF
    write("in/a.png", bytes(file))
    ss.pack_images("in", "out", max_side=10)
    assert [(row["width"], row["height"]) for row in rows()] == [(30, 20)]
