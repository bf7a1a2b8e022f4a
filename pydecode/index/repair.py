"""Corrections to a scan's facts, for what a packet alone could not show."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.facts import Mask, Scan, latest

# One step of `order` that outweighs any count within a sequence.
NEW_SEQUENCE = 1 << 32


def _with_fact(scan: Scan, fact: Fact, mask: Mask) -> Scan:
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
