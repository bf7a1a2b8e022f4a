"""The options that say what pictures look like: their size, treatments and file format."""

from __future__ import annotations

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pydecode._display.contact_sheet import shown_aspect
from pydecode._read.settings import Settings
from pydecode._read.video import Video
from pydecode.cli import options
from pydecode.cli.terminal import UsageError, blaming_arguments
from pydecode.cli.writing import JPEG_QUALITY
from pydecode.format import FrameFormat

TREATMENTS = {
    "square_pixels": "stretch an anamorphic video to the shape that a player shows",
    "tone_map": "turn HDR into SDR",
    "deinterlace": "build an interlaced frame from its first field",
}
SIZES = {
    "width": "resize; given alone, it keeps the shape",
    "height": "likewise",
    "short_side": "resize so that the shorter side has this length",
    "long_side": "resize so that the longer side has this length",
}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add_arguments(parser: ArgumentParser, formats: Sequence[str], description: str) -> None:
    add = parser.add_argument_group("the pictures", description).add_argument
    for name, meaning in SIZES.items():
        add(flag(name), type=options.positive_integer, metavar="PIXELS", help=meaning)
    for name, meaning in TREATMENTS.items():
        add(flag(name), action=BooleanOptionalAction, help=meaning)
    add("--format", choices=formats, help="where no name says (default: png; with --quality, jpg)")
    quality = partial(options.positive_integer, most=100)
    add("--quality", type=quality, metavar="N", help=f"of JPEG, to 100 (default: {JPEG_QUALITY})")


def check_size(arguments: Namespace) -> None:
    given = [name for name in SIZES if getattr(arguments, name)]
    if len(given) > 1 and given != ["width", "height"]:
        raise UsageError(f"{flag(given[-1])} does not go with {flag(given[0])}")


def is_deep_grey(video: Video) -> bool:
    """As depth, thermal and microscope cameras record. Eight bits would lose most of it."""
    picture = video.index.stream.picture
    return picture.bit_depth > 8 and picture.pixel_format.startswith(("gray", "ya"))


def prepare(video: Video, arguments: Namespace, on_error: str, keeps_depth: bool) -> Settings:
    """With `keeps_depth`, deep grey video gives one channel of 16 bits."""
    treatments: dict[str, Any] = {name: bool(getattr(arguments, name)) for name in TREATMENTS}
    width, height = arguments.width, arguments.height
    aspect = shown_aspect(video.metadata, treatments["square_pixels"])
    size = -1, -1
    if width or height:
        size = height or max(round(width / aspect), 1), width or max(round(height * aspect), 1)
    sides = {"short_side": arguments.short_side, "long_side": arguments.long_side}
    frame_format = FrameFormat(**sides, **treatments)
    if keeps_depth and is_deep_grey(video):
        frame_format = replace(frame_format, channels="gray", dtype="uint16")
    with blaming_arguments():
        return video.prepare(arguments.device, frame_format, size, on_error=on_error)
