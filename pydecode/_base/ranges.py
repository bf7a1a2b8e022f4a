"""Asking for ranges of bytes in few requests. Pure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Protocol

# Start and stop.
Range = tuple[int, int]

# Fetching this much for nothing costs less than another request.
GAP_BYTES = 65536
METERED_GAP_BYTES = 2**18


class Readable(Protocol):
    """A storage, for modules that stand below the extensions."""

    @property
    def size(self) -> int: ...

    def read(self, offset: int, count: int) -> bytes: ...


def merge(ranges: Iterable[Range], longest: float = math.inf, gap: int = GAP_BYTES) -> list[Range]:
    """Join each range to the one before, if it starts within it or soon after."""
    merged: list[Range] = []
    for start, stop in ranges:
        is_near = merged and merged[-1][0] <= start <= merged[-1][1] + gap
        if is_near and stop - merged[-1][0] <= longest:
            merged[-1] = merged[-1][0], max(merged[-1][1], stop)
        elif start < stop:
            merged.append((start, stop))
    return merged


def merge_widely(ranges: Iterable[Range]) -> list[Range]:
    """Where requests are rationed. In file order, and at about twice the bytes at most."""
    merged = merge(sorted(ranges))
    mean = sum(stop - start for start, stop in merged) // max(len(merged), 1)
    return merge(merged, gap=max(mean, METERED_GAP_BYTES))


def first_bytes(ranges: Iterable[Range], count: int) -> Iterator[Range]:
    for start, stop in ranges:
        if count > 0:
            yield start, min(stop, start + count)
        count -= stop - start
