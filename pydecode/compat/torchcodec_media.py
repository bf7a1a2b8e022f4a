"""What frameworks take from torchcodec besides its decoders, once they see that it is there."""

from __future__ import annotations

import io
import os
import wave
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from pydecode._base.arguments import as_array
from pydecode.compat import deep_images


class ImageReadMode(Enum):
    UNCHANGED, GRAY, GRAY_ALPHA, RGB, RGB_ALPHA = range(5)


PILLOW_MODES = {"GRAY": "L", "GRAY_ALPHA": "LA", "RGB": "RGB", "RGB_ALPHA": "RGBA"}


def decode_image(source: Any, *, mode: Any = "RGB", output_dtype: Any = torch.uint8) -> Any:
    """An upright CHW tensor, through Pillow. Of an animation, the first picture."""
    if output_dtype not in (torch.uint8, "auto") and output_dtype != torch.uint16:
        raise ValueError(f'output_dtype must be uint8, uint16 or "auto"; not {output_dtype}')
    if not isinstance(source, str | os.PathLike):
        source = io.BytesIO(source if isinstance(source, bytes) else as_array(source).tobytes())
    name = (mode if isinstance(mode, ImageReadMode) else ImageReadMode[mode.upper()]).name
    try:
        with Image.open(source) as image:
            is_deep = deep_images.is_deep(image)
            pixels = deep_images.read(image, source, name) if is_deep else _read(image, name)
    except OSError as error:
        raise RuntimeError(f"cannot decode the image: {error}") from error
    if is_deep and output_dtype == torch.uint8:
        pixels = np.rint(pixels / 257).astype(np.uint8)
    elif not is_deep and output_dtype not in (torch.uint8, "auto"):
        pixels = pixels.astype(np.uint16) * 257
    return torch.from_numpy(pixels).permute(2, 0, 1)


def _read(opened: Image.Image, mode: str) -> NDArray[Any]:
    image = ImageOps.exif_transpose(opened)
    own = "RGBA" if image.has_transparency_data else "RGB"
    own = image.mode if image.mode in PILLOW_MODES.values() else own
    return np.atleast_3d(np.array(image.convert(PILLOW_MODES.get(mode, own))))


decode_png = decode_webp = decode_image


def decode_jpeg(source: Any, *, device: Any = "cpu", **options: Any) -> Any:
    if isinstance(source, list):
        return [decode_jpeg(each, device=device, **options) for each in source]
    return decode_image(source, **options).to(device)


class AudioEncoder:
    """Writes 16-bit WAV, which is what Hugging Face's datasets store, and nothing else."""

    def __init__(self, samples: Any, *, sample_rate: int) -> None:
        self.samples, self.sample_rate = np.atleast_2d(as_array(samples)), sample_rate

    def to_file_like(self, file_like: Any, format: str, **options: Any) -> None:
        own = {"num_channels": len(self.samples), "sample_rate": self.sample_rate}
        if format != "wav" or any(
            value not in (None, own.get(name)) for name, value in options.items()
        ):
            raise RuntimeError(
                "without the real torchcodec, audio is written only as WAV, at its own rate and"
                f" channels; not as {format} with {options}"
            )
        channels, count = self.samples.shape[:2]
        integers = np.rint(self.samples.T * 2**15).clip(-(2**15), 2**15 - 1).astype("i2")
        with wave.open(file_like, "wb") as file:
            file.setparams((channels, 2, self.sample_rate, count, "NONE", ""))
            file.writeframes(integers.tobytes())

    def to_tensor(self, format: str, **options: Any) -> Any:
        self.to_file_like(file := io.BytesIO(), format, **options)
        return torch.frombuffer(bytearray(file.getbuffer()), dtype=torch.uint8)

    def to_file(self, dest: str | os.PathLike[str], **options: Any) -> None:
        path = Path(dest)
        path.write_bytes(self.to_tensor(path.suffix[1:].lower(), **options).numpy())
