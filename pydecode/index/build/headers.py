"""What the packets yield, where their headers prove it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.build import damage
from pydecode.index.build.facts import Column, Scan, Yield, latest
from pydecode.index.build.order import MAX_REORDER_DEPTH, reorder_depth
from pydecode.index.build.timing import clock_segments
from pydecode.index.stamps import NO_TIME
from pydecode.index.table import LOST, UNBOUNDED


def read_entries(scan: Scan) -> Column:
    entry = latest(scan.has(Fact.ENTRY))
    if not scan.has_any(Fact.NEEDS_EARLIER):
        return entry
    needs_earlier = scan.has(Fact.NEEDS_EARLIER)
    if scan.has_any(Fact.UNPARSABLE):
        # After an unknown picture, which may have been an entry point, "earlier" means nothing.
        needs_earlier &= latest(scan.has(Fact.UNPARSABLE) & ~needs_earlier) <= entry
    entry[needs_earlier] = np.append(LOST, entry)[np.maximum(entry[needs_earlier], 0)]
    return entry


def read_yield(scan: Scan) -> Yield:
    entry = read_entries(scan)
    damaged = after_gap = np.zeros(len(scan), bool)
    if scan.has_any(damage.SIGNS):
        after_gap = damage.find_gaps(scan)
        damaged = damage.find_damaged(scan, after_gap)
    pictures = scan.has(Fact.PICTURE | Fact.UNPARSABLE)
    # Pictures before the first entry point are no frames, unless that is the work of damage.
    if scan.is_byte_stream or not (damaged[0] and scan.has(Fact.KEY | Fact.ZERO_TAIL)[0]):
        pictures &= entry != LOST
    if scan.has_any(Fact.SPLICE):
        entry[scan.cut_off] = LOST
    order = scan.rows["order"].copy()
    first = np.flatnonzero(scan.first_field)
    pictures[first + 1], entry[first + 1] = pictures[first], entry[first]
    order[first + 1] = np.minimum(order[first], order[first + 1])
    pictures[first] = False
    return Yield(pictures.astype(np.int64), order, entry, damaged, after_gap)


def find_doubt(scan: Scan, found: Yield) -> str:
    """Why the headers cannot be relied on, so that a decode has to show the truth; or nothing."""
    entries, candidates = scan.has(Fact.ENTRY), scan.has(Fact.CANDIDATE)
    if scan.has(Fact.OPAQUE).all():
        return "pydecode does not parse this codec's headers"
    if not entries.any() or candidates[: entries.argmax()].any():
        return "it does not begin with an entry point that its headers prove"
    # Broadcast streams may go for hours without an entry point that a header proves.
    if scan.is_byte_stream and np.count_nonzero(candidates) > np.count_nonzero(entries):
        return "its headers prove too few of its keyframes"
    sound = (found.entry != LOST) & ~damage.find_spoiled(found)
    for fact, doubt in (
        (Fact.UNPROVEN, "does not show what it yields"),
        (Fact.LACKS_REFERENCE, "refers to a picture that is not there"),
    ):
        if scan.has_any(fact) and (rows := sound & scan.has(fact)).any():
            return f"packet {rows.argmax()} {doubt}"
    if _order_holds(scan, found, np.flatnonzero(sound & (found.pictures > 0))):
        return ""
    return "its headers and its timestamps give different orders"


def _order_holds(scan: Scan, found: Yield, rows: NDArray[np.intp]) -> bool:
    if (found.order[rows] == rows).all():
        return True
    # Order counts mean nothing across damage, so each stretch between two is judged alone.
    stretch = np.cumsum(found.damaged | found.after_gap)[rows]
    ranking = np.lexsort((found.order[rows], stretch))
    shown, stretch = rows[ranking], stretch[ranking]
    repeats = (np.diff(found.order[shown]) == 0) & (np.diff(stretch) == 0)
    if repeats.any() or reorder_depth(shown) > MAX_REORDER_DEPTH:
        return False
    # Some muxers hand out the timestamps in decode order. Any other disagreement is suspect.
    return any(_times_rise(scan, sequence) for sequence in (shown, rows))


def _times_rise(scan: Scan, rows: NDArray[np.intp]) -> bool:
    rows = rows[scan.rows["pts"][rows] != NO_TIME]
    times = scan.rows["pts"][rows]
    falls = times[1:] < times[:-1]
    if not falls.any():
        return True
    # Whatever their times, one entry point's picture comes out before the next one's.
    entries = scan.has(Fact.ENTRY)[rows]
    falls &= ~(entries[1:] & entries[:-1])
    parts = clock_segments(scan) + np.cumsum(scan.has(Fact.SPLICE))
    return not (falls & (np.diff(parts[rows]) == 0)).any()


def read_lifetimes(scan: Scan, top_layer: int = 0) -> NDArray[np.uint8]:
    """Per row, how many later rows may depend on it. `top_layer` may lie outside the scan."""
    lifetime = np.full(len(scan), UNBOUNDED, np.uint8)
    if scan.has_any(Fact.OPAQUE):
        return lifetime
    if scan.has_any(Fact.LEADING):
        leading = np.flatnonzero(scan.has(Fact.LEADING))
        entry = latest(scan.begins_gop)
        # A leading picture that carries headers has no such mark, yet needs the others.
        order = scan.rows["order"]
        shown_earlier = np.flatnonzero(scan.has(Fact.PICTURE) & (order < order[entry]))
        last = np.zeros(len(scan), np.int64)
        np.maximum.at(last, entry[shown_earlier], shown_earlier)
        lifetime[leading] = np.clip(last[entry[leading]] - leading, 0, UNBOUNDED)
    layer = scan.rows["temporal_layer"]
    lifetime[scan.has(Fact.DISPOSABLE) & (layer == max(layer.max(), top_layer))] = 0
    lifetime[scan.has(Fact.SIDE_DATA | Fact.UNPARSABLE)] = UNBOUNDED
    first = np.flatnonzero(scan.first_field)
    kept = (lifetime[first] > 0) | (lifetime[first + 1] > 0)
    lifetime[first], lifetime[first + 1] = np.where(kept, UNBOUNDED, 1), kept * UNBOUNDED
    return lifetime
