"""Writing files whole or not at all, and over nothing unless asked."""

from __future__ import annotations

import os
import secrets
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from pydecode._base.atomic_write import atomic_write
from pydecode._base.system import once_closed
from pydecode.cli.terminal import UsageError

JPEG_QUALITY = 95


def check_writable(folder: Path) -> None:
    """Once, before many videos would each fail alike, or fill a cache that says nothing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # On Windows, `tempfile` takes a refusal for a name in use, and tries for hours.
        trial = folder / f".{secrets.token_hex(8)}.tmp"
        trial.touch(exist_ok=False)
        once_closed(trial.unlink)
    except OSError as error:
        raise OSError(f"cannot write in {folder}: {error.strerror}") from None


class Writer:
    """Follows --output, --format, --quality, --overwrite and --skip-existing."""

    def __init__(self, arguments: Namespace, formats: Sequence[str]) -> None:
        output, self.quality = Path(arguments.output or ""), arguments.quality
        named = output.suffix.lower()[1:].replace("jpeg", "jpg")
        is_file = named in formats and not output.is_dir()
        if is_file and arguments.format not in (None, named):
            raise UsageError(f"--format {arguments.format} contradicts the name {output}")
        self.format = named if is_file else arguments.format or ("jpg" if self.quality else "png")
        if self.quality and self.format != "jpg":
            raise UsageError(f"--quality is for jpg, not {self.format}")
        self.overwrites, self.skips = arguments.overwrite, arguments.skip_existing
        if self.overwrites and self.skips:
            raise UsageError("--skip-existing does not go with --overwrite")
        self.is_piped = arguments.output == "-"
        self.is_one_file = is_file or self.is_piped
        if self.is_piped and sys.stdout.isatty():
            raise UsageError("-o - would write a picture to the terminal: add a pipe, or > FILE")

    def is_due(self, path: Path) -> bool:
        """Tell whether to write this file. Raises if something is in its way."""
        if self.is_piped:
            return True
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder")
        if self.overwrites or not os.path.lexists(path):
            return True
        if self.skips:
            return False
        raise FileExistsError(f"{path} exists; --overwrite replaces it, --skip-existing keeps it")

    @contextmanager
    def new_file(self, path: Path) -> Iterator[BinaryIO]:
        if self.is_piped:
            yield sys.stdout.buffer
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as draft:
            with open(draft, "xb") as file:
                yield file
            # It may have appeared since. Under --skip-existing, that is a run beside this one.
            self.is_due(path)

    def encode(self, image: Image.Image, file: BinaryIO) -> None:
        if self.format == "png":
            image.save(file, "PNG", compress_level=3)
        else:
            image.save(file, "JPEG", quality=self.quality or JPEG_QUALITY)


def write_array(frames: Iterable[Any], shape: tuple[int, ...], file: BinaryIO) -> None:
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for frame in frames:
        file.write(frame.data)
