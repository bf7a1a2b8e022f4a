"""Write a contact sheet, with each frame's number and time."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from pydecode.cli import options, selection
from pydecode.cli.contact_sheet import draw_sheet, tile_size
from pydecode.cli.reading import file_name, open_video, prepare, read_frames, warn_of_substitutes
from pydecode.cli.terminal import DONE, UsageError, counted, say
from pydecode.cli.writing import IMAGE_SUFFIXES, refuse_existing, write_image

DEFAULT_TILES = 12
MAX_TILES = 1000
# About where Pillow takes a picture for an attack.
MAX_SHEET_PIXELS = 80_000_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("video", help="a path or URL")
    selection.add_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a .png or .jpg (default: NAME_sheet.png)"
    )
    for flag, name, meaning in [
        ("--columns", "N", "tiles in a row"),
        ("--width", "PIXELS", "of a tile"),
    ]:
        parser.add_argument(flag, type=options.positive_integer, metavar=name, help=meaning)
    options.add_overwrite(parser)
    options.add_device(parser)
    options.add_opening(parser)
    options.add_scan(parser)


def run(arguments: Namespace) -> int:
    chosen = selection.Selection(arguments, DEFAULT_TILES)
    if arguments.output and arguments.output.suffix.lower() not in IMAGE_SUFFIXES:
        raise UsageError(f"{arguments.output} must end in .png or .jpg")
    with open_video(arguments.video, arguments.index, arguments.stream, arguments.scan) as video:
        output = arguments.output or Path(f"{file_name(video).stem}_sheet.png")
        refuse_existing([output], arguments.overwrite)
        numbers = chosen.frames(video)
        width, height = tile_size(video.metadata, arguments.width)
        if len(numbers) > min(MAX_TILES, MAX_SHEET_PIXELS // (width * height)):
            wanted = f"{counted(len(numbers), 'tile')} of {width}x{height}"
            raise UsageError(f"a sheet cannot hold {wanted}: take fewer, or a smaller --width")
        settings = prepare(video, arguments, width, height, "black")
        tiles = np.stack(list(read_frames(video, settings, numbers)))
        warn_of_substitutes(video)
    captions = numbers.tolist(), video.index.times[numbers].tolist()
    title, columns = str(file_name(video)), arguments.columns
    sheet = draw_sheet(title, video.metadata, tiles, *captions, columns, sorted(video.substituted))
    write_image(sheet, output, arguments.overwrite)
    say(f"Wrote {counted(len(numbers), 'frame')} to {output}")
    return DONE
