"""HEIF files that have the boxes of a picture, and no pixels."""

import struct


def box(kind, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", 8 + len(body), kind) + body


def clap(width, height, right=0, down=0, denominator=2):
    parts = [(round(2 * value), denominator) for value in (width, height, right, down)]
    return box(b"clap", *(struct.pack(">iI", *part) for part in parts))


def heif(properties, brand=b"heic"):
    """The boxes of a picture of 64 by 48. A crop that belongs to no item comes last."""
    own = [box(b"ispe", struct.pack(">III", 0, 64, 48)), *properties]
    ties = box(b"ipma", struct.pack(">IIHB", 0, 1, 1, len(own)), bytes(range(1, len(own) + 1)))
    return box(b"ftyp", brand, bytes(4), b"mif1", brand) + box(
        b"meta",
        bytes(4),
        box(b"pitm", struct.pack(">IH", 0, 1)),
        box(b"iloc", bytes(8)),
        box(b"iprp", box(b"ipco", *own, clap(1, 1)), ties),
    )
