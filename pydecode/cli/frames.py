"""Write frames as PNG, JPEG or .npy files."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pydecode._read.filling import ON_ERROR
from pydecode.cli import options, selection
from pydecode.cli.reading import file_name, open_video, prepare, read_frames, warn_of_substitutes
from pydecode.cli.terminal import DONE, UsageError, counted, say
from pydecode.cli.writing import IMAGE_SUFFIXES, new_file, refuse_existing, write_image
from pydecode.metadata import Metadata

FORMATS = ("png", "jpg", "npy")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("video", help="a path or URL")
    selection.add_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="PATH",
        help="a folder (default: NAME_frames), one .npy file for all frames, or an image for one",
    )
    parser.add_argument("--format", choices=FORMATS, help="of the files in a folder (default: png)")
    for flag in ("--width", "--height"):
        meaning = "resize; given alone, it keeps the shape"
        parser.add_argument(flag, type=options.positive_integer, metavar="PIXELS", help=meaning)
    meaning = "what a frame lost to damage gives (default: raise)"
    parser.add_argument("--on-error", choices=ON_ERROR, default="raise", help=meaning)
    options.add_overwrite(parser)
    options.add_device(parser)
    options.add_opening(parser)
    options.add_scan(parser)


def _size(metadata: Metadata, width: int | None, height: int | None) -> tuple[int, int]:
    scale = width / metadata.width if width else (height or metadata.height) / metadata.height
    width = width or max(round(metadata.width * scale), 1)
    return width, height or max(round(metadata.height * scale), 1)


def _is_one_file(arguments: Namespace) -> bool:
    output = arguments.output
    if output is None or output.is_dir() or output.suffix.lower() not in (*IMAGE_SUFFIXES, ".npy"):
        return False
    if arguments.format not in (None, output.suffix.lower()[1:].replace("jpeg", "jpg")):
        raise UsageError(f"--format {arguments.format} contradicts the name {output}")
    return True


def _write_array(
    frames: Iterable[Any], shape: tuple[int, ...], path: Path, overwrite: bool
) -> None:
    with new_file(path, overwrite) as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for frame in frames:
            file.write(frame.data)


def _write_frame(frame: Any, path: Path, overwrite: bool) -> None:
    if path.suffix == ".npy":
        _write_array([frame], frame.shape, path, overwrite)
    else:
        write_image(Image.fromarray(frame), path, overwrite)


def run(arguments: Namespace) -> int:
    if not selection.is_given(arguments):
        raise UsageError("say which frames: --numbers, --at, --every, --fps, --count or --start")
    chosen, is_one_file = selection.Selection(arguments), _is_one_file(arguments)
    with open_video(arguments.video, arguments.index, arguments.stream, arguments.scan) as video:
        numbers, stem = chosen.frames(video), file_name(video).stem
        output = arguments.output or Path(f"{stem}_frames")
        is_stack = is_one_file and output.suffix.lower() == ".npy"
        numbers, paths = numbers if is_stack else np.unique(numbers), [output]
        if not is_one_file:
            digits, suffix = max(len(str(len(video.index))), 6), arguments.format or "png"
            paths = [output / f"{stem}_{number:0{digits}}.{suffix}" for number in numbers]
        elif not is_stack and len(numbers) > 1:
            raise UsageError(f"{len(numbers)} frames do not fit in {output}: name a folder")
        refuse_existing(paths, arguments.overwrite)
        width, height = _size(video.metadata, arguments.width, arguments.height)
        settings = prepare(video, arguments, width, height, arguments.on_error)
        with closing(read_frames(video, settings, numbers)) as frames:
            if is_stack:
                _write_array(frames, (len(numbers), height, width, 3), output, arguments.overwrite)
            else:
                for frame, path in zip(frames, paths, strict=True):
                    _write_frame(frame, path, arguments.overwrite)
        warn_of_substitutes(video)
    say(f"Wrote {counted(len(numbers), 'frame')} of {width}x{height} to {output}")
    return DONE
