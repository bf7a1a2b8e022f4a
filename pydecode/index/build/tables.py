"""From what the packets yield to the index's tables."""

from __future__ import annotations

from typing import Any

import numpy as np

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.build import damage, headers
from pydecode.index.build.facts import Column, Scan, Yield
from pydecode.index.build.order import display_order
from pydecode.index.stamps import NO_TIME
from pydecode.index.table import LOST, Places, Table


def make_places(scan: Scan, contiguous: bool) -> Places:
    rows = scan.rows
    return Places(
        position=rows["position"].copy(),
        seek_time=np.where(rows["dts"] == NO_TIME, rows["pts"], rows["dts"]),
        lead=rows["lead"].copy() if contiguous else np.full(len(rows), -1, np.int16),
        size=rows["size"].copy(),
        fingerprint=rows["fingerprint"].copy(),
        key=scan.has(Fact.KEY),
    )


def make_table(scan: Scan, found: Yield, proven: bool) -> Table:
    spoiled = damage.find_spoiled(found)
    shown, unsure = display_order(scan, found, spoiled)
    shown = shown[~scan.has(Fact.DISCARD)[shown - scan.first_field[shown - 1]]]
    counts = found.pictures[shown]
    frame = np.full(len(scan), -1, np.int32)
    frame[shown] = np.cumsum(counts) - counts
    row = np.repeat(shown, counts)
    for order, echoed in sorted(found.echoes, reverse=True):
        if frame[echoed] >= 0:
            place = np.count_nonzero(found.order[row] < order)
            row, frame = np.insert(row, place, echoed), frame + (frame >= place)
    slot_rows = len(scan) if proven and scan.rows["writes"].any() else 0
    table = Table(
        entry=np.where(scan.has(Fact.EMPTY), LOST, found.entry).astype(np.int32),
        frame=frame,
        lifetime=headers.read_lifetimes(scan),
        state=scan.rows["state"].copy(),
        barrier=_barriers(scan, found, proven),
        first_field=scan.first_field,
        side_data=scan.has(Fact.SIDE_DATA),
        reads=scan.rows["reads"][:slot_rows].copy(),
        writes=scan.rows["writes"][:slot_rows].copy(),
        row=row.astype(np.int32),
    )
    if spoiled.any():
        table.give_up(np.flatnonzero(spoiled | unsure))
    return table


def _barriers(scan: Scan, found: Yield, proven: bool) -> Any:
    barrier = np.zeros(len(scan), bool)
    barrier[found.entry[found.entry != LOST]] = True
    if proven:
        # Decoders reconfigure unreliably while pictures are in flight on other threads.
        entries: Column = np.flatnonzero(barrier)
        state = scan.rows["state"][entries]
        changes = np.append(False, state[1:] != state[:-1])
        barrier[entries] = changes | (found.after_gap | scan.has(Fact.SPLICE))[entries]
    return barrier
