"""Write a contact sheet, with each frame's number and time."""

from __future__ import annotations

import copy
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from pydecode._display.contact_sheet import draw_sheet, stretch, summarise, tile_size
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.cli import extraction, options, pictures, selection
from pydecode.cli.destinations import Destination, fitted_name
from pydecode.cli.terminal import DONE, UsageError, complain, counted, one_line, say
from pydecode.source.listing import base_name

FORMATS = ("png", "jpg")
DEFAULT_TILES = 12
MAX_TILES = 1000
# About where Pillow takes a picture for an attack.
MAX_SHEET_PIXELS = 80_000_000


def add_arguments(parser: ArgumentParser) -> None:
    options.add_videos(parser)
    selection.add_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        metavar="PATH",
        help="a folder; for one video also a .png or .jpg (default: NAME_sheet.png), or - for"
        " standard output",
    )
    meaning = "tiles in a row"
    parser.add_argument("--columns", type=options.positive_integer, metavar="N", help=meaning)
    pictures.add_arguments(parser, FORMATS, "Sizes are a tile's. The three treatments are on.")
    extraction.add_arguments(parser)


class _SheetCommand(extraction.Extraction):
    def __init__(self, arguments: Namespace) -> None:
        self.chosen = selection.Selection(arguments, DEFAULT_TILES)
        super().__init__(arguments, FORMATS, "_sheets")

    def _prepare(self, video: Video) -> Settings:
        asked = copy.copy(self.arguments)
        if asked.tone_map is None and video.metadata.hdr == "dolby_vision":
            complain(f"{video.name}: its colours are wrong, since they need a Dolby Vision player")
            asked.tone_map = False
        for name in pictures.TREATMENTS:
            setattr(asked, name, getattr(asked, name) is not False)
        if not any(getattr(asked, name) for name in pictures.SIZES):
            asked.width, asked.height = tile_size(video.metadata, asked.square_pixels)
        return pictures.prepare(video, asked, "black", keeps_depth=True)

    def path_for(self, place: Destination) -> Path:
        if self.writer.is_one_file:
            return Path(self.arguments.output)
        return place.folder / fitted_name(place.stem, f"_sheet.{self.writer.format}")

    def write(self, uri: str, place: Destination) -> int:
        """Return the number of tiles: 0 if the sheet is there."""
        if not self.writer.is_due(path := self.path_for(place)):
            return 0
        with self.opened(uri) as video:
            numbers, settings = self.chosen.frames(video), self._prepare(video)
            height, width, _ = settings.conversion.shape
            if len(numbers) > min(MAX_TILES, MAX_SHEET_PIXELS // (width * height)):
                wanted = f"{counted(len(numbers), 'tile')} of {width}x{height}"
                raise UsageError(f"a sheet cannot hold {wanted}: take fewer, or a smaller --width")
            tiles = np.stack(list(self.read(video, settings, numbers)))
            facts, lost = summarise(video.metadata), sorted(video.substituted)
            if pictures.is_deep_grey(video):
                depth = video.index.stream.picture.bit_depth
                tiles, low, high = stretch(tiles, ~np.isin(numbers, lost), depth)
                facts += f", grey from {low:,} to {high:,}"
            heading = one_line(base_name(video.name)), facts
            captions = numbers.tolist(), video.index.times[numbers].tolist()
            sheet = draw_sheet(*heading, tiles, *captions, self.arguments.columns, lost)
            with self.writer.new_file(path) as file:
                self.writer.encode(sheet, file)
        return len(numbers)


def run(arguments: Namespace) -> int:
    command = _SheetCommand(arguments)
    if not command.is_single:
        return command.run_all(lambda uri, place: min(command.write(uri, place), 1), "sheet")
    output = command.output
    is_folder = output and (output.is_dir() or arguments.output.endswith(("/", os.sep)))
    if output and output.suffix and not (command.writer.is_one_file or is_folder):
        raise UsageError(f"{output} must end in .png or .jpg, or be a folder")
    [(uri, place)] = command.destinations.items()
    tiles, path = command.write(uri, place), command.path_for(place)
    if not command.writer.is_piped:
        say(f"Wrote {counted(tiles, 'frame')} to {path}" if tiles else f"{path} is already there")
    return DONE
