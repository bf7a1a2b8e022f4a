"""Listing a stream's packets from an MP4's sample table, for video and for audio."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pydecode._base.ranges import Range
from pydecode._containers.mp4 import TrackTable, read_track
from pydecode._ext.demuxing.demux import Demuxer
from pydecode._ext.demuxing.listing import ENTRY_FIELDS, SAMPLE_FIELDS, list_entries, read_blindly
from pydecode._ext.demuxing.storage import Storage
from pydecode.limits import PACKET_BYTES, PACKETS

ENTRY_TYPE, SAMPLE_TYPE = np.dtype(ENTRY_FIELDS), np.dtype(SAMPLE_FIELDS)
# Demuxed at each end, to see how the demuxer's times follow from the tables.
EDGE_SAMPLES = 64
MAX_TIME = 2**50

# By the names in SAMPLE_FIELDS.
Columns = dict[str, NDArray[Any]]


def _demux(demuxer: Demuxer, most: int, dts: int | None = None) -> NDArray[Any]:
    return np.frombuffer(read_blindly(demuxer, most, dts), SAMPLE_TYPE)


def _predict(columns: Columns, track: TrackTable, head: NDArray[Any]) -> bool:
    """Add the times that the demuxer should give, if the tables allow that."""
    dts, (counts, offsets) = columns["dts"], track.offset_runs.T
    pts = dts.copy()
    if len(counts):
        # An edit that leaves samples out loses their numbers.
        if not (counts.min() > 0 and counts.sum(dtype=np.int64) == track.sample_count == len(dts)):
            return False
        pts += np.repeat(offsets, counts)
    pts += head["pts"][0] - pts[0]
    durations = np.zeros(len(dts), np.int32)
    if head["duration"].any():
        durations[:-1] = np.diff(dts).clip(0, 2**31 - 1)
    columns.update(pts=pts, duration=durations)
    return True


def _take_edge(columns: Columns, samples: NDArray[Any], first: int) -> bool:
    """Tell whether the demuxer agrees with the columns, and add what only it knows."""
    rows = slice(first, first + len(samples))
    if first + len(samples) == len(columns["dts"]):
        columns["duration"][-1] = samples["duration"][-1]
    for name in ("skip", "padding"):
        columns[name][rows] = samples[name]
    return not samples["is_odd"].any() and all(
        np.array_equal(column[rows], samples[name]) for name, column in columns.items()
    )


def list_samples(storage: Storage, movie: Range, demuxer: Demuxer) -> Columns | None:
    """What a scan would say of each packet's place and time; None if only a scan can tell."""
    track = read_track(storage, movie, demuxer.track_id)
    count = demuxer.indexed_packets
    if track is None or not 0 < count <= PACKETS.most(storage.size):
        return None
    entries = np.frombuffer(list_entries(demuxer), ENTRY_TYPE)
    columns = {name: entries[name].copy() for name, _ in ENTRY_FIELDS}
    position, size = columns["position"], columns["size"]
    if position.min() < 0 or size.min() <= 0 or (position > storage.size - size.astype("i8")).any():
        return None
    if size.sum(dtype=np.int64) > PACKET_BYTES.most(storage.size):
        return None
    head = _demux(demuxer, EDGE_SAMPLES)
    columns.update(skip=np.zeros(count, np.uint32), padding=np.zeros(count, np.uint32))
    is_sure = count > 4 * EDGE_SAMPLES and len(head) > 0 and _predict(columns, track, head)
    if is_sure and _take_edge(columns, head, 0):
        tail = _demux(demuxer, 16 * EDGE_SAMPLES, int(columns["dts"][-EDGE_SAMPLES]))
        if not (0 < len(tail) <= count and _take_edge(columns, tail, count - len(tail))):
            return None
    else:
        samples = np.concatenate([head, _demux(demuxer, count)])
        if len(samples) != count or samples["is_odd"].any():
            return None
        if not np.array_equal(samples["position"], position):
            return None
        columns = {name: samples[name].copy() for name, _ in SAMPLE_FIELDS}
    pts = columns["pts"]
    return columns if pts.min() > -MAX_TIME and pts.max() < MAX_TIME else None
