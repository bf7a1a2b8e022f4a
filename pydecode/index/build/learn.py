"""What the packets yield, where only decoding can tell.

One sequential decode gives the order, and a hash of each picture. A decode from each possible
entry point then shows which pictures come out the same from there.
"""

from __future__ import annotations

import numpy as np

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.build import damage
from pydecode.index.build.facts import Column, Mask, Scan, Yield, latest
from pydecode.index.build.order import MAX_REORDER_DEPTH
from pydecode.index.build.pictures import Pictures
from pydecode.index.table import LOST

# Rows that a trial goes on without a new match, beyond the decoder's delay and the next candidate.
PATIENCE = 6
# MPEG-4's pictures that are not coded take no more.
MAX_NOT_CODED_BYTES = 19


def learn_yield(trials: Pictures) -> Yield:
    scan, count = trials.scan, len(trials.scan)
    pictures, order = np.zeros(count, np.int64), np.zeros(count, np.int64)
    damaged, excused = np.zeros(count, bool), np.zeros(count, bool)
    # A decoder may refuse these, and no harm comes to the rest.
    expendable = scan.has(Fact.EMPTY) | scan.cut_off
    hashes: dict[int, bytes] = {}
    echoes = []
    first = _first_decodable_row(scan)
    previous, shown, delay = -1, 0, 0
    for row, output in trials.decode(first, count, hashes=True):
        if row < count and trials.trial_decoder.rejected:
            # Until a picture has come out, a refusal means that the file starts mid-stream.
            (damaged if shown and not expendable[row] else excused)[row] = True
        for tag, digest, intact in output:
            if not first <= tag < count or not (intact or shown):
                continue
            if intact and tag != previous and hashes.get(tag) == digest:
                # MPEG-4's decoder does this on meeting B-frames that the header ruled out.
                echoes.append((int(order[tag]), tag))
                del hashes[tag]
                pictures[tag] = 0
            # Lanes count a packet's pictures only while these come out together.
            damaged[tag] |= not intact or (tag in hashes and tag != previous)
            if tag not in hashes:
                order[tag] = shown
            hashes[tag] = hashes.get(tag, b"") + digest
            pictures[tag] += 1
            previous, shown, delay = tag, shown + 1, max(delay, row - tag)
    entry = _find_entries(trials, hashes, first, min(delay, 32))
    after_gap = damage.find_gaps(scan) & (np.arange(count) > min(hashes, default=count))
    # Old decoders take a run of zeros for data. One that reaches into a gap is not.
    zeroed = scan.has(Fact.ZERO_TAIL) & np.append(after_gap[1:], False)
    damaged |= (excused | zeroed) & (pictures > 0)
    if not scan.is_byte_stream:
        is_due = ~scan.has(Fact.EMPTY | Fact.DISCARD) if scan.has_sample_table else ~expendable
        damaged |= _lacks_its_picture(scan, pictures) & is_due
    # No trial matches a patched-up picture, yet it spoils the GOP that it is in.
    own_gop = damaged & ~scan.has(Fact.NEEDS_EARLIER)
    entry[own_gop] = np.maximum.accumulate(entry)[own_gop]
    if damaged[-1] and not scan.is_listed:
        # The file ends inside this packet.
        damaged[-1], excused[-1], pictures[-1] = False, True, 0
    entry[excused & ~damaged] = LOST
    pictures[damaged & (pictures == 0) & ~scan.first_field] = 1
    found = Yield(pictures, order, entry, damaged, after_gap, tuple(echoes))
    # Nor does a trial match what follows damage, which would pass for leading pictures.
    np.maximum(entry, damage.latest_harm(found), out=entry, where=entry != LOST)
    return found


def _lacks_its_picture(scan: Scan, pictures: Column) -> Mask:
    """Mark the samples that a decoder has passed over, though their headers promise a picture."""
    if scan.has(Fact.UNPROVEN).all():
        return np.zeros(len(scan), bool)
    is_bound = scan.has_sample_table & (scan.rows["size"] > MAX_NOT_CODED_BYTES)
    promised = scan.has(Fact.PICTURE) & (is_bound | ~scan.has(Fact.OPAQUE | Fact.UNPROVEN))
    # Some entry points make a decoder drop the pictures that are waiting.
    for row in np.flatnonzero(scan.has(Fact.ENTRY) & scan.has(Fact.UNPROVEN)):
        promised[max(row - 2 * MAX_REORDER_DEPTH, 0) : row] = False
    # Newer decoders drop the leading pictures whose references a cut has taken away.
    promised &= ~(scan.has(Fact.NEEDS_EARLIER) & _follows_a_join(scan))
    promised[1:] |= (promised & scan.first_field)[:-1]
    promised = promised & ~scan.first_field | scan.has(Fact.UNPARSABLE)
    # A file that starts mid-stream may lack the references of its whole first GOP.
    has_begun = np.cumsum(scan.begins_gop & (pictures > 0))
    first_order = scan.rows["order"][has_begun.astype(bool).argmax()]
    is_sure = (has_begun > 1) | (has_begun > 0) & (scan.rows["order"] >= first_order)
    return promised & is_sure & (pictures == 0)


def _follows_a_join(scan: Scan) -> Mask:
    """Mark the GOPs whose order counts do not go on from those of the GOP before."""
    begins = np.append(True, scan.begins_gop[1:])
    order = np.where(scan.has(Fact.PICTURE), scan.rows["order"], np.nan)
    lowest, highest = (pick.reduceat(order, np.flatnonzero(begins)) for pick in (np.fmin, np.fmax))
    # H.264 counts fields, so a frame's step is 2.
    goes_on = np.isin(lowest[1:] - highest[:-1], (1, 2))
    # After a sample that may have left a false parameter set, the counts say nothing.
    is_trusted = np.cumsum(scan.has(Fact.UNEXPLAINED)) == 0
    return is_trusted & ~np.append(True, goes_on)[np.cumsum(begins) - 1]


def _first_decodable_row(scan: Scan) -> int:
    """Skip what the headers show to precede any entry point: decoders make grey pictures of it."""
    if not scan.has_any(Fact.ENTRY):
        return 0
    return int(scan.begins_gop.argmax())


def _find_entries(trials: Pictures, hashes: dict[int, bytes], first: int, delay: int) -> Column:
    """Per row, the latest row from which a decode gives the same pictures as from `first`."""
    count = len(trials.scan)
    entry = np.full(count, LOST)
    candidates = np.flatnonzero(trials.scan.begins_gop).tolist()
    unmatched: set[int] = set()
    following = count
    for start in reversed([row for row in candidates if row > first]):
        unmatched.update(row for row in range(start, following) if row in hashes)
        seen: dict[int, bytes] = {}
        deadline = following + delay + PATIENCE
        for row, output in trials.decode(start, count, hashes=True):
            for tag, digest, _ in output:
                seen[tag] = seen.get(tag, b"") + digest
                if tag in unmatched and seen[tag] == hashes[tag]:
                    unmatched.remove(tag)
                    entry[tag] = start
                    deadline = max(deadline, row + delay + PATIENCE)
            if not unmatched or row >= deadline:
                break
        following = start
    has_picture: Mask = np.zeros(count, bool)
    has_picture[list(hashes)] = True
    entry[has_picture & (entry == LOST)] = first
    # A row without a picture goes with the latest entry point that is in use.
    in_use = np.zeros(count, bool)
    in_use[np.append(entry[has_picture], first)] = True
    return np.where(has_picture, entry, latest(in_use))
