"""Writing files whole or not at all, and over nothing unless asked."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from pydecode._base.drafts import drafting

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
JPEG_QUALITY = 95


def refuse_existing(paths: Iterable[Path], overwrite: bool) -> None:
    for path in paths:
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder")
        if not overwrite and os.path.lexists(path):
            raise FileExistsError(f"{path} exists; --overwrite replaces it")


@contextmanager
def new_file(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with drafting(path) as draft:
        with open(draft, "xb") as file:
            yield file
        refuse_existing([path], overwrite)


def write_image(image: Image.Image, path: Path, overwrite: bool) -> None:
    with new_file(path, overwrite) as file:
        if path.suffix.lower() == ".png":
            image.save(file, "PNG", compress_level=3)
        else:
            image.save(file, "JPEG", quality=JPEG_QUALITY)
