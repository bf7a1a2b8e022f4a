"""Finding damage that a scan can see, and the packets that depend on it."""

from __future__ import annotations

import numpy as np

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.facts import NO_TIME, Mask, Scan, Yield, near

# How far, in rows, the signs of one loss may lie apart: timestamps are reordered, parsers lag.
SIGN_DISTANCE = 8
SIGNS = Fact.UNPARSABLE | Fact.CORRUPT | Fact.AFTER_ERROR | Fact.LACKS_REFERENCE


def find_damaged(scan: Scan) -> Mask:
    """Mark the packets whose own bytes are damaged."""
    damaged = scan.has(Fact.UNPARSABLE)
    # A run of zeros that spoils a packet's header began in the packet before.
    damaged[:-1] |= scan.has(Fact.ZERO_TAIL)[:-1] & (damaged | scan.has(Fact.AFTER_ERROR))[1:]
    corrupt = scan.has(Fact.CORRUPT)
    if corrupt.any() and scan.is_byte_stream:
        # Packet counters also break where sound streams were joined, and some muxers never count.
        corrupt &= ~near(scan.has(Fact.ENTRY), 2) & (np.count_nonzero(corrupt) < len(scan) / 4)
    return damaged | corrupt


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
    if not scan.has_timestamps or not (lacking | complained).any():
        return lacking
    skipped = near(_clock_skips(scan), SIGN_DISTANCE)
    troubled = near(scan.has(Fact.UNPARSABLE | Fact.CORRUPT) | complained, SIGN_DISTANCE)
    return (lacking & (skipped | troubled)) | (complained & skipped)


def find_spoiled(found: Yield) -> Mask:
    """Mark the rows that are damaged, or may depend on a damaged or missing packet."""
    # What went missing before a row belongs to the entry point that was in force until then.
    entry_before = np.append(-1, np.maximum.accumulate(found.entry)[:-1])
    harmed = np.where(found.damaged, found.entry, -1)
    harmed = np.maximum(harmed, np.where(found.after_gap, entry_before, -1))
    return found.damaged | (found.entry >= 0) & (found.entry <= np.maximum.accumulate(harmed))
