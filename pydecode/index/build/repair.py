"""Corrections to a scan's facts, for what a packet alone could not show."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.build.facts import Mask, Scan, Yield, latest
from pydecode.index.stamps import NO_TIME

# One step of `order` that outweighs any count within a sequence.
NEW_SEQUENCE = 1 << 32
# How far after a file's last video packet the next file's start is looked for.
MAX_TRAILER_BYTES = 2**22


def _with_fact(scan: Scan, fact: int, mask: Mask) -> Scan:
    rows = scan.rows.copy()
    rows["facts"] = rows["facts"] & ~np.uint32(fact) | mask * np.uint32(fact)
    return replace(scan, rows=rows)


def settle_corruption(scan: Scan) -> Scan:
    """Put the container's damage flags on the right rows, and drop a packet that is cut off."""
    if not scan.has_any(Fact.CORRUPT):
        return scan
    corrupt = scan.has(Fact.CORRUPT)
    if scan.is_byte_stream:
        # A parser ends a picture only on seeing the next, and gives it the flag of that one.
        corrupt = np.append(False, corrupt[:-1])
        corrupt[-1] |= scan.has(Fact.CORRUPT)[-1]
    is_cut = corrupt[-1]
    # The chunk in which the file ends may hold several whole packets before the last.
    corrupt[latest(~corrupt)[-1] + 1 :] = False
    scan = _with_fact(scan, Fact.CORRUPT, corrupt)
    return replace(scan, rows=scan.rows[:-1]) if is_cut else scan


def excuse_joins(scan: Scan, magic: bytes, read: Callable[[int, int], bytes]) -> Scan:
    """Forget what the demuxer said where one whole file ends and another begins."""
    complained = scan.has(Fact.AFTER_ERROR)
    position, size = scan.rows["position"], scan.rows["size"]
    for row in np.flatnonzero((complained & scan.has(Fact.ENTRY))[1:]) + 1:
        # Had the first file been cut short, its last packet would have swallowed the magic.
        end = int(position[row - 1] + size[row - 1])
        length = min(int(position[row]) - end, MAX_TRAILER_BYTES)
        complained[row] = length <= 0 or magic not in read(end, length)
    return _with_fact(scan, Fact.AFTER_ERROR, complained)


def count_wiped_pictures(scan: Scan) -> Scan:
    """Zeros that begin inside a packet can leave it looking like one without a picture."""
    if scan.is_byte_stream or not all(map(scan.has_any, (Fact.EMPTY, Fact.UNPARSABLE))):
        return scan
    broken, empty = scan.has(Fact.UNPARSABLE), scan.has(Fact.EMPTY)
    wiped = empty & scan.has(Fact.ZERO_TAIL) & np.append(broken[1:], False)
    return _with_fact(_with_fact(scan, Fact.EMPTY, empty & ~wiped), Fact.UNPARSABLE, broken | wiped)


def suspect_hidden_frames(scan: Scan) -> Scan:
    """A frame that its encoder hid takes no time. One that a flipped bit hid keeps its turn."""
    hidden = ~scan.has(Fact.PICTURE | Fact.UNPARSABLE)
    if len(scan) < 3 or not hidden.any():
        return scan
    steps = np.diff(scan.rows["pts"].astype(float))
    is_full = steps > 0.5 * np.median(steps)
    has_turn = np.append(False, is_full) & np.append(is_full, True)
    return _with_fact(scan, Fact.UNEXPLAINED, hidden & has_turn)


def count_unexplained_samples(scan: Scan) -> Scan:
    """A sample holds a picture, or a sound reason why not. A byte stream has no samples."""
    if scan.is_byte_stream or not scan.has_any(Fact.UNEXPLAINED):
        return scan
    odd = scan.has(Fact.UNEXPLAINED)
    scan = _with_fact(scan, Fact.EMPTY, scan.has(Fact.EMPTY) & ~odd)
    return _with_fact(scan, Fact.UNPARSABLE, scan.has(Fact.UNPARSABLE) | odd)


def doubt_recovery_points(scan: Scan) -> Scan:
    """An entry point is only a candidate if a picture that follows it can refer to earlier ones."""
    if not scan.has_any(Fact.REACHES_BACK):
        return scan
    entries = scan.has(Fact.ENTRY)
    entry = latest(entries)
    in_doubt = np.isin(entry, entry[scan.has(Fact.REACHES_BACK)])
    scan = _with_fact(scan, Fact.CANDIDATE, scan.has(Fact.CANDIDATE) | entries & in_doubt)
    scan = _with_fact(scan, Fact.NEEDS_EARLIER, scan.has(Fact.NEEDS_EARLIER) & ~in_doubt)
    return _with_fact(scan, Fact.ENTRY, entries & ~in_doubt)


def pair_damaged_fields(scan: Scan) -> Scan:
    """Where each field has a packet, pair them by counting if damage put the parser out of step."""
    # A byte stream may have lost packets altogether.
    if scan.is_byte_stream or not all(map(scan.has_any, (Fact.UNPARSABLE, Fact.SECOND_FIELD))):
        return scan
    broken = scan.has(Fact.UNPARSABLE)
    in_run = broken | scan.has(Fact.FIRST_FIELD | Fact.SECOND_FIELD)
    has_whole_frames = (scan.has(Fact.PICTURE) & ~in_run).any()
    begins = in_run & (scan.has(Fact.ENTRY) | ~np.append(False, in_run[:-1]))
    bounds = np.flatnonzero(np.append(begins | ~in_run, True))
    rows = scan.rows.copy()
    facts = rows["facts"]
    for run in np.unique(np.searchsorted(bounds, np.flatnonzero(broken), "right")):
        start, stop = bounds[run - 1], bounds[run]
        # An odd count shows that one damaged packet was a whole frame, but not that two were.
        if (stop - start) % 2 or (has_whole_frames and np.count_nonzero(broken[start:stop]) > 1):
            continue
        start += broken[start:stop].argmax() // 2 * 2
        facts[start:stop] &= ~np.uint32(Fact.PICTURE | Fact.FIRST_FIELD | Fact.SECOND_FIELD)
        facts[start:stop:2] |= np.uint32(Fact.PICTURE | Fact.FIRST_FIELD)
        facts[start + 1 : stop : 2] |= np.uint32(Fact.SECOND_FIELD)
        # The parser blamed the next picture for a field that it took to be alone.
        facts[stop : stop + 1] &= ~np.uint32(Fact.UNPROVEN)
    return replace(scan, rows=rows)


def mark_splices(scan: Scan) -> Scan:
    """Start afresh at each entry point where an edit list jumps, or two cuts were joined."""
    starts = np.flatnonzero(scan.has(Fact.ENTRY))
    order = scan.rows["order"][starts]
    goes_back = order[1:] <= order[:-1]
    if not goes_back.any() and not scan.has_any(Fact.DISCARD | Fact.LACKS_REFERENCE):
        return scan
    entries, hidden = scan.has(Fact.ENTRY), scan.has(Fact.DISCARD)
    entry, leading = latest(entries), scan.has(Fact.NEEDS_EARLIER)
    lacking = scan.has(Fact.LACKS_REFERENCE)
    splices = entries & (hidden | np.roll(hidden, 1))
    # A leading picture that is shown proves that the edit goes on.
    splices[entry[leading & ~hidden & (entry >= 0)]] = False
    splices[entry[lacking & (entries | leading) & (entry >= 0)]] = True
    splices[starts[1:][goes_back]] = True
    splices[starts[:1]] = False
    if not splices.any():
        return scan
    scan = _with_fact(scan, Fact.LACKS_REFERENCE, lacking & ~(splices | leading & splices[entry]))
    scan = _with_fact(scan, Fact.SPLICE, splices)
    scan.rows["order"] += np.cumsum(splices) * NEW_SEQUENCE
    return scan


def give_up_miscounted_gops(scan: Scan, found: Yield) -> Scan:
    """Find damaged order counts, by which a decoder would shuffle sound pictures.

    They are uneven in a stream whose others are even, and timestamps or references speak against
    them. Misplaced timestamps leave the counts even, and so does a stream that lacks a layer.
    """
    rows = np.flatnonzero(scan.has(Fact.PICTURE) & ~scan.has(Fact.DISCARD))
    times, order = scan.rows["pts"][rows], scan.rows["order"][rows]
    if not scan.has_timestamps or scan.is_byte_stream or NO_TIME in times:
        return scan
    if (np.diff(times) >= 0).all() and np.count_nonzero(np.diff(order) < 0) > 2:
        return scan  # The timestamps were handed out in decode order.
    gops = latest(scan.begins_gop)
    gop = gops[rows]
    is_inside = np.diff(gop) == 0
    steps = np.diff(order[np.lexsort((order, gop))])
    is_uneven = is_inside & (steps != np.median(steps[is_inside] if is_inside.any() else 0))
    falls = is_inside & (np.diff(order[np.lexsort((times, gop))]) <= 0)
    doubted = np.union1d(gop[1:][falls], gops[scan.has(Fact.LACKS_REFERENCE)])
    if 4 * is_uneven.sum() > len(rows) or len(doubted) > max(len(np.unique(gop)) / 4, 2):
        return scan
    known = gops[found.damaged | found.after_gap]
    miscounted = np.isin(gops, np.setdiff1d(np.intersect1d(doubted, gop[1:][is_uneven]), known))
    miscounted &= scan.has(Fact.PICTURE | Fact.SECOND_FIELD) & (found.entry >= 0)
    return _with_fact(scan, Fact.UNPARSABLE, scan.has(Fact.UNPARSABLE) | miscounted)
