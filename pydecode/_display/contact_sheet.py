"""Drawing a grid of frames, each with its number and time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from pydecode._display.clock import format_time
from pydecode._display.titles import draw_title
from pydecode.metadata import Metadata

BACKGROUND, BRIGHT, DIM, ALARM = "#16181d", "#f0f2f5", "#9aa3b0", "#ff7b72"
MARGIN, GAP, HEADING, CAPTION = 16, 10, 56, 22
# The longer side of a tile, unless the caller chooses a size.
TILE_SIDE = 320
# Room for the captions of a long video.
MIN_CELL_WIDTH = 160


def shown_aspect(metadata: Metadata, square_pixels: bool = True) -> float:
    """Width over height."""
    return metadata.width * (metadata.sample_aspect_ratio if square_pixels else 1) / metadata.height


def tile_size(metadata: Metadata, square_pixels: bool = True) -> tuple[int, int]:
    """Width and height, by default in the shape that a player shows."""
    aspect = shown_aspect(metadata, square_pixels)
    width = max(round(TILE_SIDE * min(aspect, 1)), 1)
    return width, max(round(width / aspect), 1)


def summarise(metadata: Metadata) -> str:
    return (
        f"{metadata.codec}, {metadata.width}x{metadata.height}, {metadata.fps:.4g} fps,"
        f" {metadata.num_frames:,} frames, {format_time(metadata.duration)}"
    )


def stretch(tiles: Any, is_intact: Any, bit_depth: int) -> tuple[Any, int, int]:
    """From 16-bit grey to RGB, all on one scale; and the samples that became black and white."""
    measured = tiles[is_intact] if is_intact.any() else tiles
    low, high = int(measured.min()), int(measured.max())
    levels = (
        np.interp(np.arange(2**16), (low, max(high, low + 1)), (0, 255)).round().astype(np.uint8)
    )
    step = (2**16 - 1) / (2**bit_depth - 1)
    return levels[tiles].repeat(3, axis=-1), round(low / step), round(high / step)


def _columns(count: int, cell: tuple[int, int]) -> int:
    """Aim at the shape of a screen, with few cells left empty."""

    def flaw(columns: int) -> float:
        rows = math.ceil(count / columns)
        shape = columns * cell[0] / (rows * cell[1])
        return abs(math.log(shape / 1.6)) + 2 * (rows * columns - count) / count

    return min(range(1, count + 1), key=flaw)


def draw_sheet(
    title: str,
    facts: str,
    tiles: Any,
    numbers: Sequence[int],
    times: Sequence[float],
    columns: int | None = None,
    lost: Sequence[int] = (),
) -> Image.Image:
    """`tiles` is a (count, height, width, 3) uint8 array of RGB frames."""
    count, height, width, _ = tiles.shape
    cell_width = max(width, MIN_CELL_WIDTH)
    step = cell_width + GAP, height + CAPTION + GAP
    columns = min(columns or _columns(count, step), count)
    inner = columns * step[0] - GAP, HEADING + math.ceil(count / columns) * step[1] - GAP
    sheet = Image.new("RGB", (inner[0] + 2 * MARGIN, inner[1] + 2 * MARGIN), BACKGROUND)
    draw = ImageDraw.Draw(sheet)
    small = ImageFont.load_default(14)
    draw_title(sheet, (MARGIN, MARGIN), title, inner[0], BRIGHT)
    draw.text((MARGIN, MARGIN + 27), facts, DIM, small)
    for place, (tile, number, time) in enumerate(zip(tiles, numbers, times, strict=True)):
        row, column = divmod(place, columns)
        left, top = MARGIN + column * step[0], MARGIN + HEADING + row * step[1]
        sheet.paste(Image.fromarray(tile), (left + (cell_width - width) // 2, top))
        if number in lost:
            draw.text((left + GAP, top + min(GAP, height // 4)), "lost to damage", ALARM, small)
        below, label = top + height + 4, f"#{number}"
        draw.text((left, below), label, BRIGHT, small)
        draw.text((left + small.getlength(label) + GAP, below), format_time(time), DIM, small)
    return sheet
