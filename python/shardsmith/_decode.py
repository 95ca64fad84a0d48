"""How a loader turns images into tensors."""

from __future__ import annotations

import atexit
import io
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from . import _core
from ._errors import UsageError

atexit.register(_core.stop_callbacks)


@dataclass(frozen=True)
class Decode:
    """For `Loader(decode=)`: how images become one array of (batch, 3, height, width).

    Args:
        size: The result's side, or its `(height, width)`. `None` keeps each image's own, which must
            then agree within a batch.
        crop: `"center"` and `"random"` first scale the image, keeping its aspect ratio.
            `"random_resized"` is torchvision's `RandomResizedCrop`. `None` stretches the whole
            image to `size`.
        resize: The shorter side before a centre or random crop. Default: the image just covers
            `size`.
        flip: Mirror half of the images, left to right.
        mean: Subtracted from float values, which run from 0 to 1. One number or three.
        std: Float values are then divided by it. One number or three.
        dtype: `"uint8"`, `"float32"` or `"float16"`.
        interpolation: `"bilinear"` or `"bicubic"`. Both are antialiased, as in Pillow.
        scale: For `"random_resized"`, the range of the crop's fraction of the area.
        ratio: For `"random_resized"`, the range of its width over its height. Default: `(3/4,
            4/3)`.
        columns: The columns of images. All those of a row get the same crop and flip. Default:
            `image`, `img` or the like, or else the only column of files.
        masks: The columns of masks, or `[]` for none. Default: found by their names.
        max_pixels: An image with more pixels is refused by its header, before memory is taken. No
            side may exceed 1,048,576.
    """

    size: int | tuple[int, int] | None = 224
    _: KW_ONLY
    crop: Literal["center", "random", "random_resized"] | None = "center"
    resize: int | None = None
    flip: bool = False
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    dtype: Any = "uint8"
    interpolation: Literal["bilinear", "bicubic"] = "bilinear"
    scale: tuple[float, float] = (0.08, 1.0)
    ratio: tuple[float, float] = (3 / 4, 4 / 3)
    columns: str | Sequence[str] | None = None
    masks: str | Sequence[str] | None = None
    max_pixels: int = 178_956_970

    def _native(self) -> _core.Decode:
        native = _core.Decode()
        for name, value in vars(self).items():
            try:
                setattr(native, name, _for_engine(name, value))
            except (TypeError, ValueError):
                raise UsageError(f"Decode's {name} cannot be {value!r}") from None
        native.convert_with(_as_png)
        return native


def _for_engine(name: str, value: Any) -> Any:
    if name == "dtype":
        is_named = isinstance(value, str) or type(value).__module__ == "torch"
        return str(value).removeprefix("torch.") if is_named else np.dtype(value).name
    if value is None:
        return [] if name in ("mean", "std", "columns") else None
    if name == "size":
        return np.broadcast_to(value, 2).tolist()
    return np.ravel(value).tolist() if name in ("mean", "std", "columns", "masks") else value


def _as_png(file: bytes, max_pixels: int) -> bytes:
    """The first frame of any file that Pillow reads, upright. ValueError blames the file."""
    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ImportError:
        raise ImportError(
            "for formats other than JPEG, PNG and WebP, `pip install pillow`"
        ) from None
    Image.init()
    try:
        # To open an EPS file is to run it.
        image = Image.open(io.BytesIO(file), formats=[f for f in Image.ID if f != "EPS"])
        if image.width * image.height > max_pixels:
            raise ValueError(f"it has more than {max_pixels} pixels")
        result = io.BytesIO()
        _in_png_mode(ImageOps.exif_transpose(image)).save(result, "PNG", compress_level=0)
    except MemoryError:
        raise
    except UnidentifiedImageError:
        raise ValueError("Pillow does not know its format") from None
    except Exception as error:
        raise ValueError(f"Pillow does not decode it: {error}") from None
    return result.getvalue()


def _in_png_mode(image: Any) -> Any:
    from PIL import Image

    if image.mode in ("1", "L", "LA", "P", "RGB", "RGBA"):
        return image
    if image.mode[0] not in "IF":
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0 or values.max() > 65535:
        raise ValueError("its values are not integers from 0 to 65535")
    return Image.fromarray(values.astype(np.uint16))
