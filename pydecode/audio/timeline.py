"""Where each audio packet's samples lie in the track. Pure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from pydecode._base.lazy import lazy
from pydecode._containers import Container, container_named
from pydecode.index.stamps import MAX_PAUSE_SECONDS, NO_TIME

# Recorders' timestamps jitter, and following every wobble would add clicks.
MAX_DRIFT_SECONDS = 0.05
# Browsers stamp packets as they arrive. A step that is undone within this time is no gap.
JITTER_SECONDS = 5
MAX_JITTER_PACKETS = 256
# A track with such steps may drift by as much as they do, up to this.
MAX_JITTER_DRIFT_SECONDS = 0.2
# A clock that falls back further than this has restarted.
MAX_OVERLAP_SECONDS = 1
# Keeps a file with absurd timestamps free of overflow.
MAX_SAMPLES = 2.0**44
# The start of a packet whose samples are not in the track.
NOWHERE = -(2**60)


@dataclass(frozen=True)
class AudioHeader:
    """What the container says of the stream."""

    demuxer: str
    codec: str
    time_base: Sequence[int]
    # Ticks.
    duration: int
    clock_may_jump: bool

    @property
    def container(self) -> Container:
        return container_named(self.demuxer)

    @property
    def tick_seconds(self) -> float:
        return self.time_base[0] / self.time_base[1] if min(self.time_base) > 0 else 0.0


@dataclass(frozen=True, eq=False)
class Timeline:
    """Sample 0 is the first that is meant to be heard. What no packet covers is silence."""

    # Per packet.
    starts: NDArray[np.int64]
    counts: NDArray[np.int64]
    length: int
    # When sample 0 is heard, in seconds on the clock that all the file's streams share.
    start_time: float

    @lazy
    def _bounds(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        starts = np.where(self.starts == NOWHERE, -NOWHERE, self.starts)
        earliest_from = np.minimum.accumulate(starts[::-1])[::-1].copy()
        return np.maximum.accumulate(self.starts + self.counts), earliest_from

    def rows(self, start: int, stop: int) -> range:
        """The packets that hold the samples from `start` to `stop`."""
        latest_until, earliest_from = self._bounds
        first = int(np.searchsorted(latest_until, start, "right"))
        return range(first, max(int(np.searchsorted(earliest_from, stop)), first))


def _spread(values: NDArray[np.float64], reach: int, extreme: np.ufunc) -> NDArray[np.float64]:
    return extreme.reduce(sliding_window_view(values, reach + 1), axis=1)


def _without_wobbles(drift: NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    """Level each peak, then each dip, of up to `reach` packets. Steps stay where they are."""
    for inner, outer in (np.fmin, np.fmax), (np.fmax, np.fmin):
        drift = _spread(_spread(np.pad(drift, reach, "edge"), reach, inner), reach, outer)
    return drift


def _lasting(
    drift: NDArray[np.float64], after_cut: NDArray[np.bool_], rate: int, reach: int
) -> NDArray[np.float64]:
    """The drift without jitter, judged between cuts and restarts of the clock."""
    timed = np.flatnonzero(~np.isnan(drift))
    restarts = np.diff(drift[timed]) < -MAX_OVERLAP_SECONDS * rate
    parts = np.split(drift[timed], np.flatnonzero(restarts | after_cut[timed[1:]]) + 1)
    lasting = drift.copy()
    if len(timed):
        lasting[timed] = np.concatenate([_without_wobbles(p, min(reach, len(p))) for p in parts])
    return lasting


def _follow_clock(
    drift: NDArray[np.float64],
    after_cut: NDArray[np.bool_],
    rate: int,
    packet_samples: float,
    header: AudioHeader,
) -> NDArray[np.int64]:
    """Per packet, how far to move it from where counting puts it. `drift` is its timestamp's."""
    tick = header.tick_seconds * rate
    allowed = MAX_DRIFT_SECONDS * rate + tick
    shifts = np.zeros(len(drift), np.int64)
    if not after_cut.any() and not (np.abs(drift) > allowed).any():
        return shifts
    reach = min(int(JITTER_SECONDS * rate / packet_samples), MAX_JITTER_PACKETS)
    stamped, drift = drift, _lasting(drift, after_cut, rate, reach)
    # At the track's ends, nothing shows whether a step that is no larger than the jitter lasts.
    jitter = np.fmax.reduce(np.abs(stamped - drift), initial=0)
    allowed = max(allowed, min(jitter, MAX_JITTER_DRIFT_SECONDS * rate) + 2 * tick)
    longest = MAX_PAUSE_SECONDS * rate if header.clock_may_jump else MAX_SAMPLES
    shift, forgiven = 0, 0.0
    for row, (away, is_after_cut) in enumerate(zip(drift.tolist(), after_cut, strict=True)):
        step = away - forgiven - shift
        if step < -MAX_OVERLAP_SECONDS * rate or step > longest or away - forgiven > MAX_SAMPLES:
            forgiven += step
        elif abs(step) > (0 if is_after_cut else allowed):
            shift += round(step)
        shifts[row] = shift
    return shifts


def _keeps_time(drift: NDArray[np.float64], counts: NDArray[np.int64], tick: float) -> bool:
    """False for timestamps that were worked out from a wrong rate or packet length."""
    steps = np.abs(np.diff(drift[~np.isnan(drift)]))
    return not len(steps) or bool(np.median(steps) <= tick + np.median(counts) / 4)


def build_timeline(
    rows: NDArray[Any], counts: NDArray[np.int64], rate: int, delay: int, header: AudioHeader
) -> Timeline:
    """`counts` are the samples that each packet decodes to; `delay` is the codec's own."""
    tick = header.tick_seconds * rate
    first = int(np.argmax(counts > 0))
    kept = ~rows["discard"] & (counts > 0)
    if not kept.any():
        return Timeline(np.full(len(rows), NOWHERE), counts, 0, 0.0)
    first_kept, last_kept = np.flatnonzero(kept)[[0, -1]].tolist()
    advances = np.where(kept | (np.arange(len(rows)) < first_kept), counts, 0)
    nominal = np.cumsum(advances) - advances

    stamps = np.where((rows["pts"] == NO_TIME) | (counts == 0), np.nan, rows["pts"] * tick)
    if header.container.hides_negative_times and len(rows) > 1 and rows["pts"][0] == 0:
        # If the time was negative, the next packet seems to come too soon.
        stamps[0] = np.nan if stamps[1] < counts[0] - 2 * tick else stamps[0]
    timed = np.flatnonzero(~np.isnan(stamps))
    origin = float(stamps[timed[0]] - nominal[timed[0]]) if len(timed) else 0.0
    skip = int(rows["skip"][: first + 1].max())
    if header.container.has_edits and skip and -MAX_SAMPLES < origin < 0:
        skip = round(-origin)  # The demuxer counts in ticks, which need not be samples.
    skip = max(skip or delay, int(nominal[first_kept]))

    starts = nominal - skip
    drift = np.where(kept, stamps - origin - nominal, np.nan)
    if _keeps_time(drift, counts, tick):
        after_cut = kept & np.append(False, rows["discard"][:-1])
        after_cut[first_kept] = False
        starts += _follow_clock(drift, after_cut, rate, float(counts[kept].mean()), header)

    heard = counts - rows["padding"]
    if header.container.has_edits:
        # Only newer FFmpegs mark what lies beyond the track's end, or beyond its edit's.
        last = rows[last_kept]
        for ticks in int(last["duration"]), header.duration - int(last["pts"]):
            if ticks > 0 and (ticks + 1) * tick <= heard[last_kept]:
                heard[last_kept] = round(ticks * tick)
    length = int((starts + heard)[kept & (heard > 0)].max(initial=0))
    return Timeline(np.where(kept, starts, NOWHERE), counts, length, (origin + skip) / rate)


class Splicer:
    """Puts the parts of one file after each other, with the gaps and overlaps of its clock."""

    def __init__(self, header: AudioHeader) -> None:
        self.header = header
        # On the file's clock: where the parts so far end, and how far that lags behind it.
        self.end: float | None = None
        self.lag = 0.0

    def append(self, timeline: Timeline, stamps: NDArray[np.int64], rate: int) -> Timeline:
        """Return the part's timeline, counted from the end of the part before."""
        tick, end = self.header.tick_seconds, self.end
        timed = np.flatnonzero((stamps != NO_TIME) & (timeline.starts != NOWHERE))
        if not len(timed):
            self.end = None
            return timeline
        self.end = stamps[timed[-1]] * tick + (timeline.length - timeline.starts[timed[-1]]) / rate
        gap = 0.0 if end is None else timeline.start_time - end + self.lag
        is_jitter = abs(gap) <= MAX_DRIFT_SECONDS + tick
        self.lag = gap if is_jitter else 0.0
        longest = MAX_PAUSE_SECONDS if self.header.clock_may_jump else MAX_SAMPLES / rate
        if is_jitter or not -MAX_OVERLAP_SECONDS <= gap <= longest:
            return timeline
        shift = max(round(gap * rate), -timeline.length)
        starts = np.where(timeline.starts == NOWHERE, NOWHERE, timeline.starts + shift)
        start_time = timeline.start_time - shift / rate
        return Timeline(starts, timeline.counts, timeline.length + shift, start_time)
