"""Giving every frame a time, whatever the container's timestamps are like."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pydecode._ext.bitstream.parser import Fact
from pydecode.index.build.facts import Column, Scan, latest
from pydecode.index.stamps import MAX_PAUSE_SECONDS, NO_TIME
from pydecode.index.table import Clock

# Timestamps that are out of order by no more frames than this are jitter, not a restart.
JITTER_FRAMES = 3
RECENT_FRAMES = 1000
# Beyond rounding, the times may stray from a header's rate by this share, or a frame if less.
RATE_TOLERANCE = 0.02
# Keeps the ticks of a file with absurd timestamps exact as floats, and free of overflow.
MAX_TICKS = 2.0**53


def _typical_step(times: NDArray[np.float64]) -> float:
    steps = np.diff(np.sort(times))
    steps = steps[steps > 0]
    return float(np.partition(steps, len(steps) // 2)[len(steps) // 2]) if len(steps) else 0.0


def clock_segments(scan: Scan) -> Column:
    """Per row, how many times the clock has restarted or jumped."""
    jumps = np.zeros(len(scan), bool)
    # What an edit hides has times that run on into the next edit's.
    timed = np.flatnonzero((scan.rows["pts"] != NO_TIME) & ~scan.has(Fact.DISCARD))
    entries = np.flatnonzero(scan.begins_gop[timed])
    entries = entries[entries > 0]
    if len(entries):
        # An entry point is shown after everything that was decoded before it.
        times = scan.rows["pts"][timed].astype(float)
        behind = np.maximum.reduceat(times, np.append(0, entries))[:-1] - times[entries]
        if (behind > 0).any():
            jumps[timed[entries]] = behind > JITTER_FRAMES * _typical_step(times)
    if scan.clock_may_jump:
        timed = np.flatnonzero(scan.rows["dts"] != NO_TIME)
        steps = np.diff(scan.rows["dts"][timed].astype(float))
        pause = max(MAX_PAUSE_SECONDS * scan.ticks_per_second, 3 * _typical_step(steps.cumsum()))
        jumps[timed[1:]] |= (steps < -scan.ticks_per_second) | (steps > pause)
    return np.cumsum(jumps)


def _stamps(scan: Scan, rows: Column) -> Column:
    """Per frame, the best timestamp that its packet has."""
    pts, dts = scan.rows["pts"][rows], scan.rows["dts"][rows]
    if not scan.has_timestamps:
        return np.full(len(rows), NO_TIME)
    missing = pts == NO_TIME
    by_dts = missing.all() or (missing.any() and not scan.clock_may_jump and NO_TIME not in dts)
    stamps: Column = dts if by_dts else pts
    if np.bincount(rows).max(initial=0) > 1:
        is_later = np.ones(len(rows), bool)
        is_later[np.unique(rows, return_index=True)[1]] = False
        stamps[is_later] = NO_TIME
    return stamps


def _starts(stamps: Column, durations: NDArray[np.float64]) -> NDArray[np.float64]:
    """Time one segment's frames, from 0. Sorting undoes timestamps on the wrong frames."""
    nominal = np.cumsum(durations) - durations
    timed = stamps != NO_TIME
    if not timed.any():
        return nominal
    known = np.sort(stamps[timed])
    times = (known - known[0]).astype(np.uint64).astype(float)
    if timed.all():
        return times
    starts: NDArray[np.float64] = nominal + np.interp(
        nominal, nominal[timed], times - nominal[timed]
    )
    return starts - starts[0]


def build_clock(
    scan: Scan, frame_rows: NDArray[np.int32], fallback_fps: float
) -> tuple[Clock, int]:
    """Time the frames that `frame_rows` yield.

    Also return the container's timestamp at which the clock starts; 0 if there is none.
    """
    paired = scan.first_field[frame_rows - 1]
    rows = (frame_rows - paired).astype(np.int64)
    stamps = _stamps(scan, rows)
    stated = scan.rows["duration"][rows] + paired * scan.rows["duration"][frame_rows].astype(float)
    if not scan.has_timestamps:
        # Past the packets that it probed, FFmpeg 9 gives one tick if the stream states no rate.
        known = latest(stated > 1)
        stated = np.where(known < 0, 0, stated[known])
    durations = _durations(stamps[stamps != NO_TIME], stated, scan.ticks_per_second / fallback_fps)
    segments = np.maximum.accumulate(clock_segments(scan)[rows])
    bounds = [0, *(np.flatnonzero(np.diff(segments)) + 1).tolist(), len(rows)]
    starts, end = np.empty(len(rows)), 0.0
    for first, stop in pairwise(bounds):
        starts[first:stop] = end + _starts(stamps[first:stop], durations[first:stop])
        end = starts[stop - 1] + durations[stop - 1]
    start = np.maximum.accumulate(np.rint(np.clip(starts, 0, MAX_TICKS))).astype(np.int64)
    timed = np.flatnonzero((stamps != NO_TIME) & (segments == segments[0]))
    first_stamp = int(stamps[timed].min()) - int(start[timed[0]]) if len(timed) else 0
    return _clock(start, stated, durations[-1]), first_stamp


def listed_clock(times: Column, stated: NDArray[np.int32], fallback_step: float) -> Clock:
    """What `build_clock` gives for frames whose `times` rise."""
    lengths = stated.astype(float)
    recent = _durations(times[-RECENT_FRAMES:], lengths, fallback_step)
    return _clock(times - times[0], lengths, recent[-1])


def _durations(
    stamps: Column, stated: NDArray[np.float64], fallback_step: float
) -> NDArray[np.float64]:
    """Guess those that are not stated. Corrects the last of `stated`."""
    # A header's wrong rate gives every frame a wrong duration, and nothing corrects the last.
    recent = _typical_step(stamps[-RECENT_FRAMES:].astype(float))
    is_far_off = recent > 0 and not recent / 2 < stated[-1] < 2 * recent
    is_default = 2 * np.count_nonzero(stated == stated[-1]) > len(stated)
    if not stated[-1] or (is_far_off and is_default):
        stated[-1] = recent
    if stated.all():
        return stated
    return np.where(stated, stated, _typical_step(stamps.astype(float)) or fallback_step)


def _clock(start: Column, stated: NDArray[np.float64], last: float) -> Clock:
    gaps = np.append(np.diff(start), round(min(max(last, 1), MAX_TICKS)))
    # A stated duration may be a tick longer than the gap, by rounding, but no more.
    duration = np.where((stated > 0) & (stated <= gaps + 1), stated, gaps)
    return Clock(start, duration.astype(np.int64))


def average_rate(clock: Clock, ticks_per_second: float, stated_fps: float) -> float:
    """Frames a second. The header's rate is exact, so it stands if the frames' times agree."""
    count, span = len(clock.start), int(clock.start[-1])
    duration = span + int(clock.duration[-1])
    if stated_fps:
        step = ticks_per_second / stated_fps
        error = min(abs((count - 1) * step - span), abs(count * step - duration))
        if error <= min(1, step / 2) + min(step, RATE_TOLERANCE * duration):
            return stated_fps
    return count * ticks_per_second / duration
