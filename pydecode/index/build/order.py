"""Putting pictures in display order."""

from __future__ import annotations

import numpy as np

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.build.facts import Column, Mask, Scan, Yield
from pydecode.index.stamps import NO_TIME

# No standard allows more.
MAX_REORDER_DEPTH = 16


def reorder_depth(shown: Column) -> int:
    """The most pictures that a decoder holds back, to show these rows in this order."""
    decode_rank = np.empty(len(shown), np.int64)
    decode_rank[np.argsort(shown, kind="stable")] = np.arange(len(shown))
    return int((decode_rank - np.arange(len(shown))).max(initial=0))


def depth_within_gops(scan: Scan) -> int:
    """The reorder depth by the headers, which needs no proven entry point."""
    rows = np.flatnonzero(scan.has(Fact.PICTURE))
    gop = np.cumsum(scan.begins_gop)[rows]
    delays = np.lexsort((scan.rows["order"][rows], gop)) - np.arange(len(rows))
    # A longer delay is the work of damage, or of a join.
    is_sane = ~np.isin(gop, gop[delays > MAX_REORDER_DEPTH])
    return int(delays[is_sane].max(initial=0))


def display_order(scan: Scan, found: Yield, spoiled: Mask) -> tuple[Column, Mask]:
    """Return the rows that have pictures, as shown; and mark those whose place is a guess."""
    rows = np.flatnonzero(found.pictures)
    unsure = np.zeros(len(scan), bool)
    if not spoiled.any():
        return rows[np.argsort(found.order[rows], kind="stable")], unsure
    # The bitstream's order means nothing in a damaged GOP, nor across one.
    gop = np.maximum.accumulate(found.entry)
    # Where any is spoiled, an entry point's leading pictures go with the GOP before it.
    leading = (found.entry >= 0) & (found.entry < gop)
    gop = np.where(leading & np.isin(gop, gop[leading & spoiled]), found.entry, gop)
    rows = rows[np.argsort(gop[rows], kind="stable")]
    gop = gop[rows]
    in_damaged = np.isin(gop, gop[spoiled[rows]])
    begins = np.append(False, (np.diff(gop) > 0) & (in_damaged[1:] | in_damaged[:-1]))
    parts = [
        part[np.lexsort((np.where(spoiled[part], part, found.order[part]), spoiled[part]))]
        for part in np.split(rows, np.flatnonzero(begins))
    ]
    sound = [part[~spoiled[part]] for part in parts]
    depth = max(map(reorder_depth, sound))
    times = scan.rows["pts"]
    timed = (times[rows] != NO_TIME).all() and all(
        (times[part[1:]] >= times[part[:-1]]).all() for part in sound
    )
    for part, intact in zip(parts, sound, strict=True):
        if len(intact) == len(part):
            continue
        if timed:
            part[:] = part[np.argsort(times[part], kind="stable")]
        elif depth:
            # A lost picture may be shown before those that the decoder was still holding back.
            unsure[intact[-depth:]] = True
    return np.concatenate(parts), unsure
