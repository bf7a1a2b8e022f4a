"""Cutting one video's wanted frames into pieces that share no decoding. Pure."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pydecode.index.table import LOST, Table

# Each piece carries the video's index, so their number must not grow with its length.
MAX_PIECES = 256


def split_at_entry_points(
    table: Table, frames: NDArray[np.int64], packets_per_piece: int
) -> list[NDArray[np.int64]]:
    """Cut ascending `frames` only where the next one's decoding starts at a later entry point.

    A piece ends at the first such place at which it spans `packets_per_piece` packets.
    """
    if not len(frames):
        return []
    rows = table.row[frames].astype(np.int64)
    entries = table.entry[rows]
    # A lost frame stays with the one before it.
    entries = np.maximum.accumulate(np.where(entries == LOST, 0, entries))
    starts = np.flatnonzero(np.diff(entries, prepend=-1))
    packets = (np.maximum.reduceat(rows, starts) - entries[starts] + 1).clip(1)
    target = max(packets_per_piece, -(-int(packets.sum()) // MAX_PIECES))
    cuts, spanned = [], 0
    for start, cost in zip(starts.tolist(), packets.tolist(), strict=True):
        if spanned >= target:
            cuts.append(start)
            spanned = 0
        spanned += cost
    return np.split(frames, cuts)
