"""Which bytes a run needs, and how to ask for them in few requests. Pure."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from pydecode.index.table import Places
from pydecode.plan import Run

# Start and stop.
Range = tuple[int, int]

# Fetching this much for nothing costs less than another request.
GAP_BYTES = 65536
# A demuxer reads by buffers, and sees that a packet has ended only in the next.
DEMUXER_MARGIN = 65536


def merge(ranges: Iterable[Range], longest: float = math.inf) -> list[Range]:
    """Join each range to the one before, if it starts within it or soon after."""
    merged: list[Range] = []
    for start, stop in ranges:
        is_near = merged and merged[-1][0] <= start <= merged[-1][1] + GAP_BYTES
        if is_near and stop - merged[-1][0] <= longest:
            merged[-1] = merged[-1][0], max(merged[-1][1], stop)
        elif start < stop:
            merged.append((start, stop))
    return merged


def run_ranges(places: Places, run: Run, reads_unneeded: bool) -> list[Range]:
    rows = slice(run.start, run.stop)
    position, lead, size = places.position[rows], places.lead[rows], places.size[rows]
    if (lead >= 0).all():
        is_read = np.frombuffer(run.needed, np.bool_) | reads_unneeded
        starts = (position + lead)[is_read]
        return merge(zip(starts.tolist(), (starts + size[is_read]).tolist(), strict=True))
    known = position >= 0
    if not known.any():
        return []
    return [(int(position[known].min()), int((position + size)[known].max()) + DEMUXER_MARGIN)]
