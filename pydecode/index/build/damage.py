"""Finding damage that a scan can see, and the packets that depend on it."""

from __future__ import annotations

import numpy as np

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.build.facts import Column, Mask, Scan, Yield, near
from pydecode.index.stamps import NO_TIME

# How far, in rows, the signs of one loss may lie apart: timestamps are reordered, parsers lag.
SIGN_DISTANCE = 8
SIGNS = Fact.UNPARSABLE | Fact.CORRUPT | Fact.AFTER_ERROR | Fact.LACKS_REFERENCE


def _if_rare(signs: Mask) -> Mask:
    """A sign that is everywhere shows a muxer or an encoder that does not count, not damage."""
    return signs & (np.count_nonzero(signs) < len(signs) / 4)


def _broken_counters(scan: Scan) -> Mask:
    """Mark the packets in which a byte stream's own counters show a loss."""
    # They also break where sound streams were joined: in the last frame before an entry point.
    at_join = np.append(scan.begins_gop[1:], False)
    at_join[:-1] |= scan.first_field[:-1] & at_join[1:]
    return _if_rare(scan.has(Fact.CORRUPT)) & (~at_join | scan.has(Fact.ZERO_TAIL))


def find_damaged(scan: Scan, after_gap: Mask) -> Mask:
    """Mark the packets whose own bytes are damaged."""
    damaged, complained = scan.has(Fact.UNPARSABLE), scan.has(Fact.AFTER_ERROR)
    # A run of zeros that spoils a packet's header began in the packet before.
    damaged[:-1] |= scan.has(Fact.ZERO_TAIL)[:-1] & (damaged | complained)[1:]
    if scan.is_byte_stream:
        return damaged | _broken_counters(scan)
    # A demuxer that loses its way has usually filled the packet before with foreign bytes.
    damaged[:-1] |= (after_gap & complained)[1:]
    return damaged | scan.has(Fact.CORRUPT)


def _clock_skips(scan: Scan) -> Mask:
    """Mark the rows whose time is well past, or before, that of the row before."""
    skips = np.zeros(len(scan), bool)
    for times in (scan.rows["dts"], scan.rows["pts"]):
        timed = np.flatnonzero(times != NO_TIME)
        if len(timed) > 2:
            steps = np.diff(times[timed].astype(float)) / np.diff(timed)
            skips[timed[1:]] = (steps > 1.5 * np.median(steps)) | (steps < 0)
            break
    return skips


def find_gaps(scan: Scan) -> Mask:
    """Mark the rows before which packets are missing. No one sign is proof; two together are."""
    lacking, complained = scan.has(Fact.LACKS_REFERENCE), scan.has(Fact.AFTER_ERROR)
    corrupt = _if_rare(scan.has(Fact.CORRUPT))
    if not scan.has_timestamps or not (lacking | complained | corrupt).any():
        return _if_rare(lacking)
    skips = _clock_skips(scan)
    skipped = near(skips, SIGN_DISTANCE)
    troubled = near(scan.has(Fact.UNPARSABLE | Fact.CORRUPT) | complained, SIGN_DISTANCE)
    # At an entry point, a broken counter and a new clock are what a sound join looks like.
    miscounted = skips & near(corrupt, 2) & ~scan.has(Fact.ENTRY)
    return (lacking & (skipped | troubled)) | (complained & skipped) | miscounted


def latest_harm(found: Yield) -> Column:
    """Per row, the latest entry point so far whose packets are damaged or missing; or -1."""
    # What went missing before a row belongs to the entry point that was in force until then.
    entry_before = np.append(-1, np.maximum.accumulate(found.entry)[:-1])
    harmed = np.where(found.damaged, found.entry, -1)
    return np.maximum.accumulate(np.maximum(harmed, np.where(found.after_gap, entry_before, -1)))


def find_spoiled(found: Yield) -> Mask:
    """Mark the rows that are damaged, or may depend on a damaged or missing packet."""
    return found.damaged | (found.entry >= 0) & (found.entry <= latest_harm(found))
