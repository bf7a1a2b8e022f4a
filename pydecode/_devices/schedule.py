"""Sharing threads out among runs: a decoder each, several threads in one decoder, or a mix."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import NamedTuple

# What each further thread inside one decoder adds to its speed; a decoder of its own adds 1.
THREAD_GAIN = 0.6
# FFmpeg's own advice.
MAX_DECODER_THREADS = 16
# With this many runs for each thread, their sizes no longer matter.
PLENTY = 8


class Staffing(NamedTuple):
    lanes: int
    # In each lane's decoder.
    threads: int


def _finish_time(costs: Sequence[int], staffing: Staffing) -> float:
    """When the last lane ends, if each takes the next of the descending `costs` when it is free."""
    ends = [0.0] * staffing.lanes
    for cost in costs:
        speed = 1 + THREAD_GAIN * (min(staffing.threads, max(cost, 1)) - 1)
        heapq.heapreplace(ends, ends[0] + cost / speed)
    return max(ends)


def staff_cpu(costs: Sequence[int], threads: int, decoder_threads: bool) -> Staffing:
    """`decoder_threads` is False for a stream that is to be decoded on one thread."""
    most = min(len(costs), threads)
    if not decoder_threads or len(costs) >= PLENTY * threads:
        return Staffing(most, 1)
    options = {min(threads // lanes, MAX_DECODER_THREADS): lanes for lanes in range(1, most + 1)}
    choices = [Staffing(lanes, each) for each, lanes in options.items()]
    if len(choices) == 1:
        return choices[0]
    descending = sorted(costs, reverse=True)
    return min(reversed(choices), key=lambda staffing: _finish_time(descending, staffing))
