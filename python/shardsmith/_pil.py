"""PIL images as files. Pillow is never imported here: a program that has an image has done so."""

from __future__ import annotations

import io
import sys
from typing import Any

_STORED_FORMATS = frozenset(["JPEG", "MPO", "PNG", "GIF", "WEBP", "BMP", "TIFF", "AVIF"])
_PNG_MODES = frozenset(["1", "L", "LA", "P", "RGB", "RGBA", "I;16", "I;16B"])
_ORIENTATION = 0x0112


def is_pil_image(value: Any) -> bool:
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def pil_file(image: Any) -> bytes:
    """The file that it was opened from, if it is surely unchanged, and else a lossless one."""
    if _is_as_opened(image):
        position = image.fp.tell()
        image.fp.seek(0)
        contents: bytes = image.fp.read()
        image.fp.seek(position)
        return contents
    if not _has_pixels(image) and getattr(image, "fp", True) is None:
        raise ValueError("its file was closed before it was loaded")
    image.load()
    options: dict[str, Any] = {}
    if (orientation := image.getexif().get(_ORIENTATION, 1)) in range(2, 9):
        options["exif"] = sys.modules["PIL.Image"].Exif()
        options["exif"][_ORIENTATION] = orientation
    if image.mode == "P" and len(palette := image.getpalette() or []) <= 3 * image.getextrema()[1]:
        # Pillow would cut the values that lie beyond the palette, as a mask's may.
        image = image.copy()
        image.putpalette(palette + [0] * (3 * 256 - len(palette)))
    file = io.BytesIO()
    image.save(file, "PNG" if image.mode in _PNG_MODES else "TIFF", **options)
    return file.getvalue()


def _has_pixels(image: Any) -> bool:
    """Pillow 11 renamed the attribute. Where neither name is known, they count as loaded."""
    return all(vars(image).get(name, True) is not None for name in ("_im", "im"))


def _is_as_opened(image: Any) -> bool:
    """Whatever changes pixels loads them first, except `draft` and `seek`."""
    return (
        image.format in _STORED_FORMATS
        and getattr(image, "fp", None) is not None
        and not _has_pixels(image)
        and not getattr(image, "decoderconfig", ())
        and image.tell() == 0
    )
