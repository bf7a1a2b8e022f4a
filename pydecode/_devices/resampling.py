"""Resampling filters as the tables that the kernel reads."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

# The sum of a position's weights. With 16-bit samples, a row's total still fits 32 bits.
UNIT = 1 << 14
# As in planes.pxd.
BOTH_FIELDS, TOP_FIELD, BOTTOM_FIELD = range(3)


def _cubic(x: NDArray[np.float64]) -> NDArray[np.float64]:
    """Catmull-Rom, as in Pillow and in torch's antialiased resize."""
    near, far = (1.5 * x - 2.5) * x * x + 1, ((-0.5 * x + 2.5) * x - 4) * x + 2
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def _taps(
    interpolation: str, length: int, resized: int, positions: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """For each resized position, ascending source positions and their unscaled weights."""
    if interpolation == "nearest" or length == resized:
        nearest = (2 * positions + 1) * length // (2 * resized)
        return nearest[:, None], np.ones((len(positions), 1))
    scale = length / resized
    # Shrinking widens the filter, which is what antialiases.
    stretch = max(scale, 1)
    reach = {"area": (scale + 1) / 2, "bilinear": stretch, "bicubic": 2 * stretch}[interpolation]
    centres = (positions[:, None] + 0.5) * scale - 0.5
    sources = np.floor(centres - reach).astype(np.int64) + 1 + np.arange(math.ceil(2 * reach))
    distances = np.abs(sources - centres)
    if interpolation == "bicubic":
        weights = _cubic(distances / stretch)
    else:
        weights = np.clip(reach - distances, 0, min(scale, 1) if interpolation == "area" else None)
    return sources.clip(0, length - 1), weights * ((sources >= 0) & (sources < length))


def _within_field(rows: NDArray[np.int64], count: int, field: int) -> NDArray[np.int64]:
    """Two rows of the field for each of `rows`: itself twice, or else its neighbours."""
    away = (rows + (field == BOTTOM_FIELD)) % 2
    above, below = rows - away, rows + away
    return np.hstack([np.where(above < 0, below, above), np.where(below < count, below, above)])


def filter_table(
    interpolation: str,
    length: int,
    part: range,
    resized: int,
    window: range,
    mirror: bool,
    shift: int,
    field: int = BOTH_FIELDS,
) -> NDArray[np.int32]:
    """Tabulate the `window` of an axis of `length` that is mirrored, and its `part` resized.

    The plane has a sample for every `1 << shift` positions. It counts as repeated across them,
    as in swscale's conversion without scaling. The layout is that of `kernel_filter`.
    """
    sources, weights = _taps(interpolation, len(part), resized, np.array(window))
    sources = sources + part.start
    sources = (length - 1 - sources if mirror else sources) >> shift
    count = ((length - 1) >> shift) + 1
    if field != BOTH_FIELDS and count > 1:
        sources, weights = _within_field(sources, count, field), np.tile(weights, 2)
    lowest = sources.min(axis=1)
    taps = int((sources.max(axis=1) - lowest).max()) + 1
    # Every position reads all its taps, so those near the edge start further in.
    first = np.minimum(lowest, count - taps)
    folded = np.zeros((len(window), taps))
    np.add.at(folded, (np.arange(len(window))[:, None], sources - first[:, None]), weights)
    # Rounding the running total keeps the sum exact, and so a flat picture flat.
    totals = np.cumsum(folded, axis=1)
    rounded = np.diff(np.rint(totals / totals[:, -1:] * UNIT), axis=1, prepend=0)
    return np.ascontiguousarray(np.vstack([first, rounded.T]), np.int32)
