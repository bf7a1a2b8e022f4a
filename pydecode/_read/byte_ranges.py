"""Which bytes of the file a run needs. Pure."""

from __future__ import annotations

import numpy as np

from pydecode._base.ranges import Range, merge
from pydecode._read.plan import Run
from pydecode.index.table import Places

# A demuxer reads by buffers, and sees that a packet has ended only in the next.
DEMUXER_MARGIN = 65536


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
