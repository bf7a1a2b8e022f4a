"""Images of 16 bits, as torchcodec gives them. Pillow would clip them, or drop their low bytes."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

WHITE = 2**16 - 1
# libpng's, for red, green and blue, in 15 bits.
GRAY_WEIGHTS = np.array([9794, 19234, 3740], np.uint32)
# For each of Pillow's layouts that keeps only a PNG's high bytes: one that has the low bytes, and
# the channels that hold the high and the low ones.
LOW_BYTES = {
    "RGB;16B": ("RGB;16L", [0, 1, 2], [0, 1, 2]),
    "RGBA;16B": ("RGBA;16L", [0, 1, 2, 3], [0, 1, 2, 3]),
    "LA;16B": ("RGBA", [0, 3], [1, 3]),
}


def _layout(image: Any) -> Any:
    return image.tile[0][3] if image.format == "PNG" and image.tile else None


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F")) or _layout(image) in LOW_BYTES


def _upright(image: Image.Image) -> NDArray[Any]:
    return np.atleast_3d(np.array(ImageOps.exif_transpose(image)))


def _samples(image: Image.Image, source: Any) -> NDArray[Any]:
    if (layout := _layout(image)) not in LOW_BYTES:
        gray = _upright(image)
        if image.mode == "F" or gray.min() < 0 or gray.max() > WHITE:
            raise OSError("its samples are not unsigned integers of at most 16 bits")
        return gray.astype(np.uint16)
    other, high, low = LOW_BYTES[layout]
    samples = _upright(image)[..., high].astype(np.uint16) << 8
    again: Any
    with Image.open(source) as again:
        tile = again.tile[0]
        # A named tuple since Pillow 11.
        again.tile = [getattr(tile, "_make", tuple)((*tile[:3], other))]
        samples |= _upright(again)[..., low]
    return samples


def read(image: Image.Image, source: Any, mode: str) -> NDArray[Any]:
    """HWC. `image` is newly opened from `source`, and `mode` names an `ImageReadMode`."""
    samples = _samples(image, source)
    if mode == "UNCHANGED":
        return samples
    color, alpha = np.split(samples, [1 if samples.shape[2] < 3 else 3], axis=2)
    if not mode.endswith("ALPHA"):
        alpha = alpha[..., :0]
    elif not alpha.size:
        is_clear = (color == image.info.get("transparency", -1)).all(axis=2, keepdims=True)
        alpha = np.where(is_clear, 0, WHITE)
    if mode.startswith("RGB"):
        color = np.broadcast_to(color, (*color.shape[:2], 3))
    elif color.shape[2] == 3:
        color = ((color @ GRAY_WEIGHTS + 2**14) >> 15)[..., None]
    return np.concatenate([color, alpha], axis=2).astype(np.uint16)
